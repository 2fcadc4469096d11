package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/replay/internal/schema"
)

// A Listing holds the segments in a store by their BranchID, in the order of writing.
type Listing[F ~int64] map[string][]*Segment[F]

// ErrSealed means that a journal went away while it was being read.
var ErrSealed = errors.New("a journal was sealed")

// Following returns the segments that carry a log on from end without a gap,
// and the frame that they reach.
func Following[F ~int64](segments []*Segment[F], end F) ([]*Segment[F], F) {
	var tail []*Segment[F]
	for _, g := range segments {
		if g.base <= end && g.End() >= end {
			tail, end = append(tail, g), g.End()
		}
	}
	return tail, end
}

// BranchLease names the lease that a branch's one writer holds.
func BranchLease(branch string) string { return "branch-" + branch }

// Of returns the segments of one branch.
func (l Listing[F]) Of(branch schema.Identity) []*Segment[F] { return l[branch.String()] }

// List returns a store's segments, unread. To miss no frame that is being
// sealed, list them before reading the branch.
func List[F ~int64](ctx context.Context, store backend.Backend) (Listing[F], error) {
	return list(ctx, store, SegmentOf[F])
}

// ListAside returns the segments of the journals that were set aside, unread.
func ListAside[F ~int64](ctx context.Context, store backend.Backend) (Listing[F], error) {
	return list(ctx, store, AsideOf[F])
}

func list[F ~int64](ctx context.Context, store backend.Backend, segmentOf func(file string) *Segment[F]) (Listing[F], error) {
	files, err := store.List(ctx, backend.Journals)
	if err != nil {
		return nil, err
	}
	found := Listing[F]{}
	for _, f := range files {
		g := segmentOf(f.Name)
		if g != nil {
			found[g.BranchID] = append(found[g.BranchID], g)
		}
	}
	return found, nil
}

// Read reads listed segments, going on from the known ones where it can.
func Read[F ~int64](ctx context.Context, store backend.Live, listed, known []*Segment[F]) ([]*Segment[F], error) {
	listed = slices.Clone(listed)
	for i, g := range listed {
		j := slices.IndexFunc(known, func(k *Segment[F]) bool { return k.File == g.File })
		if j >= 0 {
			listed[i] = known[j]
		}
		err := listed[i].catchUp(ctx, store)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, ErrSealed
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", g.File, err)
		}
	}
	return listed, nil
}
