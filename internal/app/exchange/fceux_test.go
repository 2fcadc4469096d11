package exchange

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
)

// A fceux is the real FCEUX, on a screen of its own.
type fceux struct{ path, display string }

func findFCEUX(t *testing.T) fceux {
	needs.FullRun(t, "starts FCEUX several times")
	path, err := exec.LookPath("/usr/games/fceux") // Debian's, which root's $PATH leaves out
	if err != nil {
		path = needs.Program(t, "fceux", "sudo apt install fceux")
	}
	server := exec.Command(needs.Program(t, "Xvfb", "sudo apt install xvfb"), "-displayfd", "1", "-nolisten", "tcp")
	out, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	})
	number, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	return fceux{path, ":" + strings.TrimSpace(number)}
}

// saveRAM ends each script.
const saveRAM = `
local file = io.open(os.getenv("HOME") .. "/ram", "wb")
file:write(memory.readbyterange(0, 2048))
file:close()
os.exit(0)
`

// run runs a Lua script, in which the variable path is that of a movie, and returns the RAM at its end.
func (f fceux) run(t *testing.T, rom, moviePath, script string) []byte {
	t.Helper()
	home := t.TempDir()
	lua := filepath.Join(home, "script.lua")
	check(t, os.WriteFile(lua, []byte(`local path = os.getenv("MOVIE") emu.speedmode("maximum")`+script+saveRAM), 0o666))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, f.path, "--sound", "0", "--videoDriver", "2", "--loadlua", lua, rom)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "DISPLAY=" + f.display, "MOVIE=" + moviePath}
	output, status := cmd.CombinedOutput() // FCEUX often crashes as it exits, so the file decides
	ram, err := os.ReadFile(filepath.Join(home, "ram"))
	if err != nil || len(ram) != 2048 {
		t.Fatalf("FCEUX wrote %d bytes of RAM, and ended with %v:\n%s", len(ram), status, output)
	}
	return ram
}

func wantSameRAM(t *testing.T, theirs, ours []byte) {
	t.Helper()
	if bytes.Equal(ours[testrom.Mix:][:2], []byte{0, 0}) {
		t.Error("the game has seen no input")
	}
	for i := range ours {
		if theirs[i] != ours[i] {
			t.Fatalf("RAM differs first at %#x: they have % x, and reel % x", i, theirs[i:min(i+8, len(ours))], ours[i:min(i+8, len(ours))])
		}
	}
}

func TestFCEUXPlaysAnExportedMovieToTheSameRAM(t *testing.T) {
	f, rom := findFCEUX(t), testrom.Path(t, "NES")
	const play = `
movie.play(path, true)
while movie.framecount() < movie.length() do emu.frameadvance() end`
	for name, c := range map[string]struct {
		console libretro.Console
		script  string
	}{
		"as it comes":          {libretro.Console{}, "2 b\n5 -\n9 right a\n4 start 2:left"},
		"reset and power":      {libretro.Console{RAM: libretro.Stripes}, "9 a\n1 power\n7 b\n2 reset\n12 left"},
		"PAL, four pads, ones": {libretro.Console{Region: libretro.PAL, FourPads: true, RAM: libretro.Ones}, "6 -\n9 a 3:b\n4 2:up 4:start"},
	} {
		t.Run(name, func(t *testing.T) {
			s, path := newStore(t), filepath.Join(t.TempDir(), "run.fm2")
			playScript(t, s, "run", machines.Choice{ROM: rom, Console: c.console}, c.script)
			data, _, err := exportMovie(t, s, "run", 0, WriteOptions{Format: movie.FCEUX})
			check(t, err)
			check(t, os.WriteFile(path, []byte(data), 0o666))
			ram, _ := ending(t, s, "run")
			wantSameRAM(t, f.run(t, rom, path, play), ram)
		})
	}
}

func TestAMovieThatFCEUXRecordedEndsWithItsRAM(t *testing.T) {
	f, rom := findFCEUX(t), testrom.Path(t, "NES")
	s, path := newStore(t), filepath.Join(t.TempDir(), "run.fm2")
	theirs := f.run(t, rom, path, `
movie.record(path, 0, "a test")
for frame = 1, 60 do
	joypad.set(1, {A = frame % 3 == 0, right = frame % 7 < 3})
	joypad.set(2, {B = frame % 5 == 0})
	if frame == 25 then emu.softreset() end
	emu.frameadvance()
end
movie.stop()`)
	m, err := movie.ReadFile(t.Context(), path)
	check(t, err)
	check(t, importMovie(t.Context(), s, "run", m, MovieOptions{Machine: machines.Choice{ROM: rom}}))
	if entries := int64(history(t, s, "run").Len()); entries != m.Frames.Len()-2 {
		t.Errorf("%d frames with a reset became %d entries", m.Frames.Len(), entries)
	}
	ours, _ := ending(t, s, "run")
	wantSameRAM(t, theirs, ours)
}
