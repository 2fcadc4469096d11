package libretro_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/testrom"
)

// puppet builds the test core, and returns a way to open it with KEY=VALUE options.
func puppet(t *testing.T) func(options ...string) libretro.Options {
	core, rom := testrom.Puppet(t, t.TempDir()), write(t, "game.pup", []byte{42})
	return func(options ...string) libretro.Options {
		o := libretro.Options{ROM: rom, Core: core, CoreOptions: map[string]string{}}
		for _, option := range options {
			key, value, _ := strings.Cut(option, "=")
			o.CoreOptions[key] = value
		}
		return o
	}
}

func wantFailure(t *testing.T, err error, want string) {
	t.Helper()
	if wantError(t, err, want); !errors.Is(err, libretro.ErrCoreFailed) {
		t.Errorf("%v is not ErrCoreFailed", err)
	}
}

func TestACoreThatCrashesOrHangsGivesAnErrorAndCanBeRestored(t *testing.T) {
	with := puppet(t)
	for act, want := range map[string]string{
		"crash": "crashed (segmentation fault)", "overflow": "crashed (segmentation fault)", "crash-a-thread": "crashed (segmentation fault)",
		"abort": "crashed (aborted)", "exit": "tried to end the program", "spin": "hung", "sleep": "hung",
	} {
		t.Run(act, func(t *testing.T) {
			t.Parallel()
			o := with("act="+act, "frame=200")
			if want == "hung" {
				o.Patience = time.Second
			}
			m := testrom.Open(t, o)
			hold(t, m, pad.Input{}, 198)
			state := snapshot(t, m)
			hold(t, m, pad.Input{}, 1)
			wantFailure(t, m.Step(nil), want)
			wantFailure(t, m.Step(nil), want)
			_, err := m.Snapshot(nil)
			wantFailure(t, err, want)
			must(t, m.Restore(state))
			hold(t, m, pad.Input{}, 1)
			if got := peek(m, testrom.Frames); got != 199 {
				t.Errorf("the restored game is at frame %d", got)
			}
		})
	}
}

func TestACrashOutsideAFrameIsAnErrorToo(t *testing.T) {
	with := puppet(t)
	_, err := libretro.Open(with("act=crash", "in=load"))
	wantFailure(t, err, "cannot run game.pup on puppet: the core crashed")

	m := testrom.Open(t, with("act=crash", "in=save"))
	hold(t, m, pad.Input{}, 1)
	_, err = m.Snapshot(nil)
	wantFailure(t, err, "cannot save its state")

	m = testrom.Open(t, with("act=crash", "in=restore"))
	wantFailure(t, m.Restore(snapshot(t, m)), "cannot restore")

	m = testrom.Open(t, with("act=abort", "in=unload"))
	hold(t, m, pad.Input{Power: true}, 1)
	must(t, m.Close())
}

func TestGoStillPanicsOnItsOwnFaults(t *testing.T) {
	hold(t, open(t, testrom.Path(t, "NES")), pad.Input{}, 1)
	defer func() {
		if recover() == nil {
			t.Error("there was no panic")
		}
	}()
	var nothing *libretro.Machine
	nothing.RAM()
}
