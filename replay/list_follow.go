package replay

import (
	"context"
	"slices"

	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// A lister is a [replaybridge.Lister].
type lister struct {
	store     *Store
	recording string

	root objects.ID // that all the rest was read from
	tree *tree
	// stored describes the branches without their journals, and index finds one by its identity.
	stored *Listing
	index  map[string]int
}

func (s storeBridge) Lister(recording string) replaybridge.Lister[Listing] {
	return &lister{store: s.Store, recording: recording}
}

func (l *lister) List(ctx context.Context) (listing *Listing, err error) {
	if err := schema.CheckName("recording", l.recording); err != nil {
		return nil, err
	}
	s := l.store
	err = s.readWithJournals(ctx, func(root objects.ID, j journals) error {
		if l.stored == nil || root != l.root {
			if err := l.read(ctx, root); err != nil {
				return err
			}
		}
		listing = l.stored
		for identity := range j {
			i, ours := l.index[identity]
			if !ours {
				continue
			}
			if listing == l.stored {
				listing = &Listing{l.stored.RecordingInfo, slices.Clone(l.stored.Branches)}
			}
			h := s.historyOf(s.objects, l.tree.recording, l.tree.header, l.tree.branches[i])
			info, err := h.describe(ctx, j, listing.Branches[i].Parent)
			if err != nil {
				return err
			}
			listing.Branches[i] = info
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return listing, nil
}

func (l *lister) read(ctx context.Context, root objects.ID) error {
	s := l.store
	ctx, ahead := s.forecast(ctx, nil)
	defer ahead.Stop()
	ahead.expectSurvey(root, surveyPrefixes(l.recording)...)
	v, err := s.survey(ctx, s.objects, root, l.recording)
	if err != nil {
		return err
	}
	if len(v.damage) > 0 {
		return v.damage[0]
	}
	stored, err := s.listingOf(ctx, v.trees[0], nil)
	if err != nil {
		return err
	}
	l.root, l.tree, l.stored, l.index = root, v.trees[0], &stored, make(map[string]int, len(stored.Branches))
	for i, b := range stored.Branches {
		l.index[b.Identity] = i
	}
	return nil
}
