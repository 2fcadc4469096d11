package viewer_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
	"github.com/reel/reel/replay/viewer"
)

// A client speaks to the socket as the page does.
type client struct {
	*fixture
	conn *websocket.Conn
}

// A reply has the fields of all messages that the tests look at. A binary one has the type "frame".
type reply struct {
	Type, Text, Branch, State, Error, Unplayable string
	ID, Width, Height                            int
	Frame, Diverged, After                       replay.Frame
	Frames                                       []replay.Frame
	RAM                                          struct{ Bytes, Before []byte }
	World                                        struct{ Bodies []struct{ Kind string } }
	Result                                       json.RawMessage
	Total                                        int
	Branches                                     []struct{ Name, Identity string }
	size                                         int // of the message
	pixels, samples                              []byte
}

func (f *fixture) dial(recording string, view ...string) client {
	conn, _, err := websocket.Dial(f.Context(), f.url+"socket?"+url.Values{"recording": {recording}, "view": view}.Encode(), nil) //nolint:bodyclose // Dial sees to that
	f.check(err)
	conn.SetReadLimit(-1)
	f.Cleanup(func() { _ = conn.CloseNow() })
	return client{f, conn}
}

func (c client) send(format string, args ...any) {
	c.check(c.conn.Write(c.Context(), websocket.MessageText, fmt.Appendf(nil, format, args...)))
}

// next returns the next message of one of the types.
func (c client) next(types ...string) reply {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), time.Minute)
	defer cancel()
	for {
		kind, data, err := c.conn.Read(ctx)
		c.check(err)
		r := reply{size: len(data)}
		if kind == websocket.MessageText {
			c.check(json.Unmarshal(data, &r))
		} else {
			end := 4 + int(binary.LittleEndian.Uint32(data))
			c.check(json.Unmarshal(data[4:end], &r))
			r.Type, r.pixels, r.samples = "frame", data[end:end+4*r.Width*r.Height], data[end+4*r.Width*r.Height:]
		}
		if slices.Contains(types, r.Type) {
			return r
		}
	}
}

func (c client) seek(branch string, frame replay.Frame) reply {
	c.Helper()
	c.send(`{"type":"seek","branch":%q,"frame":%d}`, branch, frame)
	return c.next("frame", "problem")
}

func (c client) jobState(state string) reply {
	c.Helper()
	for {
		r := c.next("job")
		if r.State == state || r.State == "ended" {
			return r
		}
	}
}

func TestAnySeekGivesRAMAndThatOfTheFrameBefore(t *testing.T) {
	for _, disturbs := range []bool{false, true} {
		f := newFixture(t)
		f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) {
			m := toy.New(256)
			m.Disturbs = disturbs
			return m, nil
		}
		m := must(f.newMachine(replay.RecordingInfo{})).(*toy.Machine)
		r := must(f.store.Create(t.Context(), "toy", m, replay.RecordOptions{KeyframeEvery: 4}))
		ram := [][]byte{nil, bytes.Clone(m.RAM()[0].Data)} // that of frame N is at N+1
		for frame := range replay.Frame(20) {
			f.check(r.Step(wander(frame * 20)))
			ram = append(ram, bytes.Clone(m.RAM()[0].Data))
		}
		f.check(r.Close(t.Context()))
		f.serve(viewer.Options{})
		c, rng := f.dial("toy"), rand.New(rand.NewPCG(1, 2))
		for range 600 {
			asked := replay.Frame(rng.IntN(23) - 1)
			frame := max(0, min(asked, 20))
			got := c.seek("root", asked)
			if got.Frame != frame || got.Diverged != 0 || !bytes.Equal(got.RAM.Bytes, ram[frame+1]) || !bytes.Equal(got.RAM.Before, ram[frame]) {
				t.Fatalf("with disturbs %v, a seek to %d gives %+v", disturbs, asked, got)
			}
		}
	}
}

func TestPlayingOnGivesTheSoundOfEveryFrame(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 100, wander)
	f.serve(viewer.Options{})
	var want []byte
	for frame := replay.Frame(21); frame <= 40; frame++ {
		samples, _ := f.arenaAt("game", frame).Sound()
		want = must(binary.Append(want, binary.LittleEndian, samples))
	}
	c := f.dial("game")
	c.seek("root", 20)
	c.send(`{"type":"seek","branch":"root","frame":40,"sound":true}`)
	got := c.next("frame").samples
	if !bytes.Equal(got, want) || len(bytes.Trim(want, "\x00")) == 0 {
		t.Errorf("got %d bytes of sound, unlike the %d of frames 21 to 40", len(got), len(want))
	}
}

type restartedArena struct {
	*arena.Machine
	restarts *atomic.Int64
}

func (m restartedArena) Restart() error {
	m.restarts.Add(1)
	return nil
}

func TestChangingBranchRestartsNoMachine(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 100, wander)
	f.fork("game", "other", 50, 100)
	var restarts atomic.Int64
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return restartedArena{arena.New(), &restarts}, nil }
	f.serve(viewer.Options{})
	c := f.dial("game")
	for _, branch := range []string{"root", "other", "root"} {
		got := c.seek(branch, 80)
		if !bytes.Equal(got.pixels, f.arenaAt("game/"+branch, 80).Picture().Pix) || restarts.Load() != 0 {
			t.Fatalf("%s has the wrong picture, or took %d restarts", branch, restarts.Load())
		}
	}
	c.seek("other", 0)
	if restarts.Load() != 1 {
		t.Errorf("frame 0 took %d restarts", restarts.Load())
	}
}

// A hookedArena calls a function before each step.
type hookedArena struct {
	*arena.Machine
	hook func()
}

func (m hookedArena) Step(input []byte) error {
	m.hook()
	return m.Machine.Step(input)
}

func TestStaleSeeksAreDropped(t *testing.T) {
	f := newFixture(t)
	r := must(f.store.Create(t.Context(), "game", arena.New(), replay.RecordOptions{KeyframeEvery: 1 << 20}))
	f.extend(r, 2000, wander)
	f.check(r.Close(t.Context()))
	var steps atomic.Int64
	gate := make(chan struct{})
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) {
		return hookedArena{arena.New(), func() {
			steps.Add(1)
			<-gate
			time.Sleep(5 * time.Millisecond) // so the first seek would take 10 seconds
		}}, nil
	}
	f.serve(viewer.Options{})
	c := f.dial("game")
	c.send(`{"type":"seek","id":1,"branch":"root","frame":2000}`)
	f.eventually(func() bool { return steps.Load() > 0 }, "the seek has begun")
	for id := 2; id <= 50; id++ {
		c.send(`{"type":"seek","id":%d,"branch":"root","frame":%d}`, id, 52-id)
	}
	c.send(`{"type":"hello"}`)
	c.next("problem") // so all have been read
	close(gate)
	got := c.next("frame")
	if got.ID != 50 || got.Frame != 2 || steps.Load() > 1000 {
		t.Errorf("the first answer is to seek %d, at frame %d, after %d steps", got.ID, got.Frame, steps.Load())
	}
}

func TestMachinesAreBoundedAndFreed(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 50, wander)
	f.serve(viewer.Options{MaxMachines: 2})
	first, second, third := f.dial("game"), f.dial("game"), f.dial("game")
	first.seek("root", 1)
	second.seek("root", 2)
	got := third.seek("root", 3)
	if !strings.Contains(got.Unplayable, "limit of 2") || f.open.Load() != 2 {
		t.Fatalf("with %d machines open, the third tab is told %q", f.open.Load(), got.Unplayable)
	}
	for _, job := range []string{"play", "verify"} {
		second.send(`{"type":"start","job":%q,"branch":"root","frame":5}`, job)
		got := second.jobState("ended")
		if !strings.Contains(got.Error, "limit of 2") {
			t.Errorf("the job %s ends with %+v", job, got)
		}
	}
	f.check(first.conn.CloseNow())
	f.eventually(func() bool { return third.seek("root", 3).Unplayable == "" }, "the third tab has the first one's place")
	n := f.open.Load()
	if n != 2 {
		t.Errorf("%d machines are open", n)
	}
}

func TestBadMessagesAreAnsweredAndChangeNothing(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 50, wander)
	f.serve(viewer.Options{})
	c := f.dial("game")
	for message, want := range map[string]string{
		`{"type":`:                                    "JSON",
		`{"type":"shout"}`:                            "shout",
		`{"type":"seek","frame":1e99}`:                "frame",
		`{"type":"seek","branch":"absent"}`:           "absent",
		`{"type":"seek","branch":"../x"}`:             "bad name",
		`{"type":"start","job":"bot"}`:                "without a bot",
		`{"type":"start","job":"sh"}`:                 "unknown job",
		`{"type":"start","job":"play","frame":51}`:    "past the end",
		`{"type":"control","speed":100}`:              "speed",
		`{"type":"control","buttons":["hyperspace"]}`: "hyperspace",
	} {
		c.send("%s", message)
		got := c.next("problem", "job")
		if got.Type == "job" {
			got = c.jobState("ended")
		}
		if !strings.Contains(got.Text+got.Error, want) {
			t.Errorf("%s is answered with %+v", message, got)
		}
	}
	c.send(`{"type":"seek","frame":7,"region":-5,"offset":%d,"recall":999}`, math.MaxInt)
	got := c.next("frame", "problem")
	if got.Frame != 7 || len(must(f.store.List(t.Context(), "game"))[0].Branches) != 1 {
		t.Errorf("afterwards a seek gives %+v, or a branch was made", got)
	}
}

func TestAClosedTabKeepsWhatItRecorded(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 50, wander)
	f.serve(viewer.Options{Bot: bot.Random})
	c := f.dial("game")
	c.send(`{"type":"start","job":"bot","branch":"root","frame":20}`)
	name := c.jobState("running").Branch
	c.send(`{"type":"seek","branch":%q,"frame":30,"live":true}`, name)
	seen := c.next("frame").Frame
	f.check(c.conn.CloseNow())
	f.eventually(func() bool { return f.open.Load() == 0 }, "the machines are closed")
	h := f.history("game/" + name)
	if h.Live() || seen < 30 || h.Len() < seen {
		t.Errorf("frame %d was seen, and the branch has %d; live: %v", seen, h.Len(), h.Live())
	}
	f.verify("game/" + name)
}

func TestABotThatFailsToStartLeavesNoBranch(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 50, wander)
	f.serve(viewer.Options{Bot: func() bot.Bot { return bot.Command("no-such-program-anywhere", bot.CommandOptions{}) }})
	c := f.dial("game")
	c.send(`{"type":"start","job":"bot","branch":"root","frame":20}`)
	got, branches := c.jobState("ended"), must(f.store.List(t.Context(), "game"))[0].Branches
	if !strings.Contains(got.Error, "did not start") || got.Branch != "root" || len(branches) != 1 {
		t.Errorf("the job ends with %+v and %d branches", got, len(branches))
	}
}

func TestMarksOfABotThatAlwaysDecidesAreThinned(t *testing.T) {
	const frames = 40000
	f := newFixture(t)
	f.record("toy", toy.New(32), frames, func(replay.Frame) replay.Entry { return replay.Entry{Decisions: []replay.Decision{{}}} })
	f.serve(viewer.Options{})
	c := f.dial("toy")
	var marks []replay.Frame
	for len(marks) == 0 || marks[len(marks)-1] < frames-4 {
		m := c.next("marks")
		marks = append(slices.DeleteFunc(marks, func(mark replay.Frame) bool { return mark > m.After }), m.Frames...)
	}
	if len(marks) != frames/4 || marks[0] != 1 || !slices.IsSorted(marks) {
		t.Errorf("there are %d marks, from %d on", len(marks), marks[0])
	}
}

type explodedArena struct{ *arena.Machine }

func (explodedArena) Bodies() []emu.Body {
	return []emu.Body{{Kind: "lost", Position: emu.Point{X: math.NaN(), Y: math.Inf(1)}}}
}

func TestAWorldThatHasBlownUpIsStillShown(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 5, wander)
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return explodedArena{arena.New()}, nil }
	f.serve(viewer.Options{})
	got := f.dial("game").seek("root", 3)
	if len(got.World.Bodies) != 1 || !bytes.Equal(got.pixels, f.arenaAt("game", 3).Picture().Pix) {
		t.Errorf("the answer is a %s: %q", got.Type, got.Text)
	}
}

type blindArena struct{ *arena.Machine }

func (blindArena) Err() error { return errors.New("there is no OpenGL") }

func TestAMachineThatCannotDrawSaysWhy(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 5, wander)
	f.newMachine = func(replay.RecordingInfo) (emu.Machine, error) { return blindArena{arena.New()}, nil }
	f.serve(viewer.Options{})
	if got := f.dial("game").seek("root", 3); !strings.Contains(got.Text, "no OpenGL") {
		t.Errorf("the answer is a %s: %q", got.Type, got.Text)
	}
}
