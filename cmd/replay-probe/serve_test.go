package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/png"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/reel/reel/internal/app/serve"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/internal/testkit/testrom"
)

// A servedStore runs the program on a store of its own.
type servedStore struct {
	*testing.T
	dir string
}

func (s servedStore) command(args ...string) *exec.Cmd {
	return exec.CommandContext(s.Context(), program, append([]string{"--store", s.dir}, args...)...)
}

func (s servedStore) output(args ...string) []byte {
	s.Helper()
	var stderr bytes.Buffer
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%v: %v: %s", args, err, &stderr)
	}
	return out
}

func (s servedStore) start(cmd *exec.Cmd) {
	s.Helper()
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
}

func (s servedStore) kill(cmd *exec.Cmd) {
	s.Helper()
	if err := cmd.Process.Kill(); err != nil {
		s.Fatal(err)
	}
	_ = cmd.Wait() // it was killed
}

// serve starts the viewer and returns the URL that it prints.
func (s servedStore) serve(args ...string) (string, *exec.Cmd) {
	s.Helper()
	cmd := s.command(append([]string{"serve", "--json"}, args...)...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		s.Fatal(err)
	}
	s.start(cmd)
	var result serve.Result
	if err := json.NewDecoder(stdout).Decode(&result); err != nil {
		s.Fatal(err)
	}
	return result.URL, cmd
}

// checkPicture waits for the playhead's frame, and compares it with seek --png.
func (s servedStore) checkPicture(tab *testbrowser.Tab, recording string) {
	s.Helper()
	tab.Wait("$('#picture').dataset.frame === $('#frame').value")
	spec := testbrowser.Eval[string](tab, "`%s/${$('#picture').dataset.branch}@${$('#frame').value}`", recording)
	want, err := png.Decode(bytes.NewReader(s.output("seek", spec, "--png", "-")))
	if err != nil {
		s.Fatal(err)
	}
	tab.CheckCanvas("#picture", want)
}

func TestServeListensOnLoopbackWithAToken(t *testing.T) {
	s := servedStore{t, t.TempDir()}
	s.output("record", "game", "--bot", "random", "--frames", "10")
	url, _ := s.serve()
	parts := regexp.MustCompile(`^(http://127\.0\.0\.1:\d+/)\w{26,}/$`).FindStringSubmatch(url)
	if parts == nil {
		t.Fatalf("the URL is %s", url)
	}
	for url, want := range map[string]int{url: http.StatusOK, parts[1]: http.StatusForbidden} {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s gives %s", url, response.Status)
		}
	}
	short := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(short, []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flag, says string
		code       int
	}{
		{"--addr=8080", "HOST:PORT", 2},
		{"--max-machines=0", "cannot be 0", 2},
		{"--bot=", "empty", 2},
		{"--addr=" + strings.Split(url, "/")[2], "choose another address", 1},
		{"--token-file=" + short, "holds no token", 2},
		{"--token-file=" + filepath.Join(short, "below"), "token file", 1},
	} {
		cmd := s.command("serve", c.flag)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), c.says) {
			t.Errorf("%s ends with %d: %s", c.flag, cmd.ProcessState.ExitCode(), out)
		}
	}
}

func TestATokenFileKeepsTheWholeURL(t *testing.T) {
	s, file := servedStore{t, t.TempDir()}, filepath.Join(t.TempDir(), "token")
	first, server := s.serve("--token-file", file)
	s.kill(server)
	second, _ := s.serve("--token-file", file)
	token, err := os.ReadFile(file)
	if err != nil || first != second || !strings.HasSuffix(first, "/"+strings.TrimSpace(string(token))+"/") {
		t.Errorf("the URLs are %s and %s, and the file holds %q: %v", first, second, token, err)
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file is %v: %v", info, err)
	}
}

func TestServeReadOnlyMakesNoStore(t *testing.T) {
	s := servedStore{t, filepath.Join(t.TempDir(), "absent")}
	out, _ := s.command("serve", "--read-only").CombinedOutput()
	if _, err := os.Stat(s.dir); err == nil || !strings.Contains(string(out), "record something first") {
		t.Errorf("it says %s, and the store is there: %v", out, err == nil)
	}
}

func TestServeInABrowser(t *testing.T) {
	browser := testbrowser.Start(t)
	t.Run("a console's frames are those of seek", func(t *testing.T) { serveConsole(servedStore{t, t.TempDir()}, browser) })
	t.Run("a branch painted on the roll equals edit", func(t *testing.T) { serveRoll(servedStore{t, t.TempDir()}, browser) })
	t.Run("an empty store fills, and states have names", func(t *testing.T) { serveFromEmpty(servedStore{t, t.TempDir()}, browser) })
	t.Run("a restart leads back to the moment", func(t *testing.T) { serveAgain(servedStore{t, t.TempDir()}, browser) })
	t.Run("a bot fails with its last words", func(t *testing.T) { serveFailingBot(servedStore{t, t.TempDir()}, browser) })
	t.Run("another process is followed and forked", func(t *testing.T) { serveLive(servedStore{t, t.TempDir()}, browser) })
}

func serveConsole(s servedStore, browser testbrowser.Browser) {
	rom := testrom.Path(s.T, "SNES")
	s.output("record", "game", "--rom", rom, "--bot", "random", "--frames", "150")
	url, _ := s.serve()
	tab := browser.Open(s.T, url+"#game@61") // straight after a keyframe
	s.checkPicture(tab, "game")
	tab.ClickAt(tab.At("#ruler", 0.9, 0.2))
	tab.Wait("$('#frame').value > 120")
	s.checkPicture(tab, "game")
	from, to := tab.At("#ruler", 0.7, 0.2), tab.At("#ruler", 0.2, 0.2)
	tab.Press(from)
	tab.DragTo(to)
	tab.Release(to)
	tab.Wait("$('#frame').value < 40")
	s.checkPicture(tab, "game")

	tab.Click("#play-here")
	tab.WaitText("#job", "You are playing")
	release := tab.Hold("x")
	tab.Wait("$('#pad .held') && $('#picture').dataset.frame > 70")
	release()
	tab.Click("#stop")
	tab.Wait("$('#job').hidden")
	s.checkPicture(tab, "game")
	s.output("verify", "game/"+testbrowser.Eval[string](tab, "$('#branches').value"))

	moved := filepath.Join(s.TempDir(), "moved.sfc")
	if err := os.Rename(rom, moved); err != nil {
		s.Fatal(err)
	}
	reopen := func(url string) {
		tab.Close()
		tab = browser.Open(s.T, url+"#game@5")
	}
	tab.Run("location.hash = '', await new Promise(r => addEventListener('hashchange', r)), location.hash = '#game@5'")
	tab.WaitText("#curtain", "--rom")
	s.output("record", "arena", "--bot", "random", "--frames", "10")
	url, _ = s.serve("--rom", moved)
	reopen(url)
	tab.Wait("$('#curtain').hidden && $('#picture').width")
	tab.Run("location.hash = '#arena@7'") // which the ROM does not fit
	tab.Wait("$('#frame').value === '7'")
	s.checkPicture(tab, "arena")
	url, _ = s.serve("--rom", moved, "--core", "absent")
	reopen(url)
	tab.WaitText("#curtain", "found no libretro core")
}

func serveLive(s servedStore, browser testbrowser.Browser) {
	if runtime.GOOS == "windows" {
		s.Skip("one process cannot send another Ctrl-C")
	}
	s.output("record", "game", "--bot", "arena", "--frames", "300")
	s.start(s.command("record", "game", "--resume", "--bot", "arena", "--speed", "1"))
	url, server := s.serve("--bot", "arena")
	tab := browser.Open(s.T, url+"#game@end")
	tab.Click("#live")
	tab.Wait("$('#picture').dataset.frame > 330")
	tab.ClickAt(tab.At("#ruler", 0.1, 0.2))
	tab.Wait("$('#play').ariaLabel === 'Play'")
	s.checkPicture(tab, "game")

	at := testbrowser.Eval[int](tab, "Number($('#frame').value)")
	tab.Click("#run-bot")
	tab.WaitText("#job", "The bot is playing")
	tab.Wait("$('#picture').dataset.frame > %d", at+20)
	tab.Offline.Store(true)
	if err := server.Process.Signal(os.Interrupt); err != nil {
		s.Fatal(err)
	}
	if err := server.Wait(); err != nil {
		s.Errorf("after Ctrl-C: %v", err)
	}
	tab.WaitText("#curtain", "connection to the viewer is lost")
	branch := fmt.Sprintf("game/root-at-%d-1", at)
	s.output("verify", branch)
	s.output("seek", branch+"@"+testbrowser.Eval[string](tab, "$('#picture').dataset.frame")) // all that was seen is kept
}

func serveRoll(s servedStore, browser testbrowser.Browser) {
	s.output("record", "game", "--rom", testrom.Path(s.T, "SNES"), "--bot", "random", "--frames", "150")
	s.output("edit", "game", "--set", "50-70=b", "--name", "calm")
	s.output("edit", "game/calm", "--set", "58-62=b left", "--insert", "64:1", "--delete", "66", "--name", "wanted")
	url, _ := s.serve()
	tab := browser.Open(s.T, url+"#game/calm@62")
	tab.Click("#edit-inputs")
	from, to := tab.RollCell(58, "left"), tab.RollCell(62, "left")
	tab.Press(from)
	tab.DragTo(to)
	tab.Release(to)
	tab.ClickAt(tab.RollCell(66, ""))
	tab.Click("#roll-delete")
	tab.WaitText("#length", "0:02.47")
	tab.ClickAt(tab.RollCell(64, ""))
	tab.Click("#roll-insert")
	tab.WaitText("#length", "0:02.49")
	tab.Type("End")
	tab.Wait("$('#picture').dataset.frame === '150'")
	want, err := png.Decode(bytes.NewReader(s.output("seek", "game/wanted", "--png", "-")))
	if err != nil {
		s.Fatal(err)
	}
	tab.CheckCanvas("#picture", want)

	tab.Click("#roll-keep")
	tab.Fill("[name=name]", "painted")
	tab.Type("Enter")
	tab.Wait("$('#picture').dataset.branch === 'painted'")
	s.output("verify", "game/painted")
	var diff struct {
		InputAt *int `json:"input_at"`
		StateAt *int `json:"state_at"`
	}
	out := s.output("diff", "game/painted", "game/wanted", "--json")
	if err := json.Unmarshal(out, &diff); err != nil || diff.InputAt != nil || diff.StateAt != nil || !bytes.Contains(out, []byte("state_at")) {
		s.Errorf("the painted branch is not the edited one: %s, %v", out, err)
	}
}

func serveFromEmpty(s servedStore, browser testbrowser.Browser) {
	url, _ := s.serve()
	tab := browser.Open(s.T, url)
	tab.WaitText("#first-steps", "replay-probe record demo --bot arena --frames 3600")
	s.output("record", "demo", "--bot", "arena", "--frames", "3600")
	tab.WaitText(".card", "demo")

	folder := filepath.Join(s.TempDir(), "saves")
	if err := os.Mkdir(folder, 0o700); err != nil {
		s.Fatal(err)
	}
	for name, frame := range map[string]string{"a & b.state": "100", "boss.state": "900", "credits.state": "3000"} {
		s.output("seek", "demo@"+frame, "--state", filepath.Join(folder, name))
	}
	s.output("import", folder)
	tab.WaitText(".card .length", "3 states")
	tab.Click(".card")
	tab.Wait("Array.from(document.querySelectorAll('#states span'), e => e.textContent).join() === 'a & b.state,boss.state,credits.state'")
	tab.Click("#states li:last-child .go")
	tab.WaitText("#caption", "credits.state")
	tab.Wait("$('#time').textContent + $('#length').textContent === '3/ 3 states'")
	tab.Click("[data-panel=branch]")
	tab.WaitText("#facts", "3 states")
}

func serveAgain(s servedStore, browser testbrowser.Browser) {
	s.output("record", "game", "--bot", "arena", "--frames", "300")
	url, server := s.serve()
	tab := browser.Open(s.T, url+"#game/root@123")
	tab.Offline.Store(true)
	restart := func(args ...string) {
		s.checkPicture(tab, "game")
		tab.Wait("$('#frame').value === '123'")
		s.kill(server)
		tab.WaitText("#curtain", "connection to the viewer is lost")
		url, server = s.serve(args...)
	}
	comeBack := func() {
		tab.Fill(".comeback input", url)
		tab.Leave(func() { tab.Type("Enter") })
	}
	restart() // on another port, so the page itself takes the new URL
	comeBack()
	restart("--addr", strings.Split(url, "/")[2])
	tab.Reload()
	tab.WaitText("main", "--token-file")
	comeBack()

	lasting := "--token-file=" + filepath.Join(s.TempDir(), "token")
	restart(lasting)
	comeBack()
	restart(lasting)
	tab.Reload()
	tab.Wait("$('#picture').dataset.frame === '123'")
}

func serveFailingBot(s servedStore, browser testbrowser.Browser) {
	if runtime.GOOS == "windows" {
		s.Skip("the bot is a line for sh")
	}
	s.output("record", "game", "--bot", "arena", "--frames", "30")
	url, _ := s.serve("--bot", `read start; echo '{"type":"ready","stateless":true}'; read frame; echo 'KeyError: <b>lives' >&2; exit 3`)
	tab := browser.Open(s.T, url+"#game@10")
	tab.Click("#run-bot")
	tab.Wait("/exit status 3[^]*last words:\\nKeyError: <b>lives/.test($('#toast').textContent)")
}
