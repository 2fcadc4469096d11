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
}

// Import makes, of each set of states, a recording that has keyframes and no
// log. They start out pinned, since nothing can rebuild them. All are durable on
// return, and after an error there are none.
func (s *Store) Import(ctx context.Context, sets ...States) error {
	names := map[string]bool{}
	for _, set := range sets {
		if err := set.check(); err != nil {
			return err
		}
		if names[set.Recording] {
			return fmt.Errorf("recording %q %w in this import", set.Recording, ErrExists)
		}
		names[set.Recording] = true
	}
	err := s.capPolicy.addAtOnce(ctx, func(s *Store, tx *objects.Tx, root objects.ID, c *change) (err error) {
		for _, set := range sets {
			if err := requireFree(ctx, tx, root, schema.RecordingRef(set.Recording), fmt.Sprintf("recording %q", set.Recording)); err != nil {
				return err
			}
		}
		return s.importAll(ctx, tx, c, sets)
	})
	if err == nil {
		s.capPolicy.tidy(ctx, "", objects.FullMerge)
	}
	return err
}

func (set *States) check() error {
	if len(set.Frames) == 0 || set.Load == nil {
		return errors.New("there are no states to import")
	}
	for i, frame := range set.Frames {
		if frame < 0 || frame > schema.LastFrame || i > 0 && frame <= set.Frames[i-1] {
			return fmt.Errorf("the frames of %s must rise from 0 to at most %d, and %d does not", set.Recording, int64(schema.LastFrame), frame)
		}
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
func (s *Store) importAll(ctx context.Context, tx *objects.Tx, c *change, sets []States) error {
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
		for _, set := range sets {
			var slots []slot
			var state loadedState
			var like objects.ID
			for i, frame := range set.Frames {
				state, err = receive(ctx, hashed)
				if err != nil {
					return err
				}
				// Sets often share their first state, which is then worth keeping twice.
				if err := s.stateWriter(tx, i > 0 || len(sets) == 1).Put(ctx, state.split, like); err != nil {
					return err
				}
				slots = append(slots, frametable.At(frame, state.split.ID))
				if before != nil {
					free <- before.Bytes
				}
				before, like = state.split, state.split.ID
			}
			if err := s.putImported(ctx, tx, c, &set, slots, state.attachments); err != nil {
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

func (s *Store) putImported(ctx context.Context, tx *objects.Tx, c *change, set *States, slots []slot, attachments map[string][]byte) (err error) {
	head := header{Header{Machine: set.Machine, NoLog: true}, slots[0].ID}
	r := s.newRecording(set.Recording)
	r.Pinned, r.ROMPath = true, set.ROMPath
	r.HeaderID, err = tx.Put(ctx, head.encode(), pack.Hint{})
	if err != nil {
		return err
	}
	if err := r.put(ctx, tx, c); err != nil {
		return err
	}
	b, err := s.branchOfKeyframes(ctx, tx, Name{set.Recording, Root}, slots...)
	if err != nil {
		return err
	}
	b.SetMeta(set.Meta)
	if err := b.Attach(ctx, tx, attachments); err != nil {
		return err
	}
	return b.put(ctx, tx, c)
}
