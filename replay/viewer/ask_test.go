package viewer_test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
	"github.com/reel/reel/replay/viewer"
)

// ask sends a request, and returns its answer or its job's end.
func (c client) ask(format string, args ...any) reply {
	c.Helper()
	c.send(format, args...)
	r := c.next("answer", "problem", "job")
	if r.Type == "job" && r.State != "ended" {
		r = c.jobState("ended")
	}
	r.Error += r.Text
	return r
}

// files returns all that is in the store's folder.
func (f *fixture) files() map[string]string {
	files, dir := map[string]string{}, os.DirFS(f.dir)
	f.check(fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must(fs.ReadFile(dir, path)))
		}
		return err
	}))
	return files
}

// writes are all the requests that change the store, in an order in which they work.
var writes = []string{
	`"type":"start","job":"keep","name":"kept"`,
	`"type":"mark","name":"new","frame":5`,
	`"type":"unmark","name":"old"`,
	`"type":"pin","pinned":true`,
	`"type":"rename","name":"moved"`,
	`"type":"remove"`,
	`"type":"start","job":"play","frame":5`,
	`"type":"start","job":"bot","frame":5`,
	`"type":"rename","name":"match","whole":true`,
	`"type":"remove","whole":true`,
}

func TestNothingIsWrittenWhenReadOnlyOrToAnotherBranchThanWasSeen(t *testing.T) {
	for refusal, o := range map[string]viewer.Options{"read-only": {ReadOnly: true, Bot: bot.Random}, "has been replaced": {Bot: bot.Random}} {
		f := newFixture(t)
		f.record("game", arena.New(), 50, wander)
		f.fork("game", "other", 10, 20)
		identity := f.history("game/other").Identity()
		f.serve(o)
		c := f.dial("game")
		if got := c.ask(`{"type":"insert","branch":"other","first":5,"last":5}`); got.Error != "" {
			t.Fatal(got.Error)
		}
		if !o.ReadOnly {
			f.check(f.store.Remove(t.Context(), other))
			f.fork("game", "other", 10, 20)
		}
		f.check(f.store.SetMark(t.Context(), other, replay.Mark{Name: "old"}))
		before := f.files()
		for _, write := range writes {
			if got := c.ask(`{%s,"branch":"other","identity":%q}`, write, identity); !strings.Contains(got.Error, refusal) {
				t.Errorf("%s gives %q, want %q", write, got.Error, refusal)
			}
		}
		if got := c.ask(`{"type":"start","job":"verify","branch":"other"}`); got.Error != "" {
			t.Errorf("verifying gives %q", got.Error)
		}
		if !cmp.Equal(before, f.files()) {
			t.Errorf("the store has changed, though all was refused as %q", refusal)
		}
	}
}

func TestBadAsksNameTheCauseAndLeaveTheDraft(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 50, wander)
	f.serve(viewer.Options{})
	c := f.dial("game")
	if got := c.ask(`{"type":"start","job":"keep"}`); !strings.Contains(got.Error, "no edits") {
		t.Errorf("keeping nothing gives %q", got.Error)
	}
	c.ask(`{"type":"paint","first":3,"last":3,"button":"b","held":true}`)
	for message, want := range map[string]string{
		`"type":"paint","first":0,"last":3,"button":"b"`:             "from entry 1 on",
		`"type":"paint","first":1,"last":99999999999,"button":"b"`:   "1 to 4096",
		`"type":"paint","first":49,"last":51,"button":"b"`:           "entry 51",
		`"type":"paint","first":1,"last":1,"button":"turbo"`:         "turbo",
		`"type":"paint","first":1,"last":1,"button":"b","player":-1`: "no button",
		`"type":"paint","first":1,"last":1,"button":"b","player":4`:  "on pad 5",
		`"type":"insert","first":1,"last":99999999999`:               "needs a count",
		`"type":"delete","first":9,"last":5`:                         "backwards",
		`"type":"rows","first":-5,"last":5`:                          "entry -5",
		`"type":"lag","first":0,"last":5`:                            "has an entry",
		`"type":"when","when":"1:99"`:                                "not a moment",
		`"type":"mark","name":"late","frame":51`:                     "past the end",
		`"type":"unmark","name":"absent"`:                            "absent",
		`"type":"rename"`:                                            "empty",
		`"type":"rename","name":"a/b"`:                               "bad name",
		`"type":"remove","branch":"absent"`:                          "absent",
		`"type":"start","job":"keep","name":"a@b"`:                   "bad name",
	} {
		if got := c.ask("{%s}", message); !strings.Contains(got.Error, want) {
			t.Errorf("%s gives %q, want %q", message, got.Error, want)
		}
	}
	const want = `[{"buttons":["right"]},{"buttons":["right","b"],"edited":true}]`
	if got := c.ask(`{"type":"rows","first":2,"last":3}`); string(got.Result) != want || f.branches("game") != "root" {
		t.Errorf("the rows are %s, and the branches %s", got.Result, f.branches("game"))
	}
}

func TestASeekShowsTheBranchThatHasTheNameNow(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 100, wander)
	f.fork("game", "other", 90, 100)
	f.serve(viewer.Options{})
	c := f.dial("game")
	old := c.seek("other", 95)
	f.check(f.store.Remove(t.Context(), other))
	f.fork("game", "other", 10, 100)
	got := c.seek("other", 95)
	if !cmp.Equal(got.pixels, f.arenaAt("game/other", 95).Picture().Pix) || cmp.Equal(got.pixels, old.pixels) {
		t.Error("the picture is not that of the new branch")
	}
}

func TestAViewGetsOnePageAndAPlainSocketAllBranches(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 50, wander)
	f.forkMany("game", 1000)
	f.serve(viewer.Options{})
	if got := f.dial("game").next("tree"); len(got.Branches) != 1001 {
		t.Errorf("a plain socket is told of %d branches", len(got.Branches))
	}
	got := f.dial("game", `{"limit":3,"first":3,"keep":["absent","try-000900"]}`).next("tree")
	var names []string
	for _, b := range got.Branches {
		names = append(names, b.Name)
	}
	if fmt.Sprint(names) != "[root try-000002 try-000003 try-000004 try-000900]" || got.Total != 1001 || got.size > 1500 {
		t.Errorf("a view is told of %v among %d, in %d bytes", names, got.Total, got.size)
	}
}

func TestQuestionsAreAnsweredInLinesAndGiveTheirMachinesBack(t *testing.T) {
	f := newFixture(t)
	f.record("game", arena.New(), 300, valued)
	f.serve(viewer.Options{MaxMachines: 1})
	for range 2 {
		for question, want := range map[string]string{
			"trace?branch=game&from=0&to=2&watch=height&watch=u8(4)>0": `{"conditions":[false,true],"replays":true,"through":2,"changes":[[0,null,1],[1,1,1],[2,2,1]]}`,
			"find?branch=game&from=200&to=999&where=height>u8(4)*2.9":  `{"through":300,"hits":[[`,
			"find?branch=game&from=0&to=9&where=u8(99999999)>0":        `{"error":"a mistake in an expression: outside RAM`,
			"trace?branch=absent&from=0&to=9&watch=frame":              `{"error":"recording \"absent\": not found"}`,
		} {
			response, err := http.Get(f.url + question)
			f.check(err)
			got := string(must(io.ReadAll(response.Body)))
			response.Body.Close()
			if !strings.Contains(got, want) {
				t.Errorf("%s gives %s, want %s", question, got, want)
			}
		}
	}
}
