package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// KeepRemovals sets how many of a recording's latest removals are never forgotten.
func (s *Store) KeepRemovals(n int) { s.removalsKept = n }

// CountRemovals returns how many removals the store remembers.
func (s *Store) CountRemovals(ctx context.Context) (count int, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) error {
		for _, err := range refs.List(ctx, s.objects, root, schema.RemovalRefs) {
			if err != nil {
				return err
			}
			count++
		}
		return nil
	})
	return count, err
}

// ForkMany makes, in one commit, the forks that n calls of Fork without a name would.
func (s *Store) ForkMany(ctx context.Context, from Name, at Frame, n int) error {
	return s.update(ctx, objects.TxOptions{}, func(tx *objects.Tx, root objects.ID, c *change) error {
		h, err := s.historyAt(ctx, tx, root, nil, from, nil)
		for i := 1; i <= n && err == nil; i++ {
			var one change
			err = s.fork(ctx, tx, &one, h, at, Name{from.Recording, fmt.Sprintf("%s-at-%d-%d", from.Branch, at, i)})
			c.updates = append(c.updates, slices.DeleteFunc(one.updates, func(u refs.Update) bool { return u.Old == u.New })...)
		}
		return err
	})
}
