package faultfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, f *faultfs.FS, name, text string) {
	t.Helper()
	must(t, afero.WriteFile(f, name, []byte(text), 0o600))
}

func sync(t *testing.T, f *faultfs.FS, names ...string) {
	t.Helper()
	for _, name := range names {
		h, err := f.Open(name)
		must(t, err)
		must(t, h.Sync())
	}
}

func contents(t *testing.T, f *faultfs.FS) string {
	t.Helper()
	files := map[string]string{}
	must(t, afero.Walk(f, ".", func(name string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		data, err := afero.ReadFile(f, name)
		files[name] = string(data)
		return err
	}))
	return fmt.Sprint(files)
}

func want(t *testing.T, f *faultfs.FS, files string) {
	t.Helper()
	if got := contents(t, f); got != "map["+files+"]" {
		t.Fatalf("the files are %s, want map[%s]", got, files)
	}
}

func TestItIsAFileSystem(t *testing.T) {
	f := faultfs.New()
	must(t, f.MkdirAll("/a/b", 0o700))
	write(t, f, "a/b/c", "some text")
	write(t, f, "d", "")
	must(t, fstest.TestFS(afero.NewIOFS(f), "a/b/c", "d"))
	if _, err := f.OpenFile("d", os.O_CREATE|os.O_EXCL, 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("O_EXCL on an existing file gave %v", err)
	}
	if f.Remove("a") == nil || f.Rename("a", "a/b/e") == nil || f.Mkdir("x/y", 0o700) == nil {
		t.Error("an impossible change of names succeeded")
	}
}

func TestBytesAndNamesAreSyncedApart(t *testing.T) {
	for files, synced := range map[string][]string{"": {"a"}, "a:": {"."}, "a:text": {"a", "."}} {
		f := faultfs.New()
		write(t, f, "a", "text")
		sync(t, f, synced...)
		want(t, f.Crash(0), files)
	}
}

func TestSeedsFindEveryOutcomeOfAnUnsyncedRename(t *testing.T) {
	f := faultfs.New()
	write(t, f, "a", "old")
	sync(t, f, "a", ".")
	write(t, f, "b", "new")
	sync(t, f, "b")
	must(t, f.Rename("b", "a"))
	seen := map[string]bool{}
	for seed := range uint64(50) {
		seen[contents(t, f.Crash(seed))] = true
	}
	if len(seen) != 3 || !seen["map[a:old]"] || !seen["map[a:old b:new]"] || !seen["map[a:new]"] {
		t.Fatalf("the outcomes are %v", seen)
	}
}

func TestACrashTearsOnlyWhatIsUnsynced(t *testing.T) {
	f := faultfs.New()
	h, err := f.Create("a")
	must(t, err)
	_, _ = h.Write(bytes.Repeat([]byte("s"), 700))
	sync(t, f, "a", ".")
	_, _ = h.Write(bytes.Repeat([]byte("u"), 3000))
	var short, holed bool
	for seed := range uint64(50) {
		data, err := afero.ReadFile(f.Crash(seed), "a")
		must(t, err)
		again, _ := afero.ReadFile(f.Crash(seed), "a")
		if bytes.Count(data, []byte("s")) != 700 || !bytes.Equal(data, again) {
			t.Fatalf("seed %d lost synced bytes, or did not repeat itself", seed)
		}
		short = short || len(data) > 700 && len(data) < 3700
		holed = holed || bytes.Contains(data, []byte("\x00u"))
	}
	if !short || !holed {
		t.Errorf("a write cut short: %v; a hole before later bytes: %v", short, holed)
	}
}

func TestAKillKeepsWritesUnsynced(t *testing.T) {
	f := faultfs.New()
	write(t, f, "a", "text")
	after := f.Kill()
	if _, err := f.Stat("a"); !errors.Is(err, faultfs.ErrDead) {
		t.Errorf("a killed file system gave %v", err)
	}
	want(t, after, "a:text")
	want(t, after.Clone().Crash(0), "")
	sync(t, after, "a", ".")
	want(t, after.Crash(0), "a:text")
}

func TestClonesAreIndependent(t *testing.T) {
	f := faultfs.New()
	h, err := f.Create("a")
	must(t, err)
	_, _ = h.WriteString("one")
	clone := f.Clone()
	_, _ = h.WriteAt([]byte("two"), 0)
	write(t, clone, "b", "")
	want(t, f, "a:two")
	want(t, clone, "a:one b:")
}

func TestAnIgnoredSyncDoesNothing(t *testing.T) {
	f := faultfs.New()
	f.IgnoreSync(func(path string) bool { return path == "a" })
	write(t, f, "a", "text")
	sync(t, f, "/a", ".")
	want(t, f.Crash(0), "a:")
}

func TestTheHookSeesAndFailsOperations(t *testing.T) {
	f := faultfs.New()
	var ops []faultfs.Op
	f.Inject(func(op faultfs.Op) error {
		if ops = append(ops, op); op.Kind == faultfs.Write {
			return syscall.EIO
		}
		return nil
	})
	if err := afero.WriteFile(f, "/a", []byte("text"), 0o600); !errors.Is(err, syscall.EIO) {
		t.Errorf("the write gave %v", err)
	}
	if got := fmt.Sprint(ops); got != "[{0 create a} {1 write a} {2 close a}]" || f.Ops() != 3 {
		t.Errorf("the hook saw %s, of %d", got, f.Ops())
	}
	want(t, f, "a:te")
}

func TestSpaceIsCountedAndBounded(t *testing.T) {
	f := faultfs.New()
	f.SetCapacity(6)
	write(t, f, "a", "1234")
	if err := afero.WriteFile(f, "b", []byte("567"), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a write past the capacity gave %v", err)
	}
	h, err := f.Open("a")
	must(t, err)
	must(t, f.Rename("b", "a"))
	if f.Size() != 2 || f.Peak() != 6 {
		t.Errorf("the size is %d and the peak %d, want 2 and 6", f.Size(), f.Peak())
	}
	if data, err := io.ReadAll(h); string(data) != "1234" {
		t.Errorf("an open file that lost its name holds %q (%v)", data, err)
	}
}
