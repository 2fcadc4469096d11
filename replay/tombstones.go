package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A store keeps a tombstone for each branch that the user has removed, for syncs that
// prune. They are in numbered blobs, so a removal rewrites only the last, and nothing
// that lists or records reads any. To lose one only leaves a copy unpruned.
type tombstone = schema.Tombstone[Frame]

const (
	tombstonesPerBlob = 256
	// A store keeps up to maxTombstoneBlobs full blobs, and one for each capPerTombstoneBlob of its cap.
	minTombstoneBlobs, maxTombstoneBlobs = 4, 1024
	capPerTombstoneBlob                  = 256 << 10
)

// tombstonesOf returns the tombstones for branches of a recording, with the frames in their journals.
func (s *Store) tombstonesOf(ctx context.Context, g refs.Getter, r *recording, whole bool, branches ...*branch) ([]tombstone, error) {
	j, err := s.listJournals(ctx)
	if err != nil {
		return nil, err
	}
	list := make([]tombstone, len(branches))
	for i, b := range branches {
		list[i] = schema.TombstoneOf(r.Identity, &b.Branch, whole)
		if len(j.Of(b.Identity)) == 0 {
			continue
		}
		h := s.historyOf(g, r, &header{}, b)
		if _, err := h.layJournals(ctx, j, nil); err == nil { // else a copy with those frames is only spared
			b = h.noted()
			b.End = h.end
			list[i].Takes = append(list[i].Takes, b.Takes()...)
		}
	}
	return list, nil
}

func readTombstoneBlob(ctx context.Context, g refs.Getter, id objects.ID) ([]tombstone, error) {
	list, err := schema.Read(ctx, g, id, schema.KindBlob, schema.DecodeTombstones[Frame])
	if err != nil {
		return nil, fmt.Errorf("read the list of removed branches: %w", err)
	}
	return list, nil
}

// addTombstones adds to c the new tombstones, and the end of the oldest if there are too many.
func (s *Store) addTombstones(ctx context.Context, tx *objects.Tx, root objects.ID, c *change, more []tombstone) error {
	if len(more) == 0 {
		return nil
	}
	last, err := refs.Last(ctx, tx, root, schema.TombstoneRefs)
	if err != nil {
		return unlessDamage(err)
	}
	n, old := schema.ParseTombstonesRef(last.Name)+1, objects.ID{}
	if !last.ID.IsZero() {
		list, err := readTombstoneBlob(ctx, tx, last.ID)
		if unlessDamage(err) != nil {
			return err
		}
		if err == nil && len(list) < tombstonesPerBlob && last.Name == schema.TombstonesRef(n-1) {
			n, old, more = n-1, last.ID, append(list, more...)
		}
	}
	kept := int64(maxTombstoneBlobs)
	if s.Cap() > 0 {
		kept = min(kept, max(minTombstoneBlobs, s.Cap()/capPerTombstoneBlob))
	}
	blobs := slices.Collect(slices.Chunk(more, tombstonesPerBlob))
	oldest := n + int64(len(blobs)) - 1 - kept
	for _, list := range blobs {
		if n >= oldest {
			id, err := tx.Put(ctx, schema.EncodeTombstones(list), pack.Hint{})
			if err != nil {
				return err
			}
			c.set(schema.TombstonesRef(n), old, id)
		}
		n, old = n+1, objects.ID{}
	}
	for ref, err := range refs.List(ctx, tx, root, schema.TombstoneRefs) {
		if err != nil || schema.ParseTombstonesRef(ref.Name) >= oldest {
			return unlessDamage(err)
		}
		c.set(ref.Name, ref.ID, objects.ID{})
	}
	return nil
}

// eachTombstoneBlob visits the blobs of tombstones, the oldest first. For one that is
// damaged it gives the damage, and for a lost page of their names a zero ref too.
func eachTombstoneBlob(ctx context.Context, g refs.Getter, root objects.ID, visit func(ref refs.Ref, list []tombstone, damage error) error) error {
	for ref, err := range refs.ListPastDamage(ctx, g, root, schema.TombstoneRefs) {
		var list []tombstone
		if err == nil {
			list, err = readTombstoneBlob(ctx, g, ref.ID)
		}
		if unlessDamage(err) == nil {
			err = visit(ref, list, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// forgetTombstones adds to c the end of the tombstones of recordings that are being evicted.
// A branch may have come back since its tombstone, which would then pass its eviction off as a removal.
func forgetTombstones(ctx context.Context, tx *objects.Tx, root objects.ID, c *change, evicted map[schema.Identity]bool) error {
	if len(evicted) == 0 {
		return nil
	}
	// An eviction has only the reserve to write in, so any more blobs go whole.
	rewrites := 16
	return eachTombstoneBlob(ctx, tx, root, func(ref refs.Ref, list []tombstone, _ error) (err error) {
		had := len(list)
		list = slices.DeleteFunc(list, func(t tombstone) bool { return evicted[t.Recording] })
		if ref.ID.IsZero() || had > 0 && len(list) == had {
			return nil
		}
		var id objects.ID
		if len(list) > 0 && rewrites > 0 {
			rewrites--
			id, err = tx.Put(ctx, schema.EncodeTombstones(list), pack.Hint{})
		}
		c.set(ref.Name, ref.ID, id)
		return err
	})
}

// dropLostTombstones removes the blobs of tombstones that cannot be read, since a link
// that cannot be followed stops all collection.
func (s *Store) dropLostTombstones(ctx context.Context) error {
	var lost []error
	err := s.updateToFree(ctx, func(tx *objects.Tx, root objects.ID, c *change) error {
		lost = nil
		return eachTombstoneBlob(ctx, tx, root, func(ref refs.Ref, _ []tombstone, damage error) error {
			if damage != nil && !ref.ID.IsZero() {
				lost = append(lost, damage)
				c.set(ref.Name, ref.ID, objects.ID{})
			}
			return nil
		})
	})
	if err == nil && len(lost) > 0 {
		s.warnOfLostTombstones(lost[0])
	}
	return err
}

func (s *Store) warnOfLostTombstones(cause error) {
	s.warn("some past removals are forgotten, so a sync that prunes leaves their copies: %v", cause)
}

// dropLostRecords clears away what is damaged of the store's records of evictions and removals.
func (s *Store) dropLostRecords(ctx context.Context) error {
	err := s.dropLostEvictions(ctx)
	if unlessDamage(err) != nil {
		return err
	}
	return errors.Join(err, s.dropLostTombstones(ctx))
}
