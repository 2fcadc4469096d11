package viewer_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

func TestDamageToOneRecordingHidesNoOther(t *testing.T) {
	f := newFixture(t)
	f.record("lost", toy.New(32), 100, wander)
	itsFiles := must(filepath.Glob(filepath.Join(f.dir, "packs", "*-1.*")))
	f.record("sound", arena.New(), 100, wander)
	f.check(f.store.Close())
	for _, file := range itsFiles {
		f.check(os.RemoveAll(file))
	}
	f.store = must(replay.Open(t.Context(), objects.Dir(f.dir), replay.Options{}))
	if _, err := f.store.Usage(t.Context()); !errors.Is(err, replay.ErrCorrupt) {
		t.Fatalf("measuring the store gives %v", err)
	}

	response, err := http.Get(f.serve(viewer.Options{}) + "recordings")
	f.check(err)
	defer response.Body.Close()
	var library struct{ Recordings []struct{ Name string } }
	err = json.NewDecoder(response.Body).Decode(&library)
	if err != nil || len(library.Recordings) != 1 || library.Recordings[0].Name != "sound" {
		t.Errorf("the answer is %s, with %+v: %v", response.Status, library, err)
	}
}
