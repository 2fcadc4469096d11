package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/reel/reel/pack"
)

// CollectOptions say how far a collection goes.
type CollectOptions struct {
	// Until, if positive, stops the collection once the store is this small.
	Until int64
	// Waste is the part of a pack, from 0 to 1, that may stay garbage because
	// freeing it is not worth copying the rest.
	Waste float64
	// Unfinished also removes what resumable transactions have delivered within
	// the last day. That costs them a resend and nothing else.
	Unfinished bool
	// DropKept lets go of the packs that a recovery kept: see [ErrPackKept].
	DropKept bool
	// Repack rewrites every pack, as small as it gets.
	Repack bool
	// Order lists objects whose descendants should lie together in that order.
	// The objects themselves come after all of those.
	Order []ID
	// Skipped is told of each pack that stays as it is because it is damaged,
	// or because there is no room to copy what is live in it. It is also told
	// if the rest of the work is left to collectors that keep overtaking this one.
	Skipped func(error)
}

// Collect removes unreachable objects, in steps that each replace a few packs.
// It runs beside readers, writers and other collectors, and deletes nothing if
// a link that it cannot follow may lead to something in use, or if the store holds
// commits that the manifest does not know: see [ErrNeedsRecovery].
func (s *Store) Collect(ctx context.Context, o CollectOptions) error {
	if err := s.removeDebris(ctx); err != nil {
		return err
	}
	tries := leisurelyTries
	if o.Until > 0 {
		tries = maxTries
	}
	done, err := s.retry(ctx, tries, func(v *view) error { return s.sweep(ctx, v, o) })
	if !done && err == nil && o.Skipped != nil {
		o.Skipped(fmt.Errorf("others keep collecting in %s, so the rest is left to them", s.at))
	}
	if !done || o.Until > 0 {
		return err
	}
	if err := s.addTwins(ctx, true); err != nil {
		return err
	}
	if err := s.forgetRemoved(ctx); !outOfRoom(err) {
		return err
	}
	return nil
}

// leisurelyTries is how often work that nobody needs room from starts again.
const leisurelyTries = 10

// retry runs work on the latest view until no other collector gets in its way.
// It is no error if they always do, since each time one of them has got further.
func (s *Store) retry(ctx context.Context, tries int, work func(*view) error) (done bool, err error) {
	for try, missed := 1, (misses{}); ; try++ {
		v, err := s.reload(ctx)
		if err != nil {
			return false, err
		}
		err = work(v)
		if missed.mayPass(err) {
			if latest, loadErr := s.reload(ctx); loadErr == nil && latest.generation != v.generation {
				err = errStale
			}
		}
		if !errors.Is(err, errStale) {
			return err == nil, err
		}
		if try == tries {
			return false, nil
		}
		if err := pause(ctx, try); err != nil {
			return false, err
		}
	}
}

// pause waits for a random time that grows with the tries.
func pause(ctx context.Context, try int) error {
	select {
	case <-time.After(rand.N(time.Duration(try)*10*time.Millisecond + 1)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) sweep(ctx context.Context, v *view, o CollectOptions) error {
	m, err := markAll(ctx, v)
	if err != nil {
		return err
	}
	steps, err := s.plan(ctx, m, o)
	if err != nil {
		return err
	}
	for len(steps) > 0 {
		if o.Until > 0 {
			if size, err := s.Size(ctx); err != nil || size <= o.Until {
				return err
			}
		}
		step := steps[0]
		steps = steps[1:]
		err := s.withReserve(ctx, 0, func() error { return s.rewrite(ctx, s.view(), m, step, o.Repack, o.Order) })
		damaged, markErr := s.noteDamage(ctx, err)
		switch {
		case markErr != nil:
			return markErr
		case err == nil:
			continue
		case damaged != "":
			if rest := slices.DeleteFunc(step, func(p packInfo) bool { return p.name == damaged }); len(rest) > 0 {
				steps = append(steps, rest)
			}
		case !outOfRoom(err):
			return err
		case len(step) > 1:
			steps = append(steps, step[:len(step)/2], step[len(step)/2:])
			continue
		}
		if o.Skipped != nil {
			o.Skipped(fmt.Errorf("a pack was left as it is: %w", err))
		}
	}
	return nil
}

// noteDamage records in the manifest the pack that made a rewrite fail, if one did.
func (s *Store) noteDamage(ctx context.Context, failure error) (name string, err error) {
	var bad *sourceError
	if !errors.As(failure, &bad) || !errors.Is(failure, pack.ErrCorrupt) {
		return "", nil
	}
	return bad.name, s.swap(ctx, func(_ *view, next *manifest) error {
		p := next.entry(bad.name)
		if p == nil {
			return errStale
		}
		p.damaged = true
		return nil
	})
}

// plan groups the packs that are worth rewriting into steps, the most
// rewarding first.
func (s *Store) plan(ctx context.Context, m *marks, o CollectOptions) ([][]packInfo, error) {
	b := s.budget()
	var empty, chosen, small []packInfo
	for _, p := range m.view.packs {
		count, _ := m.live(p.name)
		switch {
		case p.held() && !o.Unfinished, p.kept && !o.DropKept:
		case count == 0:
			empty = append(empty, p)
		case o.Repack || p.damaged && o.Until == 0 || float64(m.dead(p)) > o.Waste*float64(p.bytes()):
			chosen = append(chosen, p)
		case p.size < b.Pack()/4 && p.objects < packObjects/4 && !p.damaged:
			small = append(small, p)
		}
	}
	stepBytes := b.Pack()
	if o.Repack {
		// The more packs a step sees, the more related states it brings together.
		size, err := s.Size(ctx)
		if err != nil {
			return nil, err
		}
		stepBytes = size * 2
		if b.Cap > 0 {
			stepBytes = max(b.Pack(), (b.Packs()-size)*3/4)
		}
	} else {
		slices.SortStableFunc(chosen, func(p, q packInfo) int {
			return cmp.Compare(float64(m.dead(q))/float64(q.bytes()), float64(m.dead(p))/float64(p.bytes()))
		})
	}
	// Each pack starts with whole states, so joining small ones frees space too.
	if len(small) > 1 {
		chosen = append(chosen, small...)
	}
	var steps [][]packInfo
	if len(empty) > 0 {
		steps = append(steps, empty) // needs no room, and makes some for the rest
	}
	for len(chosen) > 0 {
		n, bytes := 1, chosen[0].bytes()-m.dead(chosen[0])
		for ; n < len(chosen); n++ {
			bytes += chosen[n].bytes() - m.dead(chosen[n])
			if bytes > stepBytes {
				break
			}
		}
		steps, chosen = append(steps, chosen[:n:n]), chosen[n:]
	}
	return steps, nil
}

func (p packInfo) held() bool { return p.heldUntil > time.Now().Unix() }
