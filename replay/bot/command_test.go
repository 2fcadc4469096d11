//go:build unix

package bot_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

const (
	ready = `read m; echo '{"type":"ready"}'; `
	act   = `read m; echo '{"type":"act","buttons":["a"]}'; `
	stay  = `; while read m; do :; done`
)

// answer is a bot that answers its next message with a line.
func answer(line string) string { return `read m; echo '` + line + `'` + stay }

func shell(line string, timeout time.Duration) bot.Bot {
	return bot.Command(line, bot.CommandOptions{Timeout: timeout})
}

func python(tb testing.TB, path string) bot.Bot {
	return shell(fmt.Sprintf("'%s' '%s'", needs.Program(tb, "python3", "sudo apt install python3"), path), time.Minute)
}

func TestABotThatMisbehavesEndsTheRunWithAWholeRecording(t *testing.T) {
	for name, c := range map[string]struct{ script, words string }{
		"crash":           {`read m; exit 3`, "ended without an answer (exit status 3)"},
		"quits":           {`exit 0`, "ended without an answer (exit status 0)"},
		"signal":          {`kill -KILL $$`, "signal: killed"},
		"child stays":     {`sleep 60 & exit 3`, "exit status 3"},
		"closed output":   {`exec >&-` + stay, "closed its output"},
		"hang":            {`:` + stay, "no answer within the timeout of 4s"},
		"no line end":     {`read m; printf '{"ty'` + stay, "`{\"ty`, has no line end"},
		"blank lines":     {`read m; while echo; do sleep 0.1; done`, "no answer within"},
		"endless line":    {`read m; cat /dev/zero`, "past the limit of 64 MiB"},
		"rubbish":         {answer("Hello!"), "`Hello!`, which is not a message"},
		"two values":      {answer(`{"type":"act"} 1`), "more after the first value"},
		"misspelt key":    {answer(`{"type":"act","button":["a"]}`), `unknown field "button"`},
		"wrong type":      {answer(`{"type":"saved"}`), `among ["act" "offer" "look"]`},
		"two answers":     {`read m; printf '{"type":"look"}\n{"type":"act"}\n'` + stay, "out of turn"},
		"unknown button":  {answer(`{"type":"act","buttons":["jump"]}`), "jump"},
		"no hold":         {answer(`{"type":"act","hold":0}`), "hold for 0 frames"},
		"refused input":   {answer(`{"type":"act","input":"00000000000000000000"}`), "was not recorded"},
		"past the end":    {answer(`{"type":"act","writes":[{"region":"ram","offset":99999,"data":"00"}]}`), "write is outside RAM: 1 bytes at offset 99999"},
		"negative offset": {answer(`{"type":"act","writes":[{"region":"ram","offset":-1,"data":"00"}]}`), "outside RAM"},
		"no such region":  {answer(`{"type":"act","writes":[{"region":"rom","data":"00"}]}`), `of "rom"; the machine has "ram"`},
		"bad address":     {answer(`{"type":"act","writes":[{"address":18446744073709551615,"data":"0000"}]}`), "outside RAM: 2 bytes at address 0xffff"},
		"bad data":        {answer(`{"type":"act","writes":[{"address":0,"data":"xy"}]}`), "not hexadecimal"},
		"bad pick":        {`read m; echo '{"type":"offer","options":["a"]}'; ` + answer(`{"type":"pick","pick":1}`), "picked option 1 of 1"},
		"dies deciding":   {`read m; echo '{"type":"offer"}'; read m; exit 4`, "exit status 4"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			timeout := time.Minute
			if name == "hang" || name == "no line end" || name == "blank lines" {
				timeout = 4 * time.Second
			}
			f, ctx := arenaFixture(t), t.Context()
			d := f.create(shell(ready+act+act+c.script, timeout), bot.Options{})
			check(t, errors.Join(d.Step(ctx, nil), d.Step(ctx, nil)))
			wantError(t, d.Step(ctx, nil), nil, c.words)
			wantError(t, d.Step(ctx, nil), nil, "at frame 2")
			if _ = d.Close(ctx); len(f.log("root")) != 2 {
				t.Error("the frames before were not kept")
			}
		})
	}
}

func TestABotThatDoesNotStartIsNamedAsTheCause(t *testing.T) {
	for script, words := range map[string]string{
		" ":                         "command line is empty",
		"./no-such-bot 2>/dev/null": "not found",
		answer(`{"type":"ready","ram":[{"region":"ram","size":99999}]}`):                            "a range that it asked for is outside RAM",
		answer(`{"type":"ready","ram":[{"address":0,"size":-1}]}`):                                  "a range of -1 bytes",
		answer(`{"type":"ready","ram":[` + strings.Repeat(`{"address":0},`, 4) + `{"address":0}]}`): "past the limit of 4 times",
	} {
		f := arenaFixture(t)
		_, err := bot.Create(t.Context(), f.Store, "run", f.machine(), shell(script, time.Minute), bot.Options{})
		wantError(t, err, nil, "the bot did not start: ")
		wantError(t, err, nil, words)
	}
}

func TestTheTimeoutPausesWhileABotDecides(t *testing.T) {
	t.Parallel()
	f := arenaFixture(t)
	offer := ready + `read m; echo '{"type":"offer","question":"q","options":["x","y"]}'; read m; `
	told := `case $m in *'"picked","pick":1,"note":"slow"'*) echo '{"type":"act"}';; *) exit 1;; esac`
	f.play(f.create(shell(offer+`sleep 5; echo '{"type":"pick","pick":1,"note":"slow"}'; read m; `+told, 4*time.Second), bot.Options{}), 1)
	if d := f.log("root")[0].Decisions; len(d) != 1 || d[0].Pick != 1 || d[0].Note != "slow" || d[0].Question != "q" {
		t.Errorf("the log has %+v", d)
	}
	// In a rebuild it is told the pick at once, and the clock runs again after a decision.
	d := f.resume("root", shell(offer+told+`; read m; echo '{"type":"offer"}'; `+answer(`{"type":"pick"}`), 4*time.Second), bot.Options{})
	wantError(t, d.Step(t.Context(), nil), nil, "at frame 1: it gave no answer")
}

func TestCancellingIsNoCrashAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	ps := needs.Program(t, "ps", "sudo apt install procps")
	f, pids := arenaFixture(t), filepath.Join(t.TempDir(), "pids")
	d := f.create(shell(`trap '' INT TERM HUP PIPE; sleep 60 & echo $$,$! >'`+pids+`'; `+ready+act+`wait`, -1), bot.Options{})
	check(t, d.Step(t.Context(), nil))
	running := func() int {
		states, _ := exec.Command(ps, "-o", "stat=", "-p", strings.TrimSpace(string(must(os.ReadFile(pids))(t)))).Output()
		return len(bytes.Fields(states)) - bytes.Count(states, []byte("Z"))
	}
	if n := running(); n != 2 {
		t.Fatalf("%d processes run; want the bot and its child", n)
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if err := d.Step(ctx, nil); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "bot") {
		t.Errorf("got the error %v", err)
	}
	check(t, d.Close(ctx))
	for deadline := time.Now().Add(10 * time.Second); running() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the bot or its child still runs")
		}
	}
	if len(f.log("root")) != 1 {
		t.Error("the frame before was not kept")
	}
}

func TestAHoldRepeatsButtonsAndWritesUntilTheBotIsDone(t *testing.T) {
	f := arenaFixture(t)
	var stderr bytes.Buffer
	d := f.create(bot.Command(ready+`echo hello >&2; read m
echo '{"type":"act","buttons":["up","2:b"],"writes":[{"address":4,"data":"63"}],"hold":5,"meta":{"old":null,"name":"x"},"values":{"reward":2.5,"none":null}}'
`+answer(`{"type":"act","done":true,"meta":{"score":12}}`), bot.CommandOptions{Stderr: &stderr}),
		bot.Options{Record: replay.RecordOptions{Meta: map[string]string{"old": "1"}}})
	for range 5 {
		check(t, d.Step(t.Context(), nil))
	}
	wantError(t, d.Step(t.Context(), nil), bot.ErrDone, "")
	check(t, d.Close(t.Context()))
	log := f.log("root")
	for _, l := range log {
		if got := fmt.Sprint(must(pad.Decode(l.Input))(t), l.Writes); got != "up 2:b [{ram 4 [99]}]" {
			t.Errorf("entry %d has %s", l.Frame, got)
		}
	}
	if totals := fmt.Sprint(f.history("root").Totals()); totals != "map[reward:{2.5 2.5 2.5 2.5}]" {
		t.Errorf("its values come to %s", totals)
	}
	if meta := fmt.Sprint(f.history("root").Meta()); len(log) != 5 || meta != "map[name:x score:12]" || stderr.String() != "hello\n" {
		t.Errorf("it left %d frames, the metadata %s and the stderr %q", len(log), meta, &stderr)
	}
}

// digest is what testdata/mirror.py reports of what it has been shown.
func digest(parts ...[]byte) string {
	sum := sha256.Sum256(bytes.Join(parts, nil))
	return hex.EncodeToString(sum[:8])
}

func TestAProcessSeesAllThatItAsksFor(t *testing.T) {
	f, m := arenaFixture(t), arena.New()
	o := seed(1<<64 - 1)
	o.Record = replay.RecordOptions{Meta: map[string]string{"k": "v"}, Attachments: map[string][]byte{"map": {0, 255}}}
	d := f.closing(must(bot.Create(t.Context(), f.Store, "run", m, python(t, "testdata/mirror.py"), o))(t))
	var want []string
	for frame := range 40 {
		var rgb []byte
		for i, b := range m.Picture().Pix {
			if i%4 != 3 {
				rgb = append(rgb, b)
			}
		}
		ram := m.RAM()[0].Data
		want = append(want, fmt.Sprint(frame, " live ", digest(ram, ram[arena.AtBodies:][:8]), " 320x240 ", digest(rgb), " left,2:a"))
		check(t, d.Step(t.Context(), must(pad.Parse("left", "2:a"))(t).Append(nil)))
	}
	check(t, d.Close(t.Context()))
	for i, l := range f.log("root") {
		if got := l.Decisions[0].Question; got != want[i] {
			t.Fatalf("it saw %q; want %q", got, want[i])
		}
	}
	if got := f.history("root").Meta()["start"]; got != "1 18446744073709551615 v 00ff arena 60 16 ram" {
		t.Errorf("it started with %q", got)
	}

	o = seed(9)
	o.Record.Meta = map[string]string{"k": "w"}
	d = f.fork("root", 2, python(t, "testdata/mirror.py"), o)
	if meta := f.history(f.play(d, 3)).Meta(); meta["changed"] != "2 9 {'k': 'w'}" || meta["rebuilt"] != "2" {
		t.Errorf("after a resume the metadata is %v", meta)
	}
}

const examplePath = "../../examples/bot.py"

func TestTheExampleBotRepeatsItsFutureUntilItIsChanged(t *testing.T) {
	t.Parallel()
	f := arenaFixture(t)
	f.play(f.create(python(t, examplePath), seed(1)), 1000)
	for at, from := range map[replay.Frame]replay.Frame{333: 0, 600: 600, 777: 600} {
		if p := f.repeats("root", at, python(t, examplePath)); p.From != from {
			t.Errorf("got %+v; want a start from frame %d", p, from)
		}
	}
	name := f.play(f.fork("root", 100, python(t, examplePath), seed(2)), 300)
	if r := must(replay.Diff(t.Context(), f.history("root"), f.history(name), replay.DiffOptions{}))(t); r.InputAt <= 100 {
		t.Errorf("with another seed from frame 100, got %+v", r)
	}
	f.repeats(name, 200, python(t, examplePath))

	changed := filepath.Join(t.TempDir(), "bot.py")
	check(t, os.WriteFile(changed, bytes.Replace(must(os.ReadFile(examplePath))(t), []byte("(4, 20)"), []byte("(5, 9)"), 1), 0o666))
	if p := f.rebuild(f.resume("root", python(t, changed), bot.Options{})); p.From != 0 || p.DiffersAt == 0 {
		t.Errorf("a changed bot gave %+v", p)
	}
}

func TestTheExampleBotPlaysEveryConsole(t *testing.T) {
	for _, system := range testrom.Systems {
		t.Run(system, func(t *testing.T) {
			f, rom := newFixture(t), testrom.Path(t, system)
			f.machine = func() emu.Machine { return testrom.Open(t, libretro.Options{ROM: rom}) }
			f.play(f.create(python(t, examplePath), seed(1)), 80)
			f.repeats("root", 45, python(t, examplePath))
		})
	}
}

func TestAProcessMayHoldOnlyTheConsolesButtons(t *testing.T) {
	info := emu.Info{Name: arena.Name, Buttons: []string{"a", "b"}, Players: 1}
	for button, words := range map[string]string{"y": `held "y", and the machine's buttons are ["a" "b"]`, "2:a": "on pad 2"} {
		b := shell(ready+answer(`{"type":"act","buttons":["`+button+`"]}`), time.Minute)
		d := arenaFixture(t).create(b, bot.Options{Record: replay.RecordOptions{Machine: &info}})
		wantError(t, d.Step(t.Context(), nil), nil, words)
	}
}
