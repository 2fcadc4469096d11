package replay

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
)

// States are save states to import as one recording.
type States struct {
	Recording string
	// Frames gives each state's frame, in rising order.
	Frames []Frame
	// Load appends the state at Frames[i] to dst. It is called from another
	// goroutine, one call at a time, and may be asked for a state again.
	Load func(dst []byte, i int) ([]byte, error)
	// Attachments, if set, is called once the states have been loaded.
	Attachments func() map[string][]byte
	// Machine says what the states are for, if that is known.
	Machine emu.Info
	ROMPath string
	Meta    map[string]string

	// Extends, if set, is a branch of Recording that an earlier import made, read from
	// the same Store. The states are added after its end, and may be none. Meta and
	// Attachments replace only those of the same names.
	Extends *History
}

// Import makes, of each set of states, a recording that has keyframes and no
// log. They start out pinned, since nothing can rebuild them. All are durable on
// return, and after an error the store is as it was. The error is ErrConflict if a
// branch to extend has changed since it was read.
func (s *Store) Import(ctx context.Context, sets ...States) error {
	names := map[string]bool{}
	for _, set := range sets {
		if err := set.check(); err != nil {
			return err
		}
		if set.Extends != nil && set.Extends.store != s {
			return fmt.Errorf("%s was read from another Store", set.Extends.Name())
		}
		if names[set.Recording] {
			return fmt.Errorf("recording %q %w in this import", set.Recording, ErrExists)
		}
		names[set.Recording] = true
	}
	err := s.capPolicy.addAtOnce(ctx, func(s *Store, tx *objects.Tx, root objects.ID, c *change) (err error) {
		extended := make([]*branch, len(sets))
		for i, set := range sets {
			extended[i], err = set.extended(ctx, s, tx, root)
			if err == nil && extended[i] == nil {
				err = requireFree(ctx, tx, root, schema.RecordingRef(set.Recording), fmt.Sprintf("recording %q", set.Recording))
			}
			if err != nil {
				return err
			}
		}
		return s.importAll(ctx, tx, c, sets, extended)
	})
	if err == nil {
		s.capPolicy.tidy(ctx, "", objects.FullMerge)
	}
	return err
}

func (set *States) check() error {
	if len(set.Frames) == 0 && set.Extends == nil || len(set.Frames) > 0 && set.Load == nil {
		return errors.New("there are no states to import")
	}
	for i, frame := range set.Frames {
		if frame < 0 || frame > schema.LastFrame || i > 0 && frame <= set.Frames[i-1] {
			return fmt.Errorf("the frames of %s must rise from 0 to at most %d, and %d does not", set.Recording, int64(schema.LastFrame), frame)
		}
	}
	if set.Extends != nil {
		return set.checkExtension()
	}
	return schema.CheckName("recording", set.Recording)
}

// A loadedState is a state on its way into the store.
type loadedState struct {
	split       *statetree.State // once hashed
	body        []byte
	attachments map[string][]byte // with a set's last state
}

// importAll reads, hashes and compresses, each on a goroutine of its own.
// Extended has, for each set, the branch that it extends or nil.
func (s *Store) importAll(ctx context.Context, tx *objects.Tx, c *change, sets []States, extended []*branch) error {
	// This many states are in flight, so no send blocks. Each is kept until the next has
	// been stored, to compare that with.
	const ahead, aheadIfLarge = 7, 3
	read, hashed, free := make(chan loadedState, ahead), make(chan loadedState, ahead), make(chan []byte, ahead)
	for range ahead {
		free <- nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(read)
		buffers := ahead
		for _, set := range sets {
			for i := range set.Frames {
				buf, err := receive(ctx, free)
				if err != nil {
					return err
				}
				state, err := set.load(buf, i)
				if err != nil {
					return err
				}
				read <- state
				for ; buffers > aheadIfLarge && statetree.IsLarge(state.body); buffers-- {
					if _, err := receive(ctx, free); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
	group.Go(func() error {
		var before *statetree.State
		for state := range read {
			state.split = statetree.Split(state.body, before)
			before = state.split
			hashed <- state
		}
		return nil
	})
	group.Go(func() (err error) {
		var before *statetree.State
		for n, set := range sets {
			var slots []slot
			var state loadedState
			var like objects.ID
			for i, frame := range set.Frames {
				state, err = receive(ctx, hashed)
				if err != nil {
					return err
				}
				// Sets often share their first state, which is then worth keeping twice.
				if err := s.stateWriter(tx, i > 0 || len(sets) == 1 || extended[n] != nil).Put(ctx, state.split, like); err != nil {
					return err
				}
				slots = append(slots, frametable.At(frame, state.split.ID))
				if before != nil {
					free <- before.Bytes
				}
				before, like = state.split, state.split.ID
			}
			if err := s.putImported(ctx, tx, c, &set, extended[n], slots, state.attachments); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (set *States) load(buf []byte, i int) (state loadedState, err error) {
	state.body, err = set.Load(buf[:0], i)
	if err != nil {
		return state, err
	}
	if err := checkSnapshotSize(state.body, set.Frames[i]); err != nil {
		return state, err
	}
	if i == len(set.Frames)-1 && set.Attachments != nil {
		state.attachments = set.Attachments()
	}
	return state, nil
}

// putImported gives the keyframes to b, or if that is nil to a new recording.
func (s *Store) putImported(ctx context.Context, tx *objects.Tx, c *change, set *States, b *branch, slots []slot, attachments map[string][]byte) (err error) {
	switch {
	case b != nil:
		err = s.appendKeyframes(ctx, tx, b, slots)
	case len(slots) == 0: // in a trial
		return nil
	default:
		b, err = s.createImported(ctx, tx, c, set, slots)
	}
	if err != nil {
		return err
	}
	b.setMeta(set.Meta, 0)
	if err := b.Attach(ctx, tx, attachments); err != nil {
		return err
	}
	return b.put(ctx, tx, c)
}

// createImported stores a recording, and returns its branch for the caller to store.
func (s *Store) createImported(ctx context.Context, tx *objects.Tx, c *change, set *States, slots []slot) (_ *branch, err error) {
	head := header{Header{Machine: set.Machine, NoLog: true}, slots[0].ID}
	r := s.newRecording(set.Recording)
	r.Pinned, r.ROMPath = true, set.ROMPath
	r.HeaderID, err = tx.Put(ctx, head.encode(), pack.Hint{})
	if err != nil {
		return nil, err
	}
	if err := r.put(ctx, tx, c); err != nil {
		return nil, err
	}
	return s.branchOfKeyframes(ctx, tx, Name{set.Recording, Root}, slots...)
}
