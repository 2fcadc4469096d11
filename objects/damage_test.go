package objects_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// Each try meets a newer manifest, as a slow one does beside recorders.
func TestALostObjectIsReportedWhileOthersKeepWriting(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	s, other := open(t, objects.FS(fsys)), open(t, objects.FS(fsys))
	check(t, write(ctx, s, 1))
	tries := 0
	get := func() error {
		if tries++; tries > 10 {
			return errors.New("it does not give up")
		}
		check(t, other.SetCap(ctx, 8<<20))
		_, err := s.Get(ctx, leaf(2).ID())
		return err
	}
	if err := s.Read(ctx, func(objects.ID) error { return get() }); !errors.Is(err, objects.ErrMissing) {
		t.Errorf("a read got %v", err)
	}
	tries = 0
	if err := s.Update(ctx, objects.TxOptions{}, func(*objects.Tx) error { return get() }); !errors.Is(err, objects.ErrMissing) {
		t.Errorf("a write got %v", err)
	}

	check(t, s.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		return tx.Commit(ctx, func(objects.ID) (objects.ID, error) { return leaf(2).ID(), nil })
	}))
	swapping := false
	fsys.Inject(func(op faultfs.Op) error {
		if !swapping && op.Kind == faultfs.Open && strings.HasSuffix(op.Path, "manifest") {
			swapping = true
			defer func() { swapping = false }()
			return other.SetCap(ctx, 8<<20)
		}
		return nil
	})
	if err := s.Collect(ctx, objects.CollectOptions{}); !errors.Is(err, objects.ErrMissing) {
		t.Errorf("a collection got %v", err)
	}
}

func TestALostObjectIsKnownWhateverTheErrorSaysAroundIt(t *testing.T) {
	ctx, at := t.Context(), objects.FS(faultfs.New())
	s, other := open(t, at), open(t, at)
	tries := 0
	err := s.Read(ctx, func(objects.ID) error {
		tries++
		if tries > 10 {
			return errors.New("it does not give up")
		}
		check(t, other.SetCap(ctx, 8<<20))
		_, err := s.Get(ctx, leaf(2).ID())
		return fmt.Errorf("try %d: %w", tries, err)
	})
	if !errors.Is(err, objects.ErrMissing) {
		t.Errorf("got %v", err)
	}
}

func TestATwinThatIsAddedLaterSurvivesAPowerCut(t *testing.T) {
	ctx, fsys := t.Context(), faultfs.New()
	check(t, write(ctx, open(t, objects.FS(fsys)), 1))
	s, err := objects.Open(ctx, objects.FS(fsys), objects.Options{Vital: []pack.Kind{leaf(1).Kind}})
	check(t, err)
	defer s.Close()
	check(t, s.Merge(ctx, objects.FullMerge))

	after := fsys.Crash(0)
	damage, err := open(t, objects.FS(after)).Check(ctx, nil)
	check(t, err)
	twins, err := afero.Glob(after, "packs/*.twin")
	check(t, err)
	if len(damage) > 0 || len(twins) != 1 {
		t.Errorf("the twins are %q, and the damage is %v", twins, damage)
	}
}
