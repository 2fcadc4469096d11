package exchange

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay"
)

// A retro is the real stable-retro.
type retro struct {
	python, cores string
	games         string // a folder of integrations
}

func findRetro(t *testing.T) retro {
	needs.FullRun(t, "starts stable-retro several times")
	python := needs.Program(t, "python3", "sudo apt install python3")
	folder, err := exec.Command(python, "-c", "import stable_retro; print(stable_retro.__path__[0])").Output()
	if err != nil {
		needs.Missing(t, "stable-retro", "pip install -r .ci/requirements.txt")
	}
	return retro{python, filepath.Join(strings.TrimSpace(string(folder)), "cores"), t.TempDir()}
}

// integrate makes a system's test game known to stable-retro, and returns its ROM and its name there.
func (r retro) integrate(t *testing.T, system string) (rom, game string) {
	game, _ = movie.RetroGame("test", system)
	rom = filepath.Join(r.games, game, "rom"+filepath.Ext(testrom.Path(t, system)))
	check(t, os.MkdirAll(filepath.Dir(rom), 0o777))
	check(t, os.WriteFile(rom, testrom.Build(system), 0o666))
	check(t, os.WriteFile(filepath.Join(r.games, game, "data.json"), []byte(`{"info":{}}`), 0o666))
	check(t, os.WriteFile(filepath.Join(r.games, game, "scenario.json"), []byte(`{}`), 0o666))
	return rom, game
}

// run returns the buttons that were held, and the game's RAM at the end.
func (r retro) run(t *testing.T, system, verb, path string, more ...string) (held []pad.Buttons, ram []byte) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), r.python, append([]string{"testdata/drive_retro.py", verb, r.games, path}, more...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	var result struct {
		Held []pad.Buttons
		RAM  map[string]string
	}
	data, err := os.ReadFile(path + ".json")
	check(t, err)
	check(t, json.Unmarshal(data, &result))
	ram, err = hex.DecodeString(result.RAM[map[string]string{"NES": "0x0", "SNES": "0x7e0000", "GB": "0xc000", "GBA": "0x2000000", "Genesis": "0xff0000"}[system]])
	if err != nil || len(ram) < testrom.Boots {
		t.Fatalf("stable-retro shows no RAM: %v, %.200s", err, fmt.Sprint(result.RAM))
	}
	return result.Held, ram
}

func heldIn(t *testing.T, s *replay.Store, name string) (held []pad.Buttons) {
	for l, err := range history(t, s, name).Entries(t.Context(), 1) {
		check(t, err)
		in, err := pad.Decode(l.Input)
		check(t, err)
		held = append(held, in.Pads[0])
	}
	return held
}

func TestStableRetroPlaysAnExportedMovie(t *testing.T) {
	r := findRetro(t)
	for _, c := range []struct {
		system, core string // no core is the one that reel picks
		from         replay.Frame
		// inSync is false where the export warns that it may not be.
		inSync bool
	}{
		{"NES", "fceumm", 12, true}, {"SNES", "snes9x", 12, true}, {"GB", "gambatte", 12, true}, {"GBA", "", 12, false}, {"NES", "", 0, false},
	} {
		t.Run(c.system+"-"+c.core, func(t *testing.T) {
			if c.core != "" {
				t.Setenv("REEL_CORES", r.cores)
			}
			rom, _ := r.integrate(t, c.system)
			s, path := newStore(t), filepath.Join(t.TempDir(), "run.bk2")
			playScript(t, s, "run", machines.Choice{ROM: rom, Core: c.core}, "8 -\n4 b\n2 -\n9 right a\n3 start\n4 select up")
			data, written, err := exportMovie(t, s, "run", c.from, WriteOptions{Format: movie.StableRetro})
			check(t, err)
			check(t, os.WriteFile(path, []byte(data), 0o666))
			held, theirs := r.run(t, c.system, "play", path)
			if want := heldIn(t, s, "run")[c.from+1:]; !slices.Equal(held, want) {
				t.Errorf("stable-retro holds %v, want %v", held, want)
			}
			if c.inSync != (len(written.Notes) == 0) {
				t.Errorf("got the notes %q", written.Notes)
			}
			if c.inSync {
				ours, _ := ending(t, s, "run")
				wantSameRAM(t, theirs, ours[:testrom.Boots])
			}
		})
	}
}

func TestAMovieThatStableRetroRecordedEndsWithItsRAM(t *testing.T) {
	r := findRetro(t)
	rom, game := r.integrate(t, "NES")
	s, path := newStore(t), filepath.Join(t.TempDir(), "run.bk2")
	held, theirs := r.run(t, "NES", "record", path, game)
	m, err := movie.ReadFile(t.Context(), path)
	check(t, err)
	o := MovieOptions{Machine: machines.Choice{ROM: rom}}
	t.Setenv("REEL_CORES", r.cores)
	check(t, importMovie(t.Context(), s, "run", m, o))
	if got := heldIn(t, s, "run"); m.Game != game || !slices.Equal(got[1:], held) {
		t.Errorf("the movie of %s holds %v, want an idle frame and %v", m.Game, got, held)
	}
	ours, _ := ending(t, s, "run")
	wantSameRAM(t, theirs, ours[:testrom.Boots])
}

// Airstriker comes with stable-retro. It faults when the player dies, which hangs the
// core unless that is set as stable-retro has it.
func TestAirstrikerPlaysHereAsInStableRetro(t *testing.T) {
	const game = "Airstriker-Genesis-v0"
	r := findRetro(t)
	r.games = filepath.Join(r.cores, "..", "data", "stable")
	t.Setenv("REEL_CORES", r.cores)
	choice := machines.Choice{ROM: filepath.Join(r.games, game, "rom.md"), Core: "genesis_plus_gx", CoreOptions: movie.RetroOptions("genesis_plus_gx")}
	s, path := newStore(t), filepath.Join(t.TempDir(), "run.bk2")
	playScript(t, s, "run", choice, strings.Repeat("59 -\n1 start\n", 20)+"1500 -")
	data, written, err := exportMovie(t, s, "run", 0, WriteOptions{Format: movie.StableRetro})
	if err != nil || len(written.Notes) > 0 {
		t.Fatalf("got %q, %v", written.Notes, err)
	}
	check(t, os.WriteFile(path, []byte(data), 0o666))
	_, theirs := r.run(t, "Genesis", "play", path)
	check(t, importMovie(t.Context(), s, "back", parse(t, data), MovieOptions{Machine: machines.Choice{ROM: choice.ROM}}))
	ours, _ := ending(t, s, "back")
	if !slices.Equal(theirs, ours) {
		t.Errorf("%d bytes of RAM differ", bytesApart(theirs, ours))
	}
}
