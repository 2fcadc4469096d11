package probe_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay/probe"
)

// A toy mixes its input into eight bytes of RAM, and may have one fault.
type toy struct {
	fault string
	ram   [8]byte
	frame uint64

	// Nothing below is in a snapshot, though a fault may use it.
	steps, restores uint64
	battery         uint64
	last            time.Time
	closed          *int
}

func (m *toy) mix(v uint64) {
	binary.LittleEndian.PutUint64(m.ram[:], binary.LittleEndian.Uint64(m.ram[:])*6364136223846793005+v+1)
}

func (m *toy) Step(input []byte) error {
	in, err := pad.Decode(input)
	m.mix(uint64(in.Pads[0]))
	m.frame++
	m.steps++
	switch m.fault {
	case "turbo": // its period divides the usual distances
		if in.Pads[0]&pad.Y != 0 {
			m.mix(m.steps % 3)
		}
	case "process":
		m.mix(uint64(os.Getpid()))
	case "random":
		m.mix(rand.Uint64())
	case "reset":
		if in.Reset {
			m.mix(m.battery)
		}
		m.battery = 1
	case "clock":
		if !m.last.IsZero() && time.Since(m.last) > noticed {
			m.mix(1)
		}
		m.last = time.Now()
	case "late": // shows only after more trials than were asked for
		if m.restores > 2*trials {
			m.mix(1)
		}
	}
	return err
}

func (m *toy) Snapshot(dst []byte) ([]byte, error) {
	var padding byte
	switch m.fault {
	case "snapshot":
		m.mix(1)
	case "padding", "late":
		padding = byte(m.steps)
	case "refuses":
		return dst, errors.New("out of ink")
	}
	return append(binary.LittleEndian.AppendUint64(append(dst, m.ram[:]...), m.frame), 0, padding), nil
}

func (m *toy) Restore(state []byte) error {
	copy(m.ram[:], state)
	frame := binary.LittleEndian.Uint64(state[8:])
	// A queue that fills when the machine keeps going back a little way, and drains otherwise.
	if m.fault == "rollback" {
		if m.battery++; frame+10 < m.frame || frame > m.frame {
			m.battery = 0
		}
		if m.battery > 10 {
			m.mix(1)
		}
	} else {
		m.battery = 0
	}
	m.frame = frame
	m.restores++
	m.last = time.Time{}
	if m.fault == "fresh" && m.steps == 0 && frame > 0 {
		m.mix(1)
	}
	return nil
}

func (m *toy) RAM() []emu.Region { return []emu.Region{{Name: "ram", Data: m.ram[:]}} }

// Info claims the opposite of the truth, which the probe must ignore.
func (m *toy) Info() emu.Info {
	return emu.Info{Name: "toy", InputFormat: pad.Format, Inexact: m.fault == "", SnapshotDisturbs: m.fault == "snapshot"}
}

func (m *toy) Close() error {
	if m.closed != nil {
		*m.closed++
	}
	return nil
}

const (
	trials = 90
	// The toy with a clock notices a pause this long, which a busy host does not cause by itself.
	noticed = 3 * time.Second
)

func toys(fault string) func() (emu.Machine, error) {
	return func() (emu.Machine, error) {
		m := &toy{fault: fault}
		if fault == "start" {
			m.mix(rand.Uint64())
		}
		return m, nil
	}
}

func TestMain(m *testing.M) {
	if fault, ok := os.LookupEnv("PROBE_TOY"); ok {
		if err := probe.Serve(context.Background(), toys(fault), os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func run(t *testing.T, newMachine func() (emu.Machine, error), o probe.Options) probe.Report {
	t.Helper()
	o.Trials, o.Pause = trials, max(o.Pause, time.Millisecond)
	report, err := probe.Run(t.Context(), newMachine, o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// verdict lists the findings that did not pass.
func verdict(r probe.Report) string {
	words := []string{fmt.Sprint("exact=", r.Exact)}
	for i, f := range []probe.Finding{r.Repeat, r.Restore, r.Resets, r.Snapshots, r.Clock, r.Rollback} {
		if f.Status != probe.Pass {
			words = append(words, strings.Fields("repeat restore resets snapshots clock rollback")[i]+"="+string(f.Status))
		}
	}
	if r.Unstable.Harmless {
		words = append(words, "harmless")
	}
	return strings.Join(words, " ")
}

func TestEachFaultIsFoundAndNamed(t *testing.T) {
	for fault, want := range map[string]string{
		"":         "exact=true",
		"start":    "exact=true",
		"padding":  "exact=true harmless",
		"reset":    "exact=true resets=fail",
		"snapshot": "exact=true snapshots=fail",
		"clock":    "exact=true clock=fail",
		"rollback": "exact=true rollback=fail",
		"late":     "exact=false restore=fail resets=skipped",
		"fresh":    "exact=false restore=fail resets=skipped rollback=fail",
		"process":  "exact=false repeat=fail resets=skipped snapshots=skipped",
		"turbo":    "exact=false restore=fail resets=skipped rollback=fail",
		"random":   "exact=false repeat=fail restore=fail resets=skipped snapshots=skipped clock=skipped rollback=fail",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			var pause time.Duration
			if fault == "clock" {
				pause = noticed + time.Millisecond
			}
			r := run(t, toys(fault), probe.Options{Pause: pause, SecondProcess: func(ctx context.Context, request []byte) ([]byte, error) {
				cmd := exec.CommandContext(ctx, os.Args[0])
				cmd.Env, cmd.Stdin = append(os.Environ(), "PROBE_TOY="+fault, "GORACE=atexit_sleep_ms=0"), bytes.NewReader(request)
				return cmd.Output()
			}})
			if got := verdict(r); got != want || !r.SecondProcess {
				t.Errorf("got %s\nwant %s\n%+v", got, want, r)
			}
			if r.Restore.Trials < trials || r.Restore.Status == probe.Fail && !strings.Contains(r.Restore.Detail, "ram differed at frame") {
				t.Errorf("restore: %+v", r.Restore)
			}
			if fault == "padding" && !cmp.Equal(r.Unstable.Ranges, []probe.Range{{Offset: 17, Length: 1}}) {
				t.Errorf("unstable: %+v", r.Unstable)
			}
		})
	}
}

func TestAMachineWithThreeMethodsIsJudgedByItsSnapshots(t *testing.T) {
	for fault, exact := range map[string]bool{"": true, "turbo": false} {
		r := run(t, func() (emu.Machine, error) { return struct{ emu.Machine }{&toy{fault: fault}}, nil },
			probe.Options{Input: func(rng *rand.Rand) []byte { return []byte{byte(rng.Uint32())} }})
		notes := strings.Join(r.Notes, "\n")
		if r.Exact != exact || r.Resets.Status != probe.Skipped || !cmp.Equal(r.Compared, []string{"snapshot"}) ||
			r.SecondProcess || !strings.Contains(notes, "not in a second process") {
			t.Errorf("with the fault %q: %+v", fault, r)
		}
	}
}

func TestTheSeedDecidesTheTrials(t *testing.T) {
	a, b, c := run(t, toys("turbo"), probe.Options{Seed: 1}), run(t, toys("turbo"), probe.Options{Seed: 1}), run(t, toys("turbo"), probe.Options{Seed: 2})
	if a.Restore != b.Restore || a.Rollback != b.Rollback || a.Restore == c.Restore {
		t.Errorf("seed 1 gave %+v and %+v, and seed 2 %+v", a.Restore, b.Restore, c.Restore)
	}
}

func TestFiguresProgressAndCleaningUp(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	var opened, closed int
	var finished []string
	r := run(t, func() (emu.Machine, error) { opened++; return &toy{closed: &closed}, nil },
		probe.Options{Progress: func(stage string, done, total int) {
			if done >= total {
				finished = append(finished, stage)
			}
		}})
	if got := strings.Join(finished, " "); got != "restore repeat resets snapshots clock rollback figures" {
		t.Errorf("the stages finished as: %s", got)
	}
	if left, _ := os.ReadDir(temp); opened != closed || len(left) > 0 {
		t.Errorf("%d machines opened, %d closed, and %v left behind", opened, closed, left)
	}
	// An hour has 7,200 keyframes, each with at least its eight random bytes.
	if f := r.Figures; f.StateBytes != 18 || f.KeyframeBytes < 8 || f.BytesPerHour < 7200*f.KeyframeBytes || f.BytesPerHour > 10<<20 ||
		f.FramesPerSecond <= 0 || f.WorstSeekMillis <= 0 || f.WorstSeekMillis < f.SeekMillis {
		t.Errorf("figures: %+v", f)
	}
	if text, err := json.Marshal(r); err != nil || !bytes.Contains(text, []byte(`"exact":true`)) {
		t.Errorf("JSON: %s, %v", text, err)
	}
}

func TestFailuresOfTheMachineAreErrors(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		want       string
		newMachine func() (emu.Machine, error)
		o          probe.Options
	}{
		{"failed to snapshot: out of ink", toys("refuses"), probe.Options{}},
		{"making a machine: no ROM", func() (emu.Machine, error) { return nil, errors.New("no ROM") }, probe.Options{}},
		{"negative", toys(""), probe.Options{Trials: -1}},
		{"reply is not Serve's", toys(""), probe.Options{SecondProcess: func(context.Context, []byte) ([]byte, error) { return []byte("hello"), nil }}},
		{"canceled", toys(""), probe.Options{Progress: func(_ string, done, _ int) {
			if done == 5 {
				cancel()
			}
		}}},
	} {
		if _, err := probe.Run(cancelled, c.newMachine, c.o); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}
