package objects_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, at objects.Location) *objects.Store {
	t.Helper()
	s, err := objects.Open(t.Context(), at, objects.Options{Create: true, Cap: 8 << 20})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func leaf(n int) pack.Object {
	body := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(body)
	return pack.Object{Kind: 2, Body: body}
}

// write makes the root a parent of those leaves.
func write(ctx context.Context, s *objects.Store, leaves ...int) error {
	return s.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		id, err := putTree(ctx, tx, leaves)
		if err != nil {
			return err
		}
		return tx.Commit(ctx, func(objects.ID) (objects.ID, error) { return id, nil })
	})
}

func putTree(ctx context.Context, tx *objects.Tx, leaves []int) (objects.ID, error) {
	parent := pack.Object{Kind: 3}
	for _, n := range leaves {
		id, err := tx.Put(ctx, leaf(n), pack.Hint{})
		if err != nil {
			return id, err
		}
		parent.Links = append(parent.Links, id)
	}
	return tx.Put(ctx, parent, pack.Hint{})
}

// requireLeaves reads the root's leaves through a Store that has cached nothing.
func requireLeaves(t *testing.T, at objects.Location, leaves ...int) {
	t.Helper()
	s := open(t, at)
	check(t, s.Read(t.Context(), func(root objects.ID) error {
		parent, err := s.Get(t.Context(), root)
		if err == nil && len(parent.Links) != len(leaves) {
			return fmt.Errorf("the root has %d leaves, not %d", len(parent.Links), len(leaves))
		}
		for i := 0; err == nil && i < len(leaves); i++ {
			if _, err = s.Get(t.Context(), parent.Links[i]); parent.Links[i] != leaf(leaves[i]).ID() {
				return fmt.Errorf("leaf %d is wrong", i)
			}
		}
		return err
	}))
}

// lockless is a backend like a bucket: no leases, and a swap that can lose a
// race. It calls before ahead of each thing that it does.
type lockless struct {
	backend.Backend
	before func()
	// loseAnswer makes the next swap go through and then run its edit again.
	loseAnswer atomic.Bool
}

func (b *lockless) Load(ctx context.Context) ([]byte, error) {
	b.before()
	return b.Backend.Load(ctx)
}

func (b *lockless) Put(ctx context.Context, name string, data []byte, limit int64) error {
	b.before()
	return b.Backend.Put(ctx, name, data, limit)
}

func (b *lockless) Open(ctx context.Context, name string) (backend.File, error) {
	b.before()
	return b.Backend.Open(ctx, name)
}

func (b *lockless) Remove(ctx context.Context, name string) error {
	b.before()
	return b.Backend.Remove(ctx, name)
}

func (b *lockless) List(ctx context.Context, prefix string) ([]backend.FileInfo, error) {
	b.before()
	return b.Backend.List(ctx, prefix)
}

func (b *lockless) Update(ctx context.Context, edit func([]byte) ([]byte, error)) error {
	for {
		old, _ := b.Load(ctx)
		next, err := edit(old)
		if err != nil || next == nil {
			return err
		}
		b.before()
		swapped := false
		err = b.Backend.Update(ctx, func(now []byte) ([]byte, error) {
			if swapped = slices.Equal(now, old); !swapped {
				return nil, nil
			}
			return next, nil
		})
		if err != nil || swapped && !b.loseAnswer.Swap(false) {
			return err
		}
	}
}

func bucket(t *testing.T, fsys *faultfs.FS, before func()) (objects.Location, *lockless) {
	inner, err := backend.Open(t.Context(), objects.FS(fsys), backend.Options{})
	check(t, err)
	b := &lockless{Backend: inner, before: before}
	return backend.At("bucket", func(context.Context, backend.Options) (backend.Backend, error) { return b, nil }), b
}

// A party is one side of a race.
type party func(context.Context, *objects.Store) error

func collect(ctx context.Context, s *objects.Store) error {
	return s.Collect(ctx, objects.CollectOptions{})
}

func writer(leaves ...int) party {
	return func(ctx context.Context, s *objects.Store) error { return write(ctx, s, leaves...) }
}

// races pairs a party that is stopped with one that runs meanwhile. Leaves 1 and
// 2 are garbage in a pack that a collection rewrites, so a writer finds them stored.
var races = []struct {
	name             string
	stopped, running party
	leaves           []int
}{
	{"a writer stops", writer(1, 2, 3, 5), collect, []int{1, 2, 3, 5}},
	{"a collector stops", collect, writer(1, 2, 3, 5), []int{1, 2, 3, 5}},
	{"a writer of the old tree stops", writer(1, 2, 3), collect, []int{1, 2, 3}},
	{"a collector stops for another", collect, func(ctx context.Context, s *objects.Store) error {
		return errors.Join(write(ctx, s, 1, 4), s.Collect(ctx, objects.CollectOptions{Repack: true}))
	}, []int{1, 4}},
}

func withGarbage(t *testing.T) *faultfs.FS {
	fsys := faultfs.New()
	s := open(t, objects.FS(fsys))
	check(t, errors.Join(write(t.Context(), s, 1, 2, 3), write(t.Context(), s, 3, 4)))
	return fsys
}

func TestEitherSideMayStopAtAnyStepWithoutLocks(t *testing.T) {
	for _, race := range races {
		t.Run(race.name, func(t *testing.T) {
			for stop, stopped := 1, true; stopped; stop++ {
				fsys, steps := withGarbage(t), atomic.Int64{}
				steps.Store(-1)
				other, _ := bucket(t, fsys, func() {})
				at, _ := bucket(t, fsys, func() {
					if steps.Add(1) == int64(stop) {
						check(t, race.running(t.Context(), open(t, other)))
					}
				})
				check(t, race.stopped(t.Context(), open(t, at)))
				if stopped = steps.Load() >= int64(stop); stopped {
					check(t, collect(t.Context(), open(t, other)))
					requireLeaves(t, other, race.leaves...)
				}
			}
		})
	}
}

func TestEitherSideMayStopAtAnyFileOperationInAFolder(t *testing.T) {
	for _, race := range races {
		t.Run(race.name, func(t *testing.T) {
			t.Parallel()
			for stop := 0; ; stop++ {
				fsys := withGarbage(t).Clone()
				at, done := objects.FS(fsys), make(chan error, 1)
				a, b := open(t, at), open(t, at)
				stop := fsys.Ops() + stop
				fsys.Inject(func(op faultfs.Op) error {
					if op.N == stop {
						finished := make(chan struct{})
						go func() {
							done <- race.running(t.Context(), b)
							close(finished)
						}()
						select {
						case <-finished:
						case <-time.After(20 * time.Millisecond): // it may be waiting for a lock
						}
					}
					return nil
				})
				if check(t, race.stopped(t.Context(), a)); fsys.Ops() <= stop {
					return
				}
				check(t, errors.Join(<-done, collect(t.Context(), a)))
				requireLeaves(t, at, race.leaves...)
			}
		})
	}
}

func TestACommitWhoseAnswerIsLostTakesEffectOnce(t *testing.T) {
	at, b := bucket(t, faultfs.New(), func() {})
	s, edits := open(t, at), 0
	check(t, s.Update(t.Context(), objects.TxOptions{}, func(tx *objects.Tx) error {
		return tx.Commit(t.Context(), func(objects.ID) (objects.ID, error) {
			edits++
			b.loseAnswer.Store(true)
			return putTree(t.Context(), tx, []int{1})
		})
	}))
	if requireLeaves(t, at, 1); edits != 1 {
		t.Errorf("the edit ran %d times", edits)
	}
}

func TestSmallPacksMergeAndGarbageGoes(t *testing.T) {
	fsys := faultfs.New()
	at := objects.FS(fsys)
	s, b := open(t, at), func() backend.Backend { _, b := bucket(t, fsys, func() {}); return b }()
	var leaves []int
	for n := range 200 {
		leaves = append(leaves, n)
		check(t, errors.Join(write(t.Context(), s, leaves...), s.Merge(t.Context(), objects.FullMerge)))
	}
	packs, err := b.List(t.Context(), backend.Packs)
	if check(t, err); len(packs) > 12 {
		t.Errorf("200 commits left %d packs", len(packs))
	}
	requireLeaves(t, at, leaves...)
	check(t, errors.Join(write(t.Context(), s, 7), collect(t.Context(), s)))
	packs, err = b.List(t.Context(), backend.Packs)
	packs = slices.DeleteFunc(packs, func(f backend.FileInfo) bool { return !strings.HasSuffix(f.Name, ".pack") })
	if err != nil || len(packs) > 2 || packs[0].Size > 1500 {
		t.Errorf("one leaf is left in %v: %v", packs, err)
	}
	requireLeaves(t, at, 7)
}

func TestACollectorThatIsAlwaysOvertakenLeavesTheWorkToOthers(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	at, _ := bucket(t, fsys, func() {})
	rival, last := open(t, at), 2
	check(t, write(ctx, rival, 0, 1, last))
	racing := false
	slowAt, _ := bucket(t, fsys, func() {
		if racing {
			check(t, collect(ctx, rival))
			last = 2 + (last+1)%200
			check(t, write(ctx, rival, 0, 1, last))
		}
	})
	slow := open(t, slowAt)
	racing = true
	var told error
	check(t, slow.Collect(ctx, objects.CollectOptions{Repack: true, Skipped: func(err error) { told = err }}))
	if told == nil || !strings.Contains(told.Error(), "left to them") {
		t.Errorf("it was told %v", told)
	}
	requireLeaves(t, at, 0, 1, last)
}
