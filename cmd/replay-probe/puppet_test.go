package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func init() {
	// puppet builds the test core of that name, and puts it among the user's cores.
	scriptCommands["puppet"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Setenv("REEL_CORES", filepath.Dir(testrom.Puppet(testOf(ts), testOf(ts).TempDir())))
	}
}

// The release gave a core the whole file, and hashed that.
func TestARecordingOfAGameWithItsCopiersHeaderStillReplays(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	bare := testrom.Path(t, "SNES")
	file, rom := append(make([]byte, 512), testrom.Build("SNES")...), filepath.Join(t.TempDir(), "game.smc")
	ok(os.WriteFile(rom, file, 0o666))
	s, err := replay.Open(t.Context(), objects.Dir(t.TempDir()), replay.Options{Create: true})
	ok(err)
	defer s.Close()
	whole := emu.Info{System: "SNES", ROMHash: fmt.Sprintf("sha256:%x", sha256.Sum256(file))}
	for name, o := range map[string]libretro.Options{"old": {ROM: rom, Recorded: whole}, "new": {ROM: bare}} {
		r, err := s.Create(t.Context(), name, testrom.Open(t, o), replay.RecordOptions{})
		ok(err)
		for range 5 {
			ok(r.Step(replay.Entry{}))
		}
		ok(r.Close(t.Context()))
	}
	m := testrom.Open(t, libretro.Options{ROM: rom})
	for _, name := range []string{"old", "new", "old"} {
		p, err := s.Play(t.Context(), replay.Name{Recording: name}, m, replay.PlayOptions{At: 5})
		ok(err)
		_, diverged := p.Diverged()
		if old := name == "old"; diverged || (m.Info().ROMHash == whole.ROMHash) != old || (m.RAM()[0].Data[testrom.Frames] == 4) == old {
			t.Errorf("%s: diverged is %t, Info %+v, and RAM starts %x", name, diverged, m.Info(), m.RAM()[0].Data[:4])
		}
	}
}
