package c_test

import (
	"fmt"
	"image/png"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// replayCrash takes crash.reel into a second store, with the first one gone. It checks that the
// bundle has the last 30 seconds, and that the step after the mark crashes the machine.
func replayCrash(f folder, machine string) (spec string) {
	f.Helper()
	if err := os.RemoveAll(f.path("store")); err != nil {
		f.Fatal(err)
	}
	f.probe("second", "import", "crash.reel")
	clip := f.only("second")
	if clip.Frames < 30*60 || clip.Frames > 31*60 {
		f.Errorf("the bundle has %d frames, want 30 seconds", clip.Frames)
	}
	spec = clip.Recording + "@crash"
	if at := ask[mark](f, "second", "seek", spec, "--machine", machine).Frame; at != clip.Frames-1 {
		f.Errorf("the crash is marked at frame %d of %d, want the last but one", at, clip.Frames)
	}
	_, stderr, exit := f.run(replayProbe(f.T), "--store", "second", "seek", clip.Recording+"@end", "--machine", machine)
	if exit != 1 {
		f.Errorf("stepping on exits with %d, want 1", exit)
	}
	contains(f.T, stderr, fmt.Sprint(" ", clip.Frames), "the machine failed")
	return spec
}

func TestTheExamplesCrashReplaysFromItsBundleAlone(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, l language) {
		f, gems := newFolder(t), l.gems(t)
		_, stderr, _ := f.run(gems, "play", "store", "crash.reel")
		contains(t, stderr, "gems.c", "null pointer")

		spec := replayCrash(f, gems+" serve")
		picture, err := png.Decode(strings.NewReader(f.probe("second", "seek", spec, "--machine", gems+" serve", "--png", "-")))
		if err != nil {
			t.Fatal(err)
		}
		// The score's bar has reached the right edge, since the last gem is taken.
		if r, g, b, _ := picture.At(159, 0).RGBA(); r>>8 != 0x5f || g>>8 != 0xd3 || b>>8 != 0x8d {
			t.Errorf("the frame before the crash has %x %x %x in its corner, want the bar's green", r, g, b)
		}
	})
}

func TestAKilledGameKeepsTheInputThatItWasStepping(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			g := newFolder(t).game(c99, 0, 64)
			g.want(ok, "start", "replay-probe", "store", "run")
			g.want(ok, "on-crash", 30, "crash.reel")
			g.want(ok, "play", 5000)
			g.want(ok, "input", 255)
			g.kill(signal)

			if run := g.only("store"); run.Frames != 5001 || run.Live {
				t.Errorf("the store has %+v, want 5001 frames and no recorder", run)
			}
			replayCrash(g.folder, g.machine)
		})
	}
}

func TestAGameThatDiesBeforeItsRecorderHasRunLosesNothing(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64)
	late := fmt.Sprintf(`while [ -e /proc/%d ]; do sleep 0.01; done; exec replay-probe "$@"`, g.cmd.Process.Pid)
	g.want(ok, "start", g.script("late", late), "store", "run")
	g.want(ok, "on-crash", 30, "crash.reel")
	g.want(ok, "input", 255)
	g.kill(syscall.SIGKILL)

	clip := g.only("crash.reel")
	if marks := ask[[]mark](g.folder, "crash.reel", "mark", clip.Recording); clip.Frames != 1 || len(marks) != 1 || marks[0].Frame != 0 {
		t.Errorf("the bundle has %+v with the marks %+v, want one frame and a crash before it", clip, marks)
	}
}

func TestAGameThatIsKilledWithinAKeyframeKeepsEveryInput(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 3<<20)
	recorder := g.start()
	g.want(ok, "on-crash", 30, "crash.reel")
	g.want(ok, "play", 29)
	g.wait(ok)
	g.freeze(recorder)
	before := g.written()
	g.tell("play", 1)
	g.eventually("the game filled the pipe", func() bool { return g.written() > before+4096 })
	g.killAndThaw(recorder)

	clip := g.only("crash.reel")
	if clip.Frames != 30 {
		t.Errorf("the bundle has %d frames, want 30", clip.Frames)
	}
	g.probe("crash.reel", "verify", clip.Recording, "--machine", g.machine)
}

func TestACrashBetweenFramesIsMarkedAtTheLastOne(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64)
	g.want(ok, "start", "replay-probe", "store", "run")
	g.want(ok, "play", 100)
	g.want(ok, "stop-in-a-fork")
	g.want(ok, "play", 23)
	g.kill(syscall.SIGKILL)

	marks := ask[[]mark](g.folder, "store", "mark", "run")
	if frames := g.only("store").Frames; frames != 123 || !slices.ContainsFunc(marks, func(m mark) bool { return m.Name == "crash" && m.Frame == 123 }) {
		t.Errorf("%d frames and the marks %+v, want a crash at 123", frames, marks)
	}
}
