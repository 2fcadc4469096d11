package external_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/external"
	"github.com/reel/reel/internal/testkit/toy"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "toy" {
		toy.Main(os.Args[2:])
		return
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

func start(ctx context.Context, t *testing.T, args string) external.Machine {
	t.Helper()
	m, err := external.Start(ctx, `"`+os.Args[0]+`" toy `+args, external.Options{})
	check(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestAMachineHasJustTheMethodsThatItDeclares(t *testing.T) {
	for _, args := range []string{"", "checksum", "picture", "checksum picture ram random"} {
		m := start(t.Context(), t, "snapshots "+args)
		_, sums := m.(emu.Checksummer)
		_, shows := m.(emu.Display)
		_, samples := m.SampleInput(1)
		for word, has := range map[string]bool{"checksum": sums, "picture": shows, "ram": len(m.RAM()) > 0, "random": samples} {
			if has != strings.Contains(args, word) {
				t.Errorf("with %q, having %s is %v", args, word, has)
			}
		}
	}
}

func TestAProgramPlaysLikeTheMachineInIt(t *testing.T) {
	for _, args := range []string{"snapshots", ""} {
		m, want := start(t.Context(), t, "checksum picture ram "+args), toy.New(32)
		var states [][]byte
		var sums []uint64
		for frame := range 20 {
			state, err := m.Snapshot(nil)
			check(t, err)
			states, sums = append(states, state), append(sums, want.Sum())
			if frame%3 == 0 {
				ram := m.RAM()
				ram[1].Data[0], want.RAM()[0].Data[16] = byte(frame), byte(frame)
				m.(emu.Checksummer).Checksum() // which sends that write, and leaves the regions good
				ram[1].Data[5], want.RAM()[0].Data[21] = 9, 9
			}
			check(t, errors.Join(m.Step([]byte{byte(frame)}), want.Step([]byte{byte(frame)})))
			if got := m.(emu.Display).Picture().Pix; !bytes.Equal(got, want.RAM()[0].Data) {
				t.Fatalf("with %q frame %d is %x, want %x", args, frame+1, got, want.RAM()[0].Data)
			}
		}
		for _, frame := range []int{7, 12, 12, 0, 19, 1} {
			m.RAM()[1].Data[3]++ // which the restore undoes
			check(t, m.Restore(states[frame]))
			if m.(emu.Checksummer).Checksum() != sums[frame] {
				t.Errorf("with %q the snapshot of frame %d restores to another state", args, frame)
			}
		}
		if m.Info().StartOnly != (args == "") {
			t.Errorf("with %q StartOnly is %v", args, m.Info().StartOnly)
		}
		if m.Restore(states[9][:len(states[9])-1]) == nil {
			t.Errorf("with %q a state that is cut short was restored", args)
		}
	}
}

func TestAFaultyProgramIsAnErrorThatNamesTheFault(t *testing.T) {
	for fault, text := range map[string]string{
		"exit": "exit status 7", "refuse": "no such move", "print": "must go to stderr", "chatter": "must go to stderr",
		"lie": "announced 2147483647 bytes where the limit is 8", "short": "a checksum of 1 bytes",
	} {
		m := start(t.Context(), t, "snapshots "+fault+"@2")
		check(t, m.Step(nil))
		wantError(t, m.Step(nil), text)
		if usable := m.Step(nil) == nil; usable != (fault == "refuse" || fault == "short") {
			t.Errorf("after %s, being usable is %v", fault, usable)
		}
	}
}

func TestARestoreStartsACrashedProgramAgain(t *testing.T) {
	for _, args := range []string{"snapshots exit@3", "exit@3", "snapshots dark@2", "dark@2"} {
		m := start(t.Context(), t, "checksum picture "+args)
		check(t, m.Step([]byte{1}))
		state, err := m.Snapshot(nil)
		check(t, err)
		want := m.(emu.Checksummer).Checksum()
		check(t, m.Step(nil))
		m.(emu.Display).Picture()
		wantError(t, m.Step(nil), "exit status 7")
		check(t, m.Restore(state))
		if m.(emu.Checksummer).Checksum() != want || m.Err() != nil {
			t.Errorf("with %q it is not back at frame 1: %v", args, m.Err())
		}
		check(t, m.Close())
		wantError(t, errors.Join(m.Step(nil), m.Restore(state)), "closed")
	}
}

func TestAFailureToDrawIsKept(t *testing.T) {
	m := start(t.Context(), t, "snapshots checksum picture dark@1")
	check(t, m.Step(nil))
	if m.(emu.Display).Picture().Bounds().Empty() {
		t.Error("there is no picture in its place")
	}
	wantError(t, m.Err(), "exit status 7")
	wantError(t, m.Step(nil), "exit status 7")
	// What a frame is checked by fails the step itself, so that no wrong check is recorded.
	wantError(t, start(t.Context(), t, "snapshots ram dark@1").Step(nil), "exit status 7")
}

func TestAContextEndsTheWaitForAProgramThatHangs(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := start(ctx, t, "snapshots hang@1")
	time.AfterFunc(10*time.Millisecond, cancel)
	if err := m.Step(nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAProgramThatIsNoMachineIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the command lines are for sh")
	}
	const greet = `printf 'reel\1\0\0\0`
	for line, text := range map[string]string{
		" ":                               "is empty",
		"no-such-program-here":            "not found",
		"echo hello; cat":                 `began with "hello`,
		`printf 'reel\2\0\0\0'; cat`:      "version 2",
		greet + `E\5\0\0\0\1oops'; cat`:   "oops",
		greet + `R\1\0\0\0{'; cat`:        "not the JSON",
		greet + `R\2\0\0\0{}'; cat`:       "needs a checksum",
		greet + `R\377\377\377\377'; cat`: "limit",
		greet + `R\77\0\0\0{}'`:           "ended without an answer",
	} {
		_, err := external.Start(t.Context(), line, external.Options{Stderr: io.Discard})
		wantError(t, err, text)
	}
	_, err := external.Start(t.Context(), "cat >/dev/null", external.Options{Timeout: time.Millisecond})
	wantError(t, err, "timeout of 1ms")
}
