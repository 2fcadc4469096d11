package main

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
)

// onConsoles runs a test with a game for each of nestopia, mgba and bsnes.
func onConsoles(t *testing.T, test func(sh *shell, rom string)) {
	needs.FullRun(t, "it starts a core dozens of times")
	t.Parallel()
	for _, system := range []string{"NES", "GBA", "SNES"} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			test(newShell(t), testrom.Path(t, system))
		})
	}
}

// sameOutput requires that a command prints the same for two SPECs.
func (sh *shell) sameOutput(format, a, b string) {
	sh.Helper()
	if !bytes.Equal(sh.run(format, a), sh.run(format, b)) {
		sh.Errorf("%q differs between %s and %s", format, a, b)
	}
}

// equalsStraight holds a branch to a new recording of the inputs.
func (sh *shell) equalsStraight(rom, branch string, inputs []pad.Input) {
	sh.Helper()
	sh.run("record straight --rom %s --inputs %s", rom, sh.script(inputs))
	sh.sameOutput("log %s --json", branch, "straight")
	sh.sameOutput("seek %s --ram -", branch, "straight")
	sh.sameOutput("seek %s --png -", branch, "straight")
	if diff := sh.run("diff %s straight --json", branch); !bytes.Contains(diff, []byte(`"same":true`)) {
		sh.Errorf("%s is not a straight recording: %s", branch, diff)
	}
	sh.run("verify %s --workers 1", branch)
	sh.run("rm straight")
}

func TestAnEditedBranchEqualsAStraightRecordingOfTheEditedScript(t *testing.T) {
	onConsoles(t, func(sh *shell, rom string) {
		root, side := mash(1, 160), mash(2, 50)
		sh.run("record run --rom %s --inputs %s", rom, sh.script(root))
		sh.run("branch run@70 --name side")
		sh.run("record run/side --resume --inputs %s", sh.script(side))

		// The first change is before the parent's own fork, and right after a keyframe.
		held := pad.Input{Pads: [pad.Players]pad.Buttons{pad.Left | pad.A}}
		sh.run("edit run/side --set 61-62=left,a --insert 75:3 --delete 80-84 --splice 110=run@125 --name one")
		one := slices.Concat(root[:60], []pad.Input{held, held}, root[62:70], side[:4], make([]pad.Input, 3), side[4:9], side[14:40], root[125:])
		sh.equalsStraight(rom, "run/one", one)

		// Thinned to its start, the way to the fork has snapshots that are no longer kept.
		sh.run("record thin --rom %s --inputs %s --tiers=600", rom, sh.script(root))
		if kept := sh.branch("thin").Keyframes; kept != 1 {
			sh.Fatalf("thinning kept %d keyframes", kept)
		}
		sh.run("edit thin --delete 101 --name one")
		sh.equalsStraight(rom, "thin/one", slices.Delete(root, 100, 101))
	})
}

func TestAClipVerifiesAndEndsOnItsSourcesFrame(t *testing.T) {
	onConsoles(t, func(sh *shell, rom string) {
		sh.run("record run --rom %s --inputs %s", rom, sh.script(mash(1, 160)))
		sh.run("record thin --rom %s --inputs inputs.txt --tiers=600", rom)
		for _, source := range []string{"run", "thin"} {
			var result struct{ Clip string }
			sh.check(json.Unmarshal(sh.run("export %s clip.reel --from 100 --to 155 --json", source), &result))
			if frames := sh.branch(result.Clip + " --store clip.reel").Frames; frames < 55 || frames > 65 {
				sh.Errorf("%s has %d frames", result.Clip, frames)
			}
			sh.run("verify %s --store clip.reel --workers 1", result.Clip)
			sh.sameOutput("seek %s --ram -", source+"@155", result.Clip+" --store clip.reel")
			sh.sameOutput("seek %s --png -", source+"@155", result.Clip+" --store clip.reel")
		}
	})
}
