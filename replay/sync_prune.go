package replay

import "context"

// A pruning is what a transfer knows of the removals that it carries over.
type pruning struct {
	freed map[string]bool // the names of the recordings that it removes
}

// pruneAndCopy works out the whole transfer.
func (t *transfer) pruneAndCopy(ctx context.Context, chosen []*selection) error {
	return t.copyAll(ctx, chosen)
}
