package stores_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// descriptorsOf counts how often this process has a file open.
func descriptorsOf(t *testing.T, path string) (count int) {
	file, err := os.Stat(path)
	check(t, err)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	check(t, err)
	for _, descriptor := range descriptors {
		open, err := os.Stat(descriptor)
		if err == nil && os.SameFile(open, file) {
			count++
		}
	}
	return count
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestABundleIsClosedWithItsStoreOrWhenItIsRefused(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would hide a leak
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "run.reel")
	source, err := stores.Opener{Chosen: t.TempDir()}.Create(ctx)
	check(t, err)
	defer source.Close()
	r, err := source.Create(ctx, "run", arena.New(), replay.RecordOptions{})
	check(t, err)
	check(t, r.Close(ctx))
	var exported bytes.Buffer
	check(t, source.Export(ctx, &exported, replay.SyncOptions{}))
	check(t, os.WriteFile(path, exported.Bytes(), 0o666))

	opener := stores.Opener{Chosen: path}
	at, err := opener.OpenSpec(ctx, "run")
	check(t, err)
	if descriptorsOf(t, path) != 1 {
		t.Fatal("the open bundle is not seen to be open")
	}
	check(t, at.Store.Close())
	if descriptorsOf(t, path) != 0 {
		t.Error("the file is open after Close")
	}

	_, err = opener.OpenSpec(ctx, "absent")
	if !errors.Is(err, replay.ErrNotFound) || descriptorsOf(t, path) != 0 {
		t.Errorf("the file is open %d times after: %v", descriptorsOf(t, path), err)
	}
	check(t, os.WriteFile(path, exported.Bytes()[:exported.Len()/2], 0o666))
	_, err = opener.Open(ctx)
	if err == nil || descriptorsOf(t, path) != 0 {
		t.Errorf("a cut file is open %d times after: %v", descriptorsOf(t, path), err)
	}
}
