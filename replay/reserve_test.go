package replay_test

import (
	"fmt"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// onSmallDisk returns a store with the recordings "spare" and "game", and a whole reserve.
func onSmallDisk(t *testing.T) (*fixture, *faultfs.FS) {
	fsys := faultfs.New()
	fsys.SetCapacity(1 << 20)
	f := fixtureAt(t, objects.FS(fsys), replay.Options{})
	f.machine = heavy(2048)
	f.record("spare", 1, 600, replay.RecordOptions{})
	f.record("game", 2, 100, replay.RecordOptions{})
	return f, fsys
}

// fill leaves a disk no free space, as if another program had taken it.
func fill(fsys *faultfs.FS) {
	filler, err := afero.TempFile(fsys, ".", "filler")
	if err == nil {
		_, _ = filler.Write(make([]byte, fsys.Capacity())) // as much as fits
		_ = filler.Close()
	}
}

func (f *fixture) reserve() int64 { return must(f.Usage(f.tb.Context()))(f.tb).Reserve }

func TestASmallWriteOnAFullDiskTakesOnlyItsOwnSizeFromTheReserve(t *testing.T) {
	ctx := t.Context()
	for name, write := range map[string]func(*fixture) error{
		"pin":     func(f *fixture) error { return f.Pin(ctx, "game", true) },
		"mv":      func(f *fixture) error { return f.Move(ctx, named("game"), named("moved")) },
		"setting": func(f *fixture) error { return f.SetSetting(ctx, "key", "value") },
		"cap":     func(f *fixture) error { return f.SetCap(ctx, 2<<30) },
		"rm":      func(f *fixture) error { return f.Remove(ctx, named("game")) },
	} {
		t.Run(name, func(t *testing.T) {
			f, fsys := onSmallDisk(t)
			fill(fsys)
			whole, size := f.reserve(), f.size()
			check(t, write(f))
			if got, want := f.reserve(), whole-max(0, f.size()-size); got != want {
				t.Fatalf("%d bytes are left of a reserve of %d; want %d", got, whole, want)
			}
			fill(fsys)
			check(t, f.Remove(ctx, named("spare")))
			fill(fsys)
			must(f.Collect(ctx, replay.CollectOptions{}))(t)
			if f.reserve() != whole {
				t.Errorf("after gc the reserve is %d of %d", f.reserve(), whole)
			}
		})
	}
}

func TestWritesThatFreeNothingLeaveEnoughOfTheReserveForRemoval(t *testing.T) {
	ctx := t.Context()
	f, fsys := onSmallDisk(t)
	whole := f.reserve()
	var err error
	for i := 0; err == nil && i < 1000; i++ {
		fill(fsys)
		err = f.Pin(ctx, "game", i%2 == 0)
	}
	wantError(t, err, replay.ErrDiskFull, "")
	if f.reserve() < whole/2 {
		t.Fatalf("the reserve is %d of %d", f.reserve(), whole)
	}
	fill(fsys)
	check(t, f.Remove(ctx, named("spare")))
}

func TestARecorderThatFillsTheDiskLeavesTheReserveWhole(t *testing.T) {
	ctx := t.Context()
	for free := int64(0); free < 200_000; free += 20_000 {
		f, fsys := onSmallDisk(t)
		whole := f.reserve()
		check(t, afero.WriteFile(fsys, "filler", make([]byte, fsys.Capacity()-fsys.Size()-free), 0o600))
		var err error
		for n := 0; err == nil; n++ { // short recordings, so that there are packs to merge
			m := f.machine()
			var r *replay.Recorder
			r, err = f.Create(ctx, fmt.Sprint("run-", n), m, replay.RecordOptions{})
			if err == nil {
				_, _ = play(r, m, uint64(n), 200) // Close returns its error too
				err = r.Close(ctx)
			}
		}
		wantError(t, err, replay.ErrDiskFull, "")
		if f.reserve() != whole {
			t.Fatalf("with %d bytes free, the reserve went from %d to %d", free, whole, f.reserve())
		}
	}
}

func TestWithoutAReserveTheErrorSaysSo(t *testing.T) {
	ctx := t.Context()
	f, fsys := onSmallDisk(t)
	check(t, fsys.Remove("reserve"))
	check(t, afero.WriteFile(fsys, "other", make([]byte, 20_000), 0o600))
	fill(fsys)
	wantError(t, f.Remove(ctx, named("spare")), replay.ErrNoReserve, "disk is full")
	wantError(t, f.Pin(ctx, "game", true), replay.ErrNoReserve, "disk is full")
	_, err := f.Create(ctx, "new", f.machine(), replay.RecordOptions{})
	wantError(t, err, replay.ErrNoReserve, "disk is full")
	check(t, fsys.Remove("other"))
	check(t, f.Remove(ctx, named("spare")))
}
