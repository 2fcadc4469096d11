package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	defaultBatchBytes = 32 << 20
	minBatchBytes     = 16 << 10
	// gatherFor is how long closed branches wait for others to be committed with.
	gatherFor = 300 * time.Millisecond
	// batchStaleAfter stops new work while frames this old are not durable, so that
	// even a stalled disk costs no more than the last second.
	batchStaleAfter = 800 * time.Millisecond
)

var errBatchClosed = errors.New("the batch is closed")

// BatchOptions say how much a Batch may hold back.
type BatchOptions struct {
	// Memory bounds the bytes of entries and keyframes that wait for a commit, beyond
	// a few for each open Recorder. It is 32 MiB if zero, and at most a sixteenth of the cap.
	Memory int64
}

// A Batch makes branches and recordings by the thousand, for searches and for fleets
// of short episodes. It keeps what its Recorders take in memory, and commits all of
// it together a few times a second. It is safe for concurrent use.
//
// A branch is durable within a second of its Recorder's Close, and until then only this
// Batch knows of it. A crash loses at most the last second. A branch that is recorded in
// less than about half a second is then there whole or not at all; a longer one is
// committed as it grows, and is live like any other.
//
// After an error in a commit nothing more is recorded, and every call returns that error.
type Batch struct {
	store  *Store
	memory int64
	get    *objectCache

	wake chan struct{} // tells the committer that there is work, or that it is wanted sooner
	done chan struct{} // closed when the goroutines have ended
	// stopTidying cuts short the merging and collecting that run beside the Batch.
	stopTidying context.CancelFunc

	warnInexact sync.Once

	mu sync.Mutex
	// pending are the branches that are open or have parts that are not durable yet.
	pending map[Name]*pendingBranch
	open    map[*pendingBranch]bool
	writing map[string]int // how many of the pending branches each recording has
	waiting []*part        // for the next commit, in order
	oldest  time.Time      // of the parts in the commit that is under way
	bytes   int64          // of all the parts that are not durable
	// Parts are counted as they are handed in, and a flush waits for a count.
	handed, durable, wanted int64
	progress                chan struct{} // closed and replaced after each commit
	idle                    bool          // the committer waits for a signal, and for no timer
	closed                  bool
	err                     error
}

// Batch starts a Batch, which must be closed. The store must be a folder on this machine.
func (s *Store) Batch(ctx context.Context, o BatchOptions) (*Batch, error) {
	if o.Memory < 0 {
		return nil, fmt.Errorf("a batch cannot have %d bytes of memory", o.Memory)
	}
	if err := s.requireLocal(); err != nil {
		return nil, err
	}
	if err := s.sealAbandonedJournals(ctx); err != nil {
		return nil, err
	}
	b := &Batch{
		store: s, memory: cmp.Or(o.Memory, defaultBatchBytes), get: newObjectCache(s.objects),
		wake: make(chan struct{}, 1), done: make(chan struct{}), progress: make(chan struct{}),
		pending: map[Name]*pendingBranch{}, open: map[*pendingBranch]bool{}, writing: map[string]int{},
	}
	if limit := s.Cap(); limit != NoCap {
		b.memory = min(b.memory, max(limit/16, minBatchBytes)) // since what waits cannot be evicted
	}
	tidying, stop := context.WithCancel(context.Background())
	b.stopTidying = stop
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		stop()
		return nil, errors.New("the store is closed")
	}
	s.batches = append(s.batches, b)
	go b.run(tidying)
	return b, nil
}

// Flush returns once every branch that was closed before the call is durable.
func (b *Batch) Flush(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	wanted := b.handed
	b.wanted = wanted
	b.signal()
	return b.await(ctx, func() bool { return b.durable >= wanted })
}

// Close makes all that was recorded durable, and stops any Recorder that is still
// open. It then merges small packs and holds the cap; ending the context skips only
// that. Closing again does nothing, and gives the same result.
func (b *Batch) Close(ctx context.Context) error {
	b.mu.Lock()
	b.closed = true
	for pb := range b.open {
		b.handIn(pb, true)
	}
	b.signal()
	b.mu.Unlock()

	defer context.AfterFunc(ctx, b.stopTidying)()
	<-b.done
	b.stopTidying()
	s := b.store
	s.mu.Lock()
	s.batches = slices.DeleteFunc(s.batches, func(open *Batch) bool { return open == b })
	s.mu.Unlock()
	return b.failure()
}

func (b *Batch) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *Batch) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// await waits, with b.mu held, until a commit has made ready true or has failed.
func (b *Batch) await(ctx context.Context, ready func() bool) error {
	for b.err == nil && !ready() {
		progress := b.progress
		b.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		b.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return b.err
}

// keepsUp reports whether the commits are near enough behind for more to be recorded.
func (b *Batch) keepsUp() bool {
	oldest := b.oldest
	if oldest.IsZero() && len(b.waiting) > 0 {
		oldest = b.waiting[0].handed
	}
	return b.bytes < b.memory && (oldest.IsZero() || time.Since(oldest) < batchStaleAfter)
}

func (s *Store) openBatches() []*Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.batches)
}

// closeBatches is for a store that is closing.
func (s *Store) closeBatches() error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	var failures []error
	for _, b := range s.openBatches() {
		failures = append(failures, b.Close(ended))
	}
	return errors.Join(failures...)
}

// settleBatches commits all that open Batches hold of a recording, so that its
// branches can be removed or renamed without cutting a fork off from its parent.
func (s *Store) settleBatches(ctx context.Context, recording string) error {
	for _, b := range s.openBatches() {
		b.mu.Lock()
		holds := b.writing[recording] > 0 && b.err == nil
		for _, pb := range slices.Collect(maps.Keys(b.open)) {
			if pb.name.Recording == recording && !pb.stored {
				b.handIn(pb, false)
			}
		}
		b.mu.Unlock()
		if holds {
			if err := b.Flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// inBatch reports whether an open Batch has something of a recording yet to commit.
func (s *Store) inBatch(recording string) bool {
	return slices.ContainsFunc(s.openBatches(), func(b *Batch) bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.writing[recording] > 0
	})
}
