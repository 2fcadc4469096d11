package main

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay"
)

// mash returns inputs that change every few frames.
func mash(seed uint64, frames int) []pad.Input {
	rng := rand.New(rand.NewPCG(seed, 0))
	choices := []pad.Buttons{0, pad.A, pad.B, pad.Start, pad.Left | pad.A, pad.Right, pad.Up | pad.B, pad.Down}
	inputs := make([]pad.Input, frames)
	var held pad.Buttons
	for i := range inputs {
		if rng.IntN(5) == 0 {
			held = choices[rng.IntN(len(choices))]
		}
		inputs[i].Pads[0] = held
	}
	return inputs
}

// script writes inputs as a script, and returns its name.
func (sh *shell) script(inputs []pad.Input) string {
	var text []byte
	for _, in := range inputs {
		text = fmt.Appendf(text, "1 %v\n", in)
	}
	sh.check(os.WriteFile(filepath.Join(sh.dir, "inputs.txt"), text, 0o666))
	return "inputs.txt"
}

// compareSeeks plays inputs straight through on a bare core, with a recorder's
// snapshots, and holds a seek in a new process to each of the frames.
func (sh *shell) compareSeeks(rom, branch string, inputs []pad.Input, frames ...int) {
	m := testrom.Open(sh, libretro.Options{ROM: rom})
	for frame := 0; frame <= slices.Max(frames); frame++ {
		if frame > 0 {
			sh.check(m.Step(inputs[frame-1].Append(nil)))
		}
		if frame%replay.DefaultKeyframeEvery == 0 {
			_, err := m.Snapshot(nil)
			sh.check(err)
		}
		if !slices.Contains(frames, frame) {
			continue
		}
		decoded, err := png.Decode(bytes.NewReader(sh.run("seek %s@%d --ram at.ram --state at.state --png -", branch, frame)))
		sh.check(err)
		picture := image.NewRGBA(decoded.Bounds())
		draw.Draw(picture, picture.Rect, decoded, image.Point{}, draw.Src)
		if !bytes.Equal(picture.Pix, m.Picture().Pix) {
			sh.Errorf("the picture of %s@%d is not that of straight play", branch, frame)
		}
		var want []byte
		for _, r := range m.RAM() {
			want = append(want, r.Data...)
		}
		got, err := os.ReadFile(filepath.Join(sh.dir, "at.ram"))
		sh.check(err)
		if !bytes.Equal(got, want) {
			sh.Errorf("the RAM of %s@%d is not that of straight play", branch, frame)
		}
	}
}

func (sh *shell) checkExactness(rom string) {
	const chunk, fork = 1024, 100
	inputs := mash(1, chunk+2)
	inputs[328].Reset = true // the entry before the keyframe at frame 330
	sh.run("record run --rom %s --inputs %s", rom, sh.script(inputs))
	sh.compareSeeks(rom, "run", inputs, 0, 1, 29, 30, 31, 329, 330, 331, chunk-1, chunk, chunk+1)

	other := mash(2, 25)
	sh.run("branch run@%d --name side", fork)
	sh.run("record run/side --resume --inputs %s", sh.script(other))
	sh.compareSeeks(rom, "run/side", slices.Concat(inputs[:fork], other), fork-1, fork, fork+1, 120, 121)

	// Thinned to frames 0 and 240, a seek must take the snapshots that are no longer kept.
	sh.run("record thin --rom %s --inputs %s --tiers=240", rom, sh.script(inputs[:400]))
	kept := sh.branch("thin").Keyframes
	if kept != 2 {
		sh.Fatalf("thinning kept %d keyframes", kept)
	}
	sh.compareSeeks(rom, "thin", inputs, 331, 400)
}

func TestASeekGivesTheFrameOfStraightPlay(t *testing.T) {
	t.Parallel()
	for _, system := range testrom.Systems {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			if system == "SNES" {
				needs.FullRun(t, "it seeks on the slowest core")
			}
			newShell(t).checkExactness(testrom.Path(t, system))
		})
	}
}

func TestASeekIsExactOnRealGames(t *testing.T) {
	folder := os.Getenv("REEL_BENCH_ROMS")
	if folder == "" {
		t.Skip("set $REEL_BENCH_ROMS to a folder of ROMs")
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		t.Fatal(err)
	}
	roms, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	for _, rom := range roms {
		t.Run(rom.Name(), func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			link := filepath.Join(sh.dir, "game"+filepath.Ext(rom.Name())) // a name without spaces
			sh.check(os.Symlink(filepath.Join(folder, rom.Name()), link))
			sh.checkExactness(link)
		})
	}
}

func TestNoFlippedByteGivesAWrongFrame(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.run("record run --bot random --frames 1500")
	sh.run("gc --repack")
	want := sh.run("seek run@1400 --ram -")
	packs, err := filepath.Glob(filepath.Join(sh.store, "packs", "*.pack"))
	if err != nil || len(packs) != 1 {
		t.Fatalf("the packs are %v, %v", packs, err)
	}
	info, err := os.Stat(packs[0])
	sh.check(err)
	const places = 16
	for i := range int64(places + 1) {
		offset := (info.Size() - 1) * i / places
		sh.check(flipBit(packs[0], offset))
		p := sh.start("fsck")
		if sh.wait(p) != exitDamaged || !bytes.Contains(p.stdout.Bytes(), []byte(info.Name())) {
			t.Errorf("with byte %d flipped fsck says: %s%s", offset, &p.stdout, &p.stderr)
		}
		p = sh.start("seek run@1400 --ram -")
		right := sh.wait(p) == exitDone && bytes.Equal(p.stdout.Bytes(), want)
		refused := p.ProcessState.ExitCode() == exitDamaged && p.stdout.Len() == 0 && bytes.Contains(p.stderr.Bytes(), []byte(info.Name()))
		if !right && !refused {
			t.Errorf("with byte %d flipped seek exits %d: %s", offset, p.ProcessState.ExitCode(), &p.stderr)
		}
		sh.check(flipBit(packs[0], offset))
	}
}
