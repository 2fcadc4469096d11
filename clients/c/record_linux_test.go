package c_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/reel/reel/internal/testkit/needs"
)

func TestUsersTextStaysText(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, l language) {
		const name, text, store = `a "run" <é> & $(x)`, "\"}, \\u0041 \\ \n\x1f 日本 %s", "-a store; $HOME"
		g := newFolder(t).game(l, 0, 64)
		g.want(ok, "start", "replay-probe", store, name)
		g.want(ok, "on-crash", 30, "crash.reel")
		g.want(ok, "play", 100)
		g.want(ok, "mark", "here", text)
		g.want(ok, "meta", `k"ey`, text)
		g.want(ok, "play", 200)
		g.want(ok, "report", 2, `a "bug".reel`)
		g.wait(ok)
		if got := g.want(ok, "name"); got != name {
			t.Errorf("reel_name is %q, want %q", got, name)
		}
		if frames := g.only(`a "bug".reel`).Frames; frames != 120 {
			t.Errorf("the report has %d frames, want 120", frames)
		}
		g.quit()

		if run := g.only(store); run.Recording != name || run.Frames != 300 || run.Keyframes != 11 || run.Meta[`k"ey`] != text {
			t.Errorf("the store has %+v", run)
		}
		if marks := ask[[]mark](g.folder, store, "mark", name); !slices.Equal(marks, []mark{{"here", text, 100}}) {
			t.Errorf("the marks are %+v", marks)
		}
		if _, err := os.Stat(g.path("crash.reel")); err == nil {
			t.Error("a game that called reel_stop left a crash report")
		}
	})
}

func TestACallThatFailsLeavesTheRecordingGoing(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64)
	g.start()
	g.want(ok, "play", 10)
	g.want(usage, "value", strings.Repeat("v", 65))
	contains(t, g.want(ok, "warning"), "64")
	g.want(usage, "value", "speed", "inf")
	for _, call := range [][]any{{"mark", "no/such@name"}, {"report", 30, "recorder/bug.reel"}, {"on-crash", 30, "no-folder/bug.reel"}, {"report", 30, "not \xff UTF-8.reel"}} {
		g.want(ok, call...)
		if code, _ := g.do("wait", forever.Milliseconds()); code == ok || g.want(ok, "warning") == "" {
			t.Errorf("%q did not fail, or gave no warning", call)
		}
	}
	g.want(ok, "play", 10)
	g.wait(ok)
	if again := g.want(ok, "warning"); again != "" {
		t.Errorf("the warning %q came twice", again)
	}
	g.quit()
	if frames := g.only("store").Frames; frames != 20 {
		t.Errorf("%d frames, want 20", frames)
	}
}

func TestAReportIsWrittenThoughTheGameDiesAtOnce(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64)
	recorder := g.start()
	g.freeze(recorder)
	g.want(ok, "play", 100)
	g.want(ok, "report", 30, "bug.reel")
	g.killAndThaw(recorder)
	if frames := g.only("bug.reel").Frames; frames != 100 {
		t.Errorf("the report has %d frames, want 100", frames)
	}
}

func TestEachLaunchRecordsUnderAFreeName(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	games := []*game{f.game(c99, 0, 64), f.game(c99, 0, 64), f.game(c99, 0, 64)}
	for _, g := range games {
		g.want(ok, "start", "replay-probe", "store", "run")
	}
	for i, g := range games {
		g.want(ok, "play", 10+i)
		g.wait(ok)
		name := g.want(ok, "name")
		g.quit()
		if got := ask[[]branch](f, "store", "ls", name); len(got) != 1 || got[0].Frames != 10+i {
			t.Errorf("%s is %+v, want %d frames", name, got, 10+i)
		}
	}
}

// lockStore makes the store, and holds up every writer until the result is closed, as a stalled disk would.
func (f folder) lockStore() *os.File {
	f.Helper()
	f.probe("store", "config", "cap", "none")
	lock, err := os.OpenFile(f.path("store/locks/commit"), os.O_RDWR, 0)
	if err == nil {
		f.Cleanup(func() { lock.Close() })
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		f.Fatal(err)
	}
	return lock
}

func TestFarBehindTheDiskKeyframesGoAndInputsStay(t *testing.T) {
	needs.FullRun(t, "it sends 400 MiB")
	t.Parallel()
	g := newFolder(t).game(c99, 0, 4<<20)
	lock := g.lockStore()
	g.want(ok, "start", "replay-probe", "store", "run")
	g.want(ok, "play", 3000)
	lock.Close()
	g.quit()
	if run := g.only("store"); run.Frames != 3000 || run.Keyframes < 60 || run.Keyframes > 70 {
		t.Errorf("the store has %+v, want 3000 frames and about 256 MiB of keyframes", run)
	}
	g.probe("store", "verify", "run", "--machine", g.machine)
}

func TestTheGameNeverWaitsForTheStore(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 1<<20)
	lock := g.lockStore()

	// Nothing can be written, and the game starts, sends 20 times what the pipe holds, and stops.
	g.want(ok, "start", "replay-probe", "store", "run")
	g.want(ok, "play", 600)
	g.want(ok, "report", 5, "bug.reel")
	g.want(stuck, "wait", 50)
	g.want(ok, "stop")
	if got := ask[[]branch](g.folder, "store", "ls"); len(got) > 0 {
		t.Fatalf("the lock did not hold the recorder up: %+v", got)
	}
	lock.Close()
	g.quit()
	if run, bug := g.only("store"), g.only("bug.reel"); run.Frames != 600 || run.Keyframes != 21 || bug.Frames != 300 {
		t.Errorf("the store has %+v, and the report %+v", run, bug)
	}
}

func TestPadsAreReadFromInputsOfAnySize(t *testing.T) {
	t.Parallel()
	g := newFolder(t).game(c99, 0, 64)
	for player, want := range []int{0x0302, 0x0605, 0x07, 0, 0} {
		g.want(want, "pad", player, "\x02\x03\x04\x05\x06\x07")
	}
	g.want(0, "pad", 0, "")
}

func TestTheHeaderWorksWithMusl(t *testing.T) {
	needs.FullRun(t, "it compiles the example again")
	t.Parallel()
	replayProbe(t)
	f, gems := newFolder(t), language{"musl", "musl-gcc", c99.flags}.compile(t, "gems", []string{"-O2"}, "example/gems.c")
	f.run(gems, "play", "store", "crash.reel")
	replayCrash(f, gems+" serve")
}

func TestTheHeaderCompilesForWindows(t *testing.T) {
	needs.FullRun(t, "it compiles the example again")
	t.Parallel()
	language{"mingw", "x86_64-w64-mingw32-gcc", c99.flags}.compile(t, "gems.exe", nil, "example/gems.c")
}

func TestOnAnotherSystemTheCallsSaySo(t *testing.T) {
	needs.FullRun(t, "it compiles the example again")
	t.Parallel()
	for _, l := range []language{c99, cpp} {
		t.Run(l.name, func(t *testing.T) {
			f, gems := newFolder(t), l.compile(t, "unsupported", []string{"-O2", "-U__linux__"}, "example/gems.c")
			stdout, _, _ := f.run(gems, "play", "store", "crash.reel", "1", "100")
			contains(t, stdout, "The score is", "Not recorded: reel.h works only on")
			if _, stderr, exit := f.run(gems, "serve"); exit != 67 {
				t.Errorf("serve exits with %d, want REEL_UNSUPPORTED: %s", exit, stderr)
			}
		})
	}
}
