package replay

import (
	"context"

	"github.com/reel/reel/objects"
)

// SetMetaWithoutMachine sets metadata as resuming a branch with it does.
func (s *Store) SetMetaWithoutMachine(ctx context.Context, name Name, meta map[string]string) error {
	return s.update(ctx, objects.TxOptions{}, func(tx *objects.Tx, root objects.ID, c *change) error {
		h, err := s.historyAt(ctx, tx, root, nil, name, nil)
		if err != nil {
			return err
		}
		return s.applyOptions(ctx, tx, c, *h.recording, h.branch, &RecordOptions{Meta: meta})
	})
}
