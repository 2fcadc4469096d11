//go:build unix

package folder_test

import (
	"errors"
	"io/fs"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/folder"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/faultfs"
)

// reads returns a store with three files, and each way to read it.
func reads(t *testing.T) (*faultfs.FS, map[string]func() error) {
	fsys, ctx := faultfs.New(), t.Context()
	b := bt.Open(t, folder.FS(fsys))
	bt.Must(t, errors.Join(b.Update(ctx, bt.Set("m")), b.Put(ctx, "packs/a", []byte("a"), 0), b.Put(ctx, "journals/j", []byte("j"), 0)))
	return fsys, map[string]func() error{
		"manifest":   func() error { _, err := b.Load(ctx); return err },
		"packs/a":    func() error { _, err := bt.Read(ctx, b, "packs/a", 1); return err },
		"journals/j": func() error { _, err := b.(backend.Live).Tail(ctx, "journals/j", 0); return err },
		"a listing":  func() error { _, err := b.List(ctx, ""); return err },
	}
}

func TestAHandleThatGoesStaleIsOpenedAgain(t *testing.T) {
	fsys, all := reads(t)
	for what, read := range all {
		for n, reached := int32(1), true; reached; n++ {
			var ops atomic.Int32
			fsys.Inject(func(op faultfs.Op) error {
				if op.Kind != faultfs.Close && ops.Add(1) == n {
					return syscall.ESTALE
				}
				return nil
			})
			if err := read(); err != nil {
				t.Errorf("%s, stale at operation %d: %v", what, n, err)
			}
			reached = ops.Load() >= n
		}
	}
}

func TestAFileThatStaysStaleIsGoneUnlessItIsTheManifestOrAllIsStale(t *testing.T) {
	fsys, all := reads(t)
	for _, kind := range []faultfs.Kind{faultfs.Open, faultfs.Read, ""} {
		for _, name := range []string{"manifest", "packs/a", "journals/j"} {
			fsys.Inject(func(op faultfs.Op) error {
				if kind == "" || op.Kind == kind && op.Path == name {
					return syscall.ESTALE
				}
				return nil
			})
			if err := all[name](); err == nil || errors.Is(err, fs.ErrNotExist) != (kind != "" && name != "manifest") {
				t.Errorf("%s, stale at each %q: %v", name, kind, err)
			}
		}
	}
}
