//go:build cgo

package libretro_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
)

// compile builds testdata/awkward.c.
func compile(t *testing.T, flags ...string) string {
	path := filepath.Join(t.TempDir(), "awkward_libretro.so")
	args := append(flags, "-shared", "-fPIC", "-o", path, "testdata/awkward.c")
	if out, err := exec.Command(needs.Program(t, "cc", "apt install gcc"), args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

func awkward(t *testing.T) libretro.Options {
	return libretro.Options{ROM: write(t, "game.odd", []byte{42}), Core: compile(t)}
}

func TestAnUnknownCoreRunsFromAnyThread(t *testing.T) {
	o := awkward(t)
	o.ROM = write(t, "game.zip", zipped(t, "game.odd", "*"))
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	m := testrom.Open(t, o)
	if info := m.Info(); info.Name != "libretro/awkward" || info.FrameRate != (emu.Rate{Num: 60000, Den: 1001}) {
		t.Errorf("Info is %+v", info)
	}
	for range 6 {
		done := make(chan error)
		go func() {
			runtime.LockOSThread() // the thread ends with the goroutine, so each step has a new one
			done <- m.Step(nil)
		}()
		must(t, <-done)
		if got, want := m.Picture().Pix, []byte{255, 0, 0, 255, 0, 255, 255, 255}; !bytes.Equal(got, want) {
			t.Fatalf("the picture is %v, want %v", got, want)
		}
	}
	if got := m.RAM()[0].Data; got[0] != 6 || got[3] != '*' {
		t.Errorf("RAM is %v, want 6 frames and the ROM's byte", got)
	}
	dirty := bytes.Repeat([]byte{9}, 100)
	if got, err := m.Snapshot(dirty[:1]); err != nil || !bytes.Equal(got, []byte{9, 6, 0, 0, 0, 0, 0, 0, 0}) {
		t.Errorf("Snapshot into a used buffer gave %v, %v", got, err)
	}
	wantError(t, m.Restore([]byte{1}), "the core refused the state")
	hold(t, m, pad.Input{Pads: [4]pad.Buttons{3: pad.R3}}, 1)
	_, err := m.Snapshot(nil)
	wantError(t, err, "awkward cannot save its state")
	m.Close()
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("the machine left %v behind", left)
	}
}

func TestACoresPrintsGoToTheLogAndNotToStdout(t *testing.T) {
	if core := os.Getenv("AWKWARD_CORE"); core != "" {
		fmt.Println("before")
		for _, o := range []libretro.Options{{}, {Log: os.Stderr}} {
			o.Core, o.ROM = core, os.Getenv("AWKWARD_ROM")
			m := testrom.Open(t, o)
			hold(t, m, pad.Input{}, 1)
			m.Close()
		}
		fmt.Println("after")
		return
	}
	o := awkward(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "AWKWARD_CORE="+o.Core, "AWKWARD_ROM="+o.ROM)
	var log bytes.Buffer
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil || !strings.HasPrefix(string(out), "before\nafter\n") || strings.Contains(string(out), "said") {
		t.Errorf("stdout is %q (%v)", out, err)
	}
	if want := "said by puts\nsaid by printf 1\nsaid by fprintf 1\nsaid by write\n"; !strings.HasPrefix(log.String(), want) {
		t.Errorf("the log is %q, want %q", log.String(), want)
	}
}

func TestACoreThatCannotBeUnloadedIsNotSharedWithTheNextMachine(t *testing.T) {
	o := libretro.Options{ROM: write(t, "game.odd", []byte{42}), Core: compile(t, "-Wl,-z,nodelete")}
	for range 3 {
		m := testrom.Open(t, o)
		if m.RAM()[0].Data[0] != 0 {
			t.Fatal("a new machine has an old one's RAM")
		}
		hold(t, m, pad.Input{}, 1)
		m.Close()
	}
}

func TestWhatIsNotACoreIsRefused(t *testing.T) {
	o := awkward(t)
	image, err := os.ReadFile(o.Core)
	must(t, err)
	for want, core := range map[string]string{
		"not a shared library":      write(t, "text.so", []byte("hello")),
		"cut short":                 write(t, "half.so", image[:len(image)/2]),
		"no function retro_run":     compile(t, "-Dretro_run=other"),
		"is not a file":             t.TempDir(),
		"no such file or directory": filepath.Join(t.TempDir(), "gone.so"),
	} {
		o.Core = core
		_, err := libretro.Open(o)
		wantError(t, err, want)
	}
}

func TestCoresAreFoundInTheUsersFolders(t *testing.T) {
	o := awkward(t)
	t.Setenv("REEL_CORES", t.TempDir()+":"+filepath.Dir(o.Core))
	for _, o.Core = range []string{"awkward", "Awkward", "awkward_libretro", "awkward_libretro.so"} {
		if name, err := libretro.CoreName(testrom.Open(t, o).Info()); name != "awkward" {
			t.Errorf("%s gave the core %q, %v", o.Core, name, err)
		}
	}
}

func TestMachinesLeakNothing(t *testing.T) {
	for _, system := range []string{"NES", "SNES"} {
		t.Run(system, func(t *testing.T) { checkLeaks(t, system) })
	}
}

func checkLeaks(t *testing.T, system string) {
	usage := func() (bytes, files int) {
		debug.FreeOSMemory()
		statm, err := os.ReadFile("/proc/self/statm")
		must(t, err)
		var total, resident int
		_, err = fmt.Sscan(string(statm), &total, &resident)
		must(t, err)
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		maps, err := os.ReadFile("/proc/self/maps")
		must(t, err)
		return resident * os.Getpagesize(), len(open) + strings.Count(string(maps), "libretro-core")
	}
	// Left alone, nestopia leaks a megabyte a load and bsnes-mercury half of one.
	rom := testrom.Path(t, system)
	cycle := func(times int) {
		for range times {
			m, err := libretro.Open(libretro.Options{ROM: rom})
			must(t, err)
			hold(t, m, pad.Input{Power: true}, 1)
			must(t, m.Restart())
			must(t, m.Close())
		}
	}
	runtime.LockOSThread() // each thread has a heap of its own to warm up
	defer runtime.UnlockOSThread()
	cycle(1)
	_, files := usage()
	const limit = 1 << 20
	grown := limit
	for try := 0; try < 8 && grown >= limit; try++ { // a heap grows for a while, and a leak for ever
		before, _ := usage()
		cycle(2)
		after, _ := usage()
		grown = after - before
	}
	if _, now := usage(); now != files || grown >= limit {
		t.Errorf("%d more files and mappings, and %d KB more memory for 6 loads", now-files, grown>>10)
	}
}
