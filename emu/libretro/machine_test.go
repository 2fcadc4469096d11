package libretro_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"image/color"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/testrom"
)

func first(b pad.Buttons) pad.Input { return pad.Input{Pads: [pad.Players]pad.Buttons{b}} }

func peek(m *libretro.Machine, offset int) byte { return m.RAM()[0].Data[offset] }

func TestEachButtonReachesTheGameOnlyIfTheConsoleHasIt(t *testing.T) {
	eachSystem(t, func(t *testing.T, _, rom string) {
		m := open(t, rom)
		hold(t, m, pad.Input{}, 10)
		start := snapshot(t, m)
		after := func(in pad.Input) view {
			must(t, m.Restore(start))
			hold(t, m, in, 5)
			return look(m)
		}
		idle, info := after(pad.Input{}), m.Info()
		has, err := pad.Named(info.Buttons...)
		must(t, err)
		for b := pad.B; b != 0; b <<= 1 {
			if got := after(first(b)); (got.RAM != idle.RAM) != (has&b != 0) {
				t.Errorf("%v: console has it %t, changed RAM %t", b.Names(), has&b != 0, got.RAM != idle.RAM)
			}
		}
		if after(first(pad.A)).Picture == idle.Picture {
			t.Error("A did not change the picture")
		}
		if got := after(pad.Input{Pads: [4]pad.Buttons{1: pad.A}}); (got != idle) != (info.Players > 1) {
			t.Errorf("the console has %d pads, and the second changed the game: %t", info.Players, got != idle)
		}
	})
}

func TestFourPadsOnTheNES(t *testing.T) {
	m := testrom.Open(t, libretro.Options{ROM: testrom.Path(t, "NES"), CoreOptions: map[string]string{"reel_four_pads": "enabled"}})
	hold(t, m, pad.Input{Pads: [4]pad.Buttons{pad.A, pad.B, pad.Select, pad.Start}}, 8)
	if got := m.RAM()[0].Data[testrom.Ports:][:4]; !bytes.Equal(got, []byte{0x80, 0x40, 0x20, 0x10}) {
		t.Errorf("the game read %x", got)
	}
}

func TestInfoPictureAndSound(t *testing.T) {
	for _, want := range []struct {
		system, name, region string
		width, height        int
		rate                 float64
	}{
		{"NES", "libretro/nestopia", "ram", 256, 224, 60},
		{"SNES", "libretro/bsnes_mercury_performance", "wram", 256, 224, 60.0988},
		{"GBA", "libretro/mgba", "ewram", 240, 160, 59.7275},
		{"GB", "libretro/mgba", "wram", 160, 144, 59.7275},
	} {
		m := open(t, testrom.Path(t, want.system))
		info := m.Info()
		if info.System != want.system || info.Name != want.name || math.Abs(info.FrameRate.PerSecond()-want.rate) > 0.1 ||
			info.ROMHash != (libretro.ROM{Data: testrom.Build(want.system)}).Hash() || info.Inexact || !info.SnapshotDisturbs {
			t.Errorf("%s: Info is %+v", want.system, info)
		}
		if got := m.Picture().RGBAAt(80, 80); got != (color.RGBA{A: 255}) {
			t.Errorf("%s: frame 0 is %v", want.system, got)
		}
		hold(t, m, first(pad.A), 20)
		if size := m.Picture().Rect.Size(); size.X != want.width || size.Y != want.height || m.RAM()[0].Name != want.region {
			t.Errorf("%s: the picture is %v, and the first region %s", want.system, size, m.RAM()[0].Name)
		}
		samples, rate := m.Sound()
		if seconds := float64(len(samples)) / 2 / rate; seconds < 0.01 || seconds > 0.04 {
			t.Fatalf("%s: a frame has %d samples at %v a second", want.system, len(samples), rate)
		}
		if want.system != "SNES" && slices.Min(samples) == slices.Max(samples) {
			t.Errorf("%s: the game is silent", want.system)
		}
	}
}

func TestPictureHasTheColourThatTheGameChose(t *testing.T) {
	for _, system := range []string{"SNES", "GBA"} { // 32 and 16 bits a pixel
		m := open(t, testrom.Path(t, system))
		hold(t, m, first(pad.A), 3)
		mix := func() int { return int(peek(m, testrom.Mix)) | int(peek(m, testrom.Mix+1)&0x7f)<<8 }
		for range 20 {
			before := mix()
			hold(t, m, first(pad.A), 1)
			c := m.Picture().RGBAAt(80, 80)
			if shown := int(c.R>>3) | int(c.G>>3)<<5 | int(c.B>>3)<<10; shown != before && shown != mix() {
				t.Fatalf("%s: the colour went from %#04x to %#04x, and shows as %v", system, before, mix(), c)
			}
		}
	}
}

func TestTheBatterySaveOutlivesRestoreResetAndPower(t *testing.T) {
	eachSystem(t, func(t *testing.T, _, rom string) {
		m := open(t, rom)
		hold(t, m, pad.Input{}, 10)
		boots := peek(m, testrom.Boots)
		state := snapshot(t, m)
		m = open(t, rom)
		must(t, m.Restore(state))
		for _, in := range []pad.Input{{Reset: true}, {Power: true}} {
			hold(t, m, pad.Input{}, 20)
			hold(t, m, in, 1)
			hold(t, m, pad.Input{}, 8)
			if boots++; peek(m, testrom.Boots) != boots || peek(m, testrom.Frames) > 9 {
				t.Errorf("after %v the game counts %d starts and %d frames, want %d starts", in, peek(m, testrom.Boots), peek(m, testrom.Frames), boots)
			}
		}
	})
}

func TestACartridgeClockFollowsTheFrames(t *testing.T) {
	m := open(t, testrom.Path(t, testrom.GBClock))
	hold(t, m, pad.Input{}, 30)
	start := peek(m, testrom.Seconds)
	for i, in := range []pad.Input{{}, {Reset: true}, {Power: true}} {
		hold(t, m, in, 1)
		hold(t, m, pad.Input{}, 119)
		if got, want := peek(m, testrom.Seconds), (start+2*byte(i+1))%60; got != want {
			t.Errorf("two seconds after %v the clock says %d, want %d", in, got, want)
		}
	}
}

func TestWritesToRAMChangeTheGameUntilARestart(t *testing.T) {
	eachSystem(t, func(t *testing.T, _, rom string) {
		m := open(t, rom)
		fresh := look(m)
		m.RAM()[0].Data[100]++
		must(t, m.Restart())
		if look(m) != fresh {
			t.Error("Restart kept a write")
		}
		hold(t, m, pad.Input{}, 10)
		must(t, m.Restore(snapshot(t, m)))
		m.RAM()[0].Data[testrom.Frames] = 200
		hold(t, m, pad.Input{}, 1)
		if got := peek(m, testrom.Frames); got != 201 {
			t.Errorf("the game counted from 200 to %d", got)
		}
	})
}

func TestReplayInAnotherProcess(t *testing.T) {
	if rom := os.Getenv("REPLAY_ROM"); rom != "" {
		var k take
		must(t, gob.NewDecoder(os.Stdin).Decode(&k))
		for _, from := range []int{60, 0} {
			must(t, k.replay(t, open(t, rom), from, len(k.Views)))
		}
		return
	}
	name := t.Name()
	eachSystem(t, func(t *testing.T, _, rom string) {
		var k bytes.Buffer
		must(t, gob.NewEncoder(&k).Encode(record(t, open(t, rom), 2, 100, 40)))
		cmd := exec.Command(os.Args[0], "-test.run=^"+name+"$")
		cmd.Env, cmd.Stdin = append(os.Environ(), "REPLAY_ROM="+rom, "TZ=Asia/Tokyo", "GORACE=atexit_sleep_ms=0"), &k
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
}

func TestMachinesRunAtOnceAndMoveBetweenGoroutines(t *testing.T) {
	for _, system := range []string{"SNES", "NES", "GBA"} {
		rom := testrom.Path(t, system)
		play := func(m *libretro.Machine, b pad.Buttons) (v view) {
			for f := range 40 {
				var wg sync.WaitGroup
				wg.Go(func() {
					runtime.LockOSThread() // a new thread for each frame
					if err := m.Step(first(b).Append(nil)); err != nil {
						t.Error(err)
					}
				})
				if f%8 == 0 {
					runtime.GC() // which signals every running thread
				}
				wg.Wait()
			}
			return look(m)
		}
		buttons := []pad.Buttons{pad.A, pad.B, pad.A}
		views := make([]view, len(buttons))
		var wg sync.WaitGroup
		for i, b := range buttons {
			m := open(t, rom)
			wg.Go(func() { views[i] = play(m, b) })
		}
		wg.Wait()
		if alone := play(open(t, rom), pad.A); views[0] != alone || views[2] != alone || views[1] == alone {
			t.Errorf("%s: together %v, and the first alone %v", system, views, alone)
		}
	}
}

func TestAFrameAllocatesNothing(t *testing.T) {
	eachSystem(t, func(t *testing.T, _, rom string) {
		m := open(t, rom)
		hold(t, m, pad.Input{}, 5)
		state, input := snapshot(t, m), first(pad.A).Append(nil)
		if n := testing.AllocsPerRun(10, func() {
			must(t, m.Step(input))
			m.RAM()
			m.Picture()
			m.Sound()
			state, _ = m.Snapshot(state[:0])
			must(t, m.Restore(state))
		}); n > 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

func TestAForeignStateIsRefusedAndChangesNothing(t *testing.T) {
	states := map[string][]byte{}
	for _, system := range testrom.Systems {
		m := open(t, testrom.Path(t, system))
		hold(t, m, pad.Input{}, 3)
		states[system] = snapshot(t, m)
	}
	for _, system := range testrom.Systems {
		rom := testrom.Path(t, system)
		changed := testrom.Build(system)
		changed[0x2000]++
		other := open(t, write(t, filepath.Base(rom), changed))
		wantError(t, other.Restore(states[system]), "another game")

		m, twin := open(t, rom), open(t, rom)
		own := states[system]
		for range 2 { // on a fresh machine, then on a used one
			wantError(t, m.Restore(nil), "empty")
			wantError(t, m.Restore(own[:5]), "not one of this core's")
			wantError(t, m.Restore(own[:len(own)/2]), "cannot restore")
			wantError(t, m.Restore(own[:len(own)-1]), "bytes")
			for from, state := range states {
				if from != system {
					wantError(t, m.Restore(state), "not one of this core's")
				}
			}
			hold(t, m, first(pad.A), 6)
			hold(t, twin, first(pad.A), 6)
			if look(m) != look(twin) {
				t.Errorf("%s: a refused state changed the run", system)
			}
		}
		must(t, twin.Restore(own)) // it has played, and has no state of its own to compare with
	}
}

func TestCoreOptions(t *testing.T) {
	o := libretro.Options{ROM: testrom.Path(t, "NES"), CoreOptions: map[string]string{"nestopia_overscan_v": "disabled"}}
	m := testrom.Open(t, o)
	hold(t, m, pad.Input{Power: true}, 1)
	if height := m.Picture().Rect.Dy(); height != 240 || m.Info().Options["nestopia_overscan_v"] != "disabled" {
		t.Errorf("the picture has %d lines, and Info %v", height, m.Info().Options)
	}
	for want, options := range map[string]map[string]string{
		"nestopia_overscan_v, ":              {"overscan": "disabled"},
		"(its values are enabled, disabled)": {"nestopia_overscan_v": "off"},
		"(its values are disabled)":          {"nestopia_button_shift": "enabled"},
	} {
		o.CoreOptions = options
		_, err := libretro.Open(o)
		wantError(t, err, want)
	}
}

func TestWhatCannotRunIsExplained(t *testing.T) {
	nes := testrom.Path(t, "NES")
	testrom.Path(t, "GB")
	noise := make([]byte, 64<<10)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	must(t, err)
	for _, ext := range []string{"nes", "sfc", "gba", "gb"} {
		for _, data := range [][]byte{noise, make([]byte, 64<<10), bytes.Repeat([]byte("some text\n"), 7000), {1}} {
			_, err := libretro.Open(libretro.Options{ROM: write(t, "game."+ext, data)})
			wantError(t, err, "is not a ROM for the")
		}
	}
	for want, o := range map[string]libretro.Options{
		"shorter than its header": {ROM: write(t, "half.nes", testrom.Build("NES")[:9000])},
		"no such file":            {ROM: nes + ".gone"},
		"is not a file":           {ROM: t.TempDir()},
		"say which core":          {ROM: write(t, "notes.txt", noise)},
		"takes only .gba":         {ROM: nes, Core: "mgba"},
		"the core refused it":     {ROM: write(t, "game.unf", []byte("UNIF"))},
	} {
		_, err := libretro.Open(o)
		wantError(t, err, want)
	}
	_, err = libretro.Open(libretro.Options{ROM: nes, Core: "absent"})
	if wantError(t, err, "$REEL_CORES"); !errors.Is(err, libretro.ErrNoCore) {
		t.Errorf("%v is not ErrNoCore", err)
	}
}

func TestAZippedGameRunsWithNowhereToWrite(t *testing.T) {
	eachSystem(t, func(t *testing.T, system, rom string) {
		archive := write(t, "Pokémon été (E).zip", zipped(t, "jeu à moi (E)"+filepath.Ext(rom), string(testrom.Build(system))))
		if runtime.GOOS == "linux" {
			t.Setenv("TMPDIR", "/dev/null/full")
		}
		plain, m := open(t, rom), open(t, archive)
		hold(t, plain, first(pad.A), 10)
		hold(t, m, first(pad.A), 10)
		if look(m) != look(plain) {
			t.Error("the zipped game runs differently")
		}
	})
}

func TestAClosedMachineReturnsErrors(t *testing.T) {
	m := open(t, testrom.Path(t, "GB"))
	state := snapshot(t, m)
	wantError(t, m.Step(make([]byte, 50)), "at most")
	must(t, m.Close())
	_, err := m.Snapshot(nil)
	for _, err := range []error{err, m.Step(nil), m.Restore(state), m.Restart()} {
		wantError(t, err, "closed")
	}
	if samples, _ := m.Sound(); m.RAM() != nil || samples != nil || m.Picture() == nil {
		t.Error("a closed machine shows the core's memory")
	}
}

func TestGambatteSaysThatItIsInexact(t *testing.T) {
	m := testrom.Open(t, libretro.Options{ROM: testrom.Path(t, "GB"), Core: "gambatte"})
	hold(t, m, first(pad.A), 10)
	if !m.Info().Inexact || peek(m, testrom.Pad) == 0 {
		t.Errorf("Info is %+v, and the game read %#x", m.Info(), peek(m, testrom.Pad))
	}
}
