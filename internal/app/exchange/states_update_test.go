package exchange

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// A desk is a folder of states, and the store that it is kept in.
type desk struct {
	t      *testing.T
	dir    string
	opener stores.Opener
	store  *replay.Store
}

func newDesk(t *testing.T) *desk {
	d := &desk{t: t, dir: filepath.Join(t.TempDir(), "saves"), opener: stores.Opener{Chosen: t.TempDir()}}
	var err error
	d.store, err = d.opener.Create(t.Context())
	check(t, err)
	t.Cleanup(func() { d.store.Close() })
	return d
}

// save writes a file as it was some seconds after 2001 began.
func (d *desk) save(name string, data []byte, second int) {
	path := filepath.Join(d.dir, name)
	check(d.t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(d.t, os.WriteFile(path, data, 0o666))
	check(d.t, os.Chtimes(path, time.Time{}, time.Date(2001, 1, 1, 0, 0, second, 0, time.UTC)))
}

func (d *desk) update(name, want string) {
	d.t.Helper()
	result, err := Import(d.t.Context(), d.opener, []string{d.dir}, ImportOptions{Name: name, Update: true})
	check(d.t, err)
	var got []string
	for _, item := range result.Items {
		got = append(got, fmt.Sprintf("%s %s %d", item.Recording, item.Result, item.States))
	}
	if strings.Join(got, ", ") != want {
		d.t.Errorf("the update did %q, want %q", got, want)
	}
}

// wantListed takes each state as NAME@FRAME:SECOND, with a star if it is replaced.
func (d *desk) wantListed(recording, want string) {
	d.t.Helper()
	h := history(d.t, d.store, recording)
	states, err := ListStates(d.t.Context(), h, Span{To: h.Len()})
	check(d.t, err)
	var got []string
	for _, s := range states {
		got = append(got, fmt.Sprintf("%s@%d:%d%s", s.Name, s.Frame, s.Time.Second(), map[bool]string{true: "*"}[s.Replaced]))
	}
	if strings.Join(got, " ") != want {
		d.t.Errorf("%s lists %s, want %s", recording, got, want)
	}
}

func TestAChangedSlotKeepsItsEarlierContents(t *testing.T) {
	d := newDesk(t)
	d.save("a.state1", state(1), 1)
	d.save("a.state2", state(2), 2)
	d.save("a.state10", state(3), 3)
	d.update("", "saves created 3")
	d.update("", "saves current 0")

	d.save("a.state1", state(4), 1) // its time does not give it away
	d.save("a.state2", wrapped(t, 2, statefile.Layer{Kind: statefile.Gzip}), 5)
	d.save("a.state3", state(1), 6)
	check(t, os.Remove(filepath.Join(d.dir, "a.state10")))
	d.update("", "saves updated 2")
	d.save("a.state1", state(1), 7)
	d.update("", "saves updated 1")
	d.wantListed("saves", "a.state1@0:1* a.state1@3:1* a.state1@5:7 a.state2@1:2 a.state3@4:6 a.state10@2:3")

	h := history(t, d.store, "saves")
	for to, want := range map[replay.Frame]int{2: 1, 4: 4, 5: 1} {
		out := t.TempDir()
		_, err := ExportStates(t.Context(), h, Span{To: to}, out, FolderOptions{Only: []string{"a.state1"}})
		check(t, err)
		diff := cmp.Diff(map[string][]byte{"a.state1": state(want)}, contents(t, out))
		if diff != "" {
			t.Errorf("up to frame %d: %s", to, diff)
		}
	}
}

func TestNumberedStatesKeepTheirFramesInAnUpdate(t *testing.T) {
	d := newDesk(t)
	d.save("60.state", state(1), 1)
	d.update("", "saves created 1")
	d.save("30.state", state(2), 2)
	d.save("60.state", state(3), 3)
	d.save("120.state", state(4), 4)
	d.update("", "saves updated 3")
	d.wantListed("saves", "30.state@121:2 60.state@60:1* 60.state@122:3 120.state@120:4")
}

func TestAFolderKeepsItsRecordingAsTheTreeGrows(t *testing.T) {
	d := newDesk(t)
	d.save("gba/a.state", state(1), 1)
	d.update("pc", "pc created 1")
	d.save("dos/deep/b.state", state(2), 2)
	d.update("pc", "pc-dos-deep created 1, pc current 0")
	d.save("top.state", state(3), 3)
	d.update("pc", "pc-2 created 1, pc-dos-deep current 0, pc current 0")
	d.update("pc", "pc-2 current 0, pc-dos-deep current 0, pc current 0")

	d = newDesk(t)
	d.save("a-b/x.state", state(1), 1)
	d.save("saves/y.state", state(2), 2)
	d.update("", "a-b created 1, saves created 1")
	d.save("a/b/x.state", state(3), 3)
	d.save("top.state", state(4), 4)
	d.update("", "saves-2 created 1, a-b-2 created 1, a-b current 0, saves current 0")
	check(t, os.RemoveAll(filepath.Join(d.dir, "a-b")))
	d.update("", "saves-2 current 0, a-b-2 current 0, saves current 0")
}

func TestFoldersOfOneNameInTwoTreesStayApart(t *testing.T) {
	d := newDesk(t)
	d.save("pc/gba/a.state", state(1), 1)
	d.save("deck/gba/a.state", state(2), 2)
	for _, update := range []bool{false, true} {
		_, err := Import(t.Context(), d.opener, []string{filepath.Join(d.dir, "pc"), filepath.Join(d.dir, "deck")}, ImportOptions{Update: update})
		check(t, err)
		d.wantListed("gba", "a.state@0:1")
		d.wantListed("gba-2", "a.state@0:2")
	}
}

func TestAnOutdatedFolderDoesNotUndoAPull(t *testing.T) {
	ctx, here, there := t.Context(), newDesk(t), newDesk(t)
	pull := func() {
		_, err := replay.Sync(ctx, there.store, here.store, replay.SyncOptions{KeepBoth: true})
		check(t, err)
	}
	export := func() error { return exportAll(t, history(t, there.store, "saves"), there.dir, FolderOptions{}) }
	here.save("a.state", state(1), 1)
	here.update("", "saves created 1")
	pull()
	check(t, export())
	here.save("a.state", state(2), 2)
	here.update("", "saves updated 1")
	pull()
	there.update("", "saves current 0")
	check(t, export())
	diff := cmp.Diff(contents(t, here.dir), contents(t, there.dir))
	if diff != "" {
		t.Error(diff)
	}
	there.save("a.state", state(3), 3)
	wantError(t, export(), "holds something else")
}

func TestUpdatesAtOnceAddAStateOnce(t *testing.T) {
	d := newDesk(t)
	for n, want := range []string{"a.state@0:1", "a.state@0:1* a.state@1:2"} {
		d.save("a.state", state(n), n+1)
		var group errgroup.Group
		for range 3 {
			group.Go(func() error {
				_, err := Import(t.Context(), d.opener, []string{d.dir}, ImportOptions{Update: true})
				return err
			})
		}
		check(t, group.Wait())
		d.wantListed("saves", want)
	}
}

func TestStatesWithoutTimesCanBeUpdated(t *testing.T) {
	d := newDesk(t)
	check(t, d.store.Import(t.Context(), replay.States{
		Recording: "saves", Frames: []replay.Frame{0},
		Load: func(dst []byte, _ int) ([]byte, error) { return append(dst, state(1)...), nil },
		Attachments: func() map[string][]byte {
			return map[string][]byte{filesAttachment: []byte(`[{"frame":0,"name":"a.state"}]`)}
		},
	}))
	d.save("a.state", state(1), 1)
	d.save("b.state", state(2), 2)
	d.update("", "saves updated 1")
	d.wantListed("saves", "a.state@0:0 b.state@1:2")
}

func TestOnlyTakesANameBeforeAPattern(t *testing.T) {
	var files []stateFile
	for _, name := range []string{"Zelda [!].state", "Zelda !.state", "Zelda !.state1", "Poke\u0301mon.state"} {
		files = append(files, stateFile{Name: name})
	}
	for pattern, want := range map[string]int{"Zelda [!].state": 1, "Zelda*": 3, "*.state?": 1, "Pokémon.state": 1, "Zelda": 0, "[": 0} {
		got := matching(files, pattern)
		if len(got) != want {
			t.Errorf("%q matches %q", pattern, got)
		}
	}
}

func TestExportingOverTheSameFileNeedsNoOverwriteWhateverItLooksLike(t *testing.T) {
	const rom = "\x7fELF, which a folder's import skips"
	s, dir := newStore(t), folder(t, map[string][]byte{"a.sav": []byte(rom)})
	list := stateList{files: []stateFile{{Name: "a.sav"}}}
	check(t, s.Import(t.Context(), replay.States{
		Recording: "old", Frames: []replay.Frame{0}, Attachments: list.attachments,
		Load: func(dst []byte, _ int) ([]byte, error) { return append(dst, rom...), nil },
	}))
	check(t, exportAll(t, history(t, s, "old"), dir, FolderOptions{}))
}
