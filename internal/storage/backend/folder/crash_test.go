package folder_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/folder"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/faultfs"
)

var payload = bt.Noise(2000)

// progress is what a scenario was told is durable.
type progress struct{ commits, journal int }

// scenario commits packs 1 to 3, each in place of the last, beside a journal.
func scenario(ctx context.Context, b backend.Local) (p progress) {
	journal, err := b.Create(ctx, "journals/j")
	for i := 1; i <= 3 && err == nil; i++ {
		name := fmt.Sprint("packs/", i)
		if b.Put(ctx, name, payload, 1<<20) != nil || b.Update(ctx, bt.Set(name)) != nil {
			break
		}
		p.commits = i
		if b.Remove(ctx, fmt.Sprint("packs/", i-1)) != nil || journal.Grow(ctx, 600, 1<<20) != nil {
			break
		}
		if _, err = journal.Write(payload[p.journal:][:500]); err == nil {
			if err = journal.Sync(); err == nil {
				p.journal += 500
			}
		}
	}
	return p
}

func survived(t *testing.T, fsys *faultfs.FS, p progress) error {
	b := bt.OpenLocal(t, folder.FS(fsys))
	if tail, _ := b.Tail(t.Context(), "journals/j", 0); !bytes.HasPrefix(tail, payload[:p.journal]) {
		return errors.New("synced bytes of the journal are gone")
	}
	manifest, err := b.Load(t.Context())
	if p.commits == 0 && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	name := string(manifest)
	if name != fmt.Sprint("packs/", p.commits) && name != fmt.Sprint("packs/", p.commits+1) {
		return errors.Join(fmt.Errorf("the manifest is %q after %d commits", name, p.commits), err)
	}
	if data, err := bt.Read(t.Context(), b, name, len(payload)); !bytes.Equal(data, payload) {
		return errors.Join(fmt.Errorf("%s is damaged", name), err)
	}
	return b.Update(t.Context(), bt.Set("again"))
}

// everyFault stops the scenario at each operation in turn, by a crash or an error.
func everyFault(t *testing.T, ignoreSync func(string) bool) error {
	for n := 0; ; n++ {
		for _, crash := range []bool{true, false} {
			fsys := faultfs.New()
			fsys.IgnoreSync(ignoreSync)
			fsys.Inject(func(op faultfs.Op) error {
				if op.N != n {
					return nil
				}
				if crash {
					fsys.Crash(0)
				}
				return errors.New("injected")
			})
			p := scenario(t.Context(), bt.OpenLocal(t, folder.FS(fsys)))
			for seed := range uint64(8) {
				if err := survived(t, fsys.Crash(seed), p); err != nil {
					return fmt.Errorf("operation %d, crash %v, seed %d: %w", n, crash, seed, err)
				}
			}
			if fsys.Ops() <= n {
				if p.commits != 3 {
					t.Fatalf("with no fault, the scenario got to %+v", p)
				}
				return nil
			}
		}
	}
}

func TestWhatWasAcknowledgedSurvivesEveryFault(t *testing.T) { bt.Must(t, everyFault(t, nil)) }

func TestEverySyncIsNeeded(t *testing.T) {
	for _, path := range []string{".", "manifest.new", "packs", "packs/2", "journals", "journals/j"} {
		if everyFault(t, func(p string) bool { return p == path }) == nil {
			t.Errorf("nothing was lost without the sync of %s", path)
		}
	}
}

func TestWhatAKilledWriterLeftIsDurableOnceReliedOn(t *testing.T) {
	ctx := t.Context()
	for name, rely := range map[string]func(backend.Backend) error{
		"remove":       func(b backend.Backend) error { return b.Remove(ctx, "packs/old") },
		"empty update": func(b backend.Backend) error { return b.Update(ctx, bt.Add("new")) },
	} {
		t.Run(name, func(t *testing.T) {
			fsys := faultfs.New()
			b := bt.Open(t, folder.FS(fsys))
			bt.Must(t, b.Put(ctx, "packs/old", payload, 0))
			bt.Must(t, b.Update(ctx, bt.Set("old")))
			fsys.Inject(func(op faultfs.Op) error {
				if op.Kind == faultfs.Sync && op.Path == "." {
					fsys.Kill()
				}
				return nil
			})
			bt.Is(t, b.Update(ctx, bt.Set("new")), faultfs.ErrDead)
			after := fsys.Kill()
			bt.Must(t, rely(bt.Open(t, folder.FS(after))))
			bt.WantManifest(t, bt.Open(t, folder.FS(after.Crash(0))), "new")
		})
	}
}

func TestATailIsDurableEvenIfItsWriterNeverSynced(t *testing.T) {
	fsys, ctx := faultfs.New(), t.Context()
	b := bt.OpenLocal(t, folder.FS(fsys))
	a, err := b.Create(ctx, "journals/j")
	bt.Must(t, err)
	bt.Must(t, a.Grow(ctx, 3, 0))
	_, err = a.Write([]byte("abc"))
	bt.Must(t, err)
	_, err = b.Tail(ctx, "journals/j", 0)
	bt.Must(t, err)
	if got, err := bt.Read(ctx, bt.Open(t, folder.FS(fsys.Crash(0))), "journals/j", 9); string(got) != "abc" {
		t.Fatalf("the journal holds %q (%v)", got, err)
	}
}

func TestAPausedPutHoldsItsGrantAndNoLock(t *testing.T) {
	fsys, ctx := faultfs.New(), t.Context()
	b := bt.Open(t, folder.FS(fsys))
	var fitting, tooLarge error
	fsys.Inject(func(op faultfs.Op) error {
		if op.Kind == faultfs.Write && strings.HasSuffix(op.Path, "slow") {
			tooLarge, fitting = b.Put(ctx, "packs/a", payload[:41], 100), b.Put(ctx, "packs/b", payload[:40], 100)
		}
		return nil
	})
	bt.Must(t, b.Put(ctx, "packs/slow", payload[:60], 100))
	bt.Says(t, tooLarge, "60 of 100")
	bt.Must(t, fitting)
}
