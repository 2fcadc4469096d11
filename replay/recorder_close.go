package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
)

var (
	errRecorderClosed = errors.New("the recorder is closed")
	errStoreClosed    = errors.New("its store was closed, which kept the frames up to then")
)

// Close makes all that was recorded durable, and lets go of the branch. It then
// merges small packs and holds the cap; ending the context skips only that.
// In a [Batch] it waits for no I/O, and the branch is durable within a second.
// Closing again does nothing, and gives the same result.
func (r *Recorder) Close(ctx context.Context) error {
	if r.closed {
		return r.closeErr
	}
	r.closed = true
	if r.writer == nil {
		r.queue.Close() // its Batch does the rest
	} else {
		r.finishAndTidy(ctx)
	}
	r.closeErr = cmp.Or(r.fail(r.queue.Failure()), r.usable())
	_ = r.fail(errRecorderClosed)
	return r.closeErr
}

func (r *Recorder) finishAndTidy(ctx context.Context) {
	defer context.AfterFunc(ctx, r.stopTidying)()
	r.finish()
	if r.queue.Failure() == nil && !r.storeClosed.Load() {
		r.store.capPolicy.tidy(ctx, r.name.Recording, objects.QuickMerge)
	}
}

// finish seals all that was queued, and lets go of the branch. It may be called
// from any goroutine, and more than once.
func (r *Recorder) finish() {
	r.finishOnce.Do(func() {
		r.queue.Close()
		<-r.done
		r.stopTidying()
		r.release()
		r.store.removeRecorder(r)
	})
}

// stopWithStore finishes the Recorder for a store that is closing. Its owner may
// be using it meanwhile, and gets an error from the next call.
func (r *Recorder) stopWithStore() {
	r.storeClosed.Store(true)
	r.stopTidying()
	r.finish()
}

// addRecorder notes an open Recorder, or returns false if the store is closed.
func (s *Store) addRecorder(r *Recorder) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.recorders = append(s.recorders, r)
	}
	return !s.closed
}

func (s *Store) removeRecorder(r *Recorder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorders = slices.DeleteFunc(s.recorders, func(open *Recorder) bool { return open == r })
}

// stopRecorders finishes the open Recorders, and lets no more start.
func (s *Store) stopRecorders() error {
	s.mu.Lock()
	s.closed = true
	open := slices.Clone(s.recorders)
	s.mu.Unlock()
	var failures []error
	for _, r := range open {
		r.stopWithStore()
		if err := r.queue.Failure(); err != nil {
			failures = append(failures, fmt.Errorf("record %s: %w", r.name, err))
		}
	}
	return errors.Join(failures...)
}
