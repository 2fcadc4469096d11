package folder_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/folder"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/faultfs"
)

func TestDirConforms(t *testing.T) {
	t.Parallel()
	bt.RunLocal(t, func(t *testing.T) backend.Location { return folder.Dir(filepath.Join(t.TempDir(), "new", "store")) })
}

func TestFaultFSConforms(t *testing.T) {
	t.Parallel()
	bt.RunLocal(t, func(*testing.T) backend.Location { return folder.FS(faultfs.New()) })
}

func TestMemMapFsConforms(t *testing.T) {
	t.Parallel()
	bt.RunLocal(t, func(*testing.T) backend.Location { return folder.FS(afero.NewMemMapFs()) })
}

func TestLeasesHoldAcrossLocationsOnOneFS(t *testing.T) {
	fsys := faultfs.New()
	_, err := bt.OpenLive(t, folder.FS(fsys)).Lease(t.Context(), "a")
	bt.Must(t, err)
	bt.WantLeased(t, bt.OpenLive(t, folder.FS(fsys)), "a", true)
	bt.WantLeased(t, bt.OpenLive(t, folder.FS(fsys.Kill())), "a", false)
}

func names(t *testing.T, dir, pattern string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, pattern))
	bt.Must(t, err)
	return found
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	b := bt.OpenLocal(t, folder.Dir(filepath.Join(dir, "store")))
	_, _ = b.Load(t.Context())
	_, _ = b.Tail(t.Context(), "journals/a", 0)
	bt.WantLeased(t, b, "a", false)
	bt.WantFiles(t, b, "", "[]")
	if b.Capacity() <= 0 {
		t.Error("the capacity of the device is not known")
	}
	if found := names(t, dir, "*"); len(found) > 0 {
		t.Errorf("reading made %q", found)
	}
}

func TestReadingNeedsNoWrites(t *testing.T) {
	fsys, ctx := faultfs.New(), t.Context()
	writer := bt.Open(t, folder.FS(fsys))
	bt.Must(t, writer.Update(ctx, bt.Set("m")))
	bt.Must(t, writer.Put(ctx, "journals/a", []byte("a"), 0))

	b := bt.OpenLive(t, folder.FS(afero.NewReadOnlyFs(fsys)))
	bt.WantManifest(t, b, "m")
	bt.WantFiles(t, b, "", "[{journals/a 1} {manifest 1}]")
	_, err := bt.Read(ctx, b, "journals/a", 1)
	bt.Must(t, err)
	_, err = b.Tail(ctx, "journals/a", 0)
	bt.Must(t, err)
	bt.Is(t, b.Update(ctx, bt.Set("no")), os.ErrPermission)

	fsys.Inject(func(op faultfs.Op) error {
		if op.Kind == faultfs.Create {
			return syscall.EROFS
		}
		return nil
	})
	bt.Is(t, writer.Update(ctx, bt.Set("no")), backend.ErrReadOnly)
}

func TestOtherPlacesAreNotLittered(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	file := filepath.Join(dir, "notes.txt")
	bt.Must(t, os.WriteFile(file, []byte("x"), 0o600))
	bt.Must(t, os.WriteFile(filepath.Join(dir, "manifest"), []byte("of a ship"), 0o600))
	for path, want := range map[string]string{dir: `other files (such as "notes.txt")`, file: "is a file"} {
		b := bt.OpenLocal(t, folder.Dir(path))
		bt.Says(t, b.Update(ctx, bt.Set("m")), path, want)
		bt.Says(t, b.Put(ctx, "packs/a", nil, 0), want)
		bt.Says(t, b.SetReserve(ctx, 1, 0), want)
		_, err := b.Lease(ctx, "a")
		bt.Says(t, err, want)
	}
	_, err := bt.Open(t, folder.Dir(file)).Load(ctx)
	bt.Says(t, err, "is a file")
	if found := names(t, dir, "*"); len(found) != 2 {
		t.Errorf("the folder now holds %q", found)
	}
}

func TestStrangersInAStoreCount(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	bt.Must(t, os.WriteFile(filepath.Join(dir, ".gitkeep"), nil, 0o600))
	bt.Must(t, bt.Open(t, folder.Dir(dir)).Update(ctx, bt.Set("m")))
	bt.Must(t, os.Mkdir(filepath.Join(dir, "notes"), 0o700))
	bt.Must(t, os.WriteFile(filepath.Join(dir, "notes", "a"), []byte("12345"), 0o600))
	bt.Must(t, os.WriteFile(filepath.Join(dir, "manifest.new"), []byte("12"), 0o600))
	bt.Must(t, os.Remove(filepath.Join(dir, "packs"))) // as a copy by git would

	b := bt.Open(t, folder.Dir(dir))
	bt.WantFiles(t, b, "", "[{.gitkeep 0} {manifest 1} {manifest.new 2} {notes/a 5}]")
	bt.Says(t, b.Put(ctx, "packs/a", []byte("123"), 10), "8 of 10")
	bt.Must(t, b.Put(ctx, "packs/a", []byte("12"), 10))
}

func TestAHugeManifestIsNotRead(t *testing.T) {
	dir := t.TempDir()
	b := bt.Open(t, folder.Dir(dir))
	bt.Must(t, b.Update(t.Context(), bt.Set("m")))
	bt.Must(t, os.Truncate(filepath.Join(dir, "manifest"), backend.MaxManifest+1))
	_, err := b.Load(t.Context())
	bt.Says(t, err, "over the limit")
}

func TestAFullDisk(t *testing.T) {
	fsys, ctx := faultfs.New(), t.Context()
	fsys.SetCapacity(100)
	b := bt.OpenLocal(t, folder.FS(fsys))
	bt.Must(t, b.Update(ctx, bt.Set("old")))
	bt.Must(t, b.SetReserve(ctx, 20, 0))
	bt.Must(t, b.Put(ctx, "packs/a", bt.Noise(75), 0))

	bt.Is(t, b.Put(ctx, "packs/b", bt.Noise(9), 0), backend.ErrDiskFull)
	bt.Is(t, b.Put(ctx, "packs/c", bt.Noise(9), 1000), backend.ErrDiskFull)
	bt.Is(t, b.Update(ctx, bt.Set("a new one")), backend.ErrDiskFull)
	bt.Is(t, b.SetReserve(ctx, 30, 0), backend.ErrDiskFull)
	bt.WantFiles(t, b, "", "[{manifest 3} {packs/a 75} {reserve 22}]")

	bt.Must(t, b.SetReserve(ctx, 0, 0))
	bt.Must(t, b.Update(ctx, bt.Set("a new one")))
	if b.Capacity() != 100 {
		t.Errorf("the capacity is %d, want 100", b.Capacity())
	}
}
