package objects_test

import (
	"context"
	"errors"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
)

// stalling is a distant backend whose reads never answer.
type stalling struct {
	backend.Backend
	stalled chan struct{}
}

type stalledFile struct {
	ctx     context.Context
	stalled chan struct{}
}

func (b stalling) Open(ctx context.Context, _ string) (backend.File, error) {
	return stalledFile{ctx, b.stalled}, nil
}

func (f stalledFile) ReadAt([]byte, int64) (int, error) {
	if f.ctx.Err() == nil {
		f.stalled <- struct{}{}
	}
	<-f.ctx.Done()
	return 0, f.ctx.Err()
}

func (stalledFile) Close() error { return nil }

func TestACallerCanCancelAStalledRemoteRead(t *testing.T) {
	fsys := faultfs.New()
	check(t, write(t.Context(), open(t, objects.FS(fsys)), 1))
	_, inner := bucket(t, fsys, func() {})
	b := stalling{inner, make(chan struct{})}
	s := open(t, backend.At("far", func(context.Context, backend.Options) (backend.Backend, error) { return b, nil }))
	get := func(ctx context.Context) error { _, err := s.Get(ctx, leaf(1).ID()); return err }

	// Another caller is stalled on the same pack throughout, until the store closes.
	other := make(chan error)
	go func() { other <- get(t.Context()) }()
	<-b.stalled

	for name, read := range map[string]func(context.Context) error{
		"Get":     get,
		"Stat":    func(ctx context.Context) error { _, err := s.Stat(ctx, leaf(1).ID()); return err },
		"Check":   func(ctx context.Context) error { _, err := s.Check(ctx, nil); return err },
		"Collect": func(ctx context.Context) error { return collect(ctx, s) },
		"Has": func(ctx context.Context) error {
			return s.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error { _, err := tx.Has(leaf(1).ID(), false); return err })
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-b.stalled
			cancel()
		}()
		if err := read(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	check(t, s.Close())
	if err := <-other; err == nil {
		t.Error("a read outlived its store")
	}
}
