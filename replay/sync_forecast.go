package replay

import (
	"context"
	"maps"
	"slices"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/schema"
)

// expectCounterparts foretells what is read of the destination to find each recording there,
// or a free name for it.
func (t *transfer) expectCounterparts(selections []*selection) {
	var prefixes []string
	for _, sel := range selections {
		prefixes = append(prefixes, schema.IdentityRef(sel.Identity), schema.RecordingRef(sel.name))
	}
	if len(prefixes) > 0 {
		t.dstAhead.expectDescriptions(t.root, append(prefixes, schema.RemovalRefs+"/")...)
	}
}

// A branchForecast is a branch of the source that is likely to be copied.
type branchForecast struct {
	from *selection
	*branch
	to *tree // nil if the destination lacks the recording
	// relatives are the destination's branches of its family, or else its parent there.
	relatives []*branch
	// afterParent says that its parent is copied before it, or is there already.
	afterParent bool
}

// expectCopies foretells what copying the selected recordings into their counterparts reads.
// First come the ends of the logs that both stores have, which tell where each copy starts.
func (t *transfer) expectCopies(ctx context.Context, selections []*selection, counterparts map[schema.Identity]*tree) {
	if !t.srcAhead.distant && !t.dstAhead.distant {
		return
	}
	var branches []branchForecast
	for _, sel := range selections {
		branches = append(branches, changedBranches(sel, counterparts[sel.Identity])...)
	}
	var ofSource, ofDestination []objectbridge.Want
	for _, b := range branches {
		for _, d := range b.relatives {
			end := b.mostSharedWith(d)
			ofSource, ofDestination = t.srcAhead.addEnds(ofSource, b.branch, end), t.dstAhead.addEnds(ofDestination, d, end)
		}
	}
	t.srcAhead.Add(ofSource...)
	t.dstAhead.Add(ofDestination...)
	if !t.srcAhead.distant {
		return
	}
	// What a cut transfer left is in no table yet, so only this side knows to leave it out.
	resumed := objectbridge.OfStore(t.dst.objects).HasUnfinished()
	var wants []objectbridge.Want
	for i, b := range branches {
		if b.to == nil && (i == 0 || branches[i-1].from != b.from) {
			wants = t.srcAhead.addState(wants, b.from.header.start)
		}
		wants = t.addCopy(wants, b, t.likelyCut(ctx, b), b.to == nil && b.Fork == 0 && !resumed)
	}
	t.srcAhead.Add(wants...)
}

// changedBranches returns the chosen branches that to, which may be nil, does not have as they are.
func changedBranches(from *selection, to *tree) (changed []branchForecast) {
	families, present := map[schema.Identity][]*branch{}, map[schema.Identity]*branch{}
	if to != nil {
		for _, d := range to.branches {
			families[d.Family()], present[d.Identity] = append(families[d.Family()], d), d
		}
	}
	chosen := map[schema.Identity]bool{}
	for _, b := range from.chosen() {
		chosen[b.Identity] = true
		relatives := families[b.Family()]
		if slices.ContainsFunc(relatives, func(d *branch) bool {
			return d.End == b.End && d.Links[lastChunkRole.link] == b.Links[lastChunkRole.link] && maps.Equal(d.Attachments(), b.Attachments())
		}) {
			continue
		}
		if len(relatives) == 0 && present[b.Parent] != nil {
			relatives = []*branch{present[b.Parent]}
		}
		changed = append(changed, branchForecast{from, b, to, relatives, chosen[b.Parent]})
	}
	return changed
}

// mostSharedWith returns the last frame that the branch can have in common with a relative.
func (b branchForecast) mostSharedWith(d *branch) Frame {
	if d.Family() != b.Family() {
		return min(b.Fork, d.End)
	}
	return min(b.End, d.End)
}

// addEnds appends what comparing a branch with another, and cutting it, reads near a frame.
func (f *forecast) addEnds(wants []objectbridge.Want, b *branch, end Frame) []objectbridge.Want {
	if !f.distant {
		return wants
	}
	for _, r := range roles {
		span := tableSpan{first: end, last: end + 1, items: noItems, kind: r.kind}
		if r == chunkRole {
			span.first, span.items = max(0, end-inputlog.ChunkFrames), 0
		}
		if r.leafBits > 0 {
			wants = f.addTable(wants, b.Links[r.link], span)
		}
	}
	return wants
}

// likelyCut returns the frame after which the branch will be copied.
func (t *transfer) likelyCut(ctx context.Context, b branchForecast) (cut Frame) {
	if b.afterParent && (len(b.relatives) == 0 || b.relatives[0].Family() != b.Family()) {
		cut = b.Fork
	}
	from := t.src.historyOf(t.readSrc, b.from.recording, b.from.header, b.branch)
	for _, d := range b.relatives {
		// The pairing meets any error again.
		shared, _ := from.sharedWith(ctx, t.dst.historyOf(t.readDst, b.to.recording, b.to.header, d))
		cut = max(cut, shared)
	}
	return cut
}

// addCopy appends what copying a branch after a cut reads. Whole says that the
// destination has nothing of it.
func (t *transfer) addCopy(wants []objectbridge.Want, b branchForecast, cut Frame, whole bool) []objectbridge.Want {
	for _, r := range roles {
		if r.leafBits == 0 {
			continue
		}
		span := tableSpan{first: cut, last: b.End, items: cut + 1, kind: r.kind}
		if whole {
			span.follow = tableKinds
		}
		switch {
		case r.thinned && t.options.Thin && b.from.header.rebuildable():
			span = tableSpan{first: cut, last: cut + 1, items: noItems}
		case r == chunkRole:
			span.first, span.items = inputlog.StretchStart(cut+1), 0
		case r == pastNotesRole:
			span.first, span.items = 0, 0
		case r.replaceable:
			span.items = cut
		}
		wants = t.srcAhead.addTable(wants, b.Links[r.link], span)
	}
	attachments := b.Attachments()
	for _, name := range slices.Sorted(maps.Keys(attachments)) {
		wants = t.srcAhead.add(wants, objectbridge.Want{ID: attachments[name]})
	}
	return wants
}
