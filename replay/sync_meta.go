package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// A MetaConflict is a key of a branch's metadata that two stores had each changed
// without knowing of the other's change. The later change wins.
type MetaConflict struct {
	// Branch is the destination's name for the branch.
	Branch Name
	// Key is "@NAME" for a mark, whose value starts with its frame.
	Key string
	// Kept and Lost are the later value and the earlier. An empty one is a removal.
	Kept, Lost string
}

// settledConflicts returns the conflicts in the branches that the transfer wrote.
func (t *transfer) settledConflicts() (all []MetaConflict) {
	for _, b := range t.results {
		if b.Result == SyncUpdated {
			all = append(all, t.conflicts[b.From]...)
		}
	}
	return all
}

// leads reports whether, of two copies of a branch, the source's is the longer or else
// the later. What does not merge by key is taken from the one that leads.
func leads(from *History, d *branch) bool {
	return from.end > d.End || from.end == d.End && from.branch.Written > d.Written
}

// bringsNews reports whether a copy of a branch that has no more frames than the
// destination's has notes or attachments for it.
func bringsNews(from, to *History) bool {
	if from.branch.object == to.branch.object && len(from.tail) == 0 {
		return false
	}
	d := to.noted()
	d.End = to.end
	merged := d.Notes.Clone()
	merged.Merge(&from.noted().Notes, false)
	return !merged.SameChanges(&d.Notes) || len(newAttachments(from, d)) > 0
}

// newAttachments returns those of the source's attachments that d is to get.
func newAttachments(from *History, d *branch) map[string]objects.ID {
	had, wanted := d.Attachments(), from.branch.Attachments()
	for name, id := range had {
		if wanted[name] == id || !leads(from, d) {
			delete(wanted, name)
		}
	}
	return wanted
}

// startOver takes from a new branch the notes and attachments of the relative that it is a copy of.
func (b *branch) startOver() {
	b.Notes, b.Written = notes{}, 0
	for name := range b.Attachments() {
		b.Link(attachmentRole.link+name, objects.ID{})
	}
}

// mergeDescription gives d, which has its frames, all else that the source says of the
// branch. Before is d as it was without them.
func (p *pairing) mergeDescription(ctx context.Context, from *History, d, before *branch) error {
	for name, id := range newAttachments(from, before) {
		if err := p.copyLeaf(ctx, id, attachmentRole.kind); err != nil {
			return fmt.Errorf("copy the attachment %s of %s: %w", name, from.branch.name, err)
		}
		d.Link(attachmentRole.link+name, id)
	}
	b := from.noted()
	isNew := p.isNew(d)
	if isNew || leads(from, before) {
		d.Runs, d.KeyframeEvery, d.Unknown = b.Runs, b.KeyframeEvery, b.Unknown
	}
	d.Written = max(b.Written, before.Written+1, before.Written) // each write raises it
	longer, shorter := &before.Notes, &b.Notes
	if isNew || from.end > before.End {
		longer, shorter, d.Authors = shorter, longer, b.Authors
		if err := p.copyPastNotes(ctx, from, d); err != nil {
			return err
		}
	}
	d.Notes = longer.Clone()
	var conflicts []MetaConflict
	for _, c := range d.Notes.Merge(shorter, from.end == before.End) {
		if c.Space == schema.SpaceMarks {
			c.Name = "@" + c.Name
		}
		conflicts = append(conflicts, MetaConflict{d.name, c.Name, c.Kept, c.Lost})
	}
	if len(conflicts) > 0 {
		if p.conflicts == nil {
			p.conflicts = map[Name][]MetaConflict{}
		}
		p.conflicts[b.name] = conflicts
	}
	g := p.graftFrom(from, d.End)
	g.end = d.End
	return g.pastNotes(ctx, d, pastNotesRole)
}

// copyPastNotes gives d the source's table of past notes in place of its own.
func (p *pairing) copyPastNotes(ctx context.Context, from *History, d *branch) error {
	if d.Links[pastNotesRole.link] == from.branch.Links[pastNotesRole.link] {
		return nil
	}
	d.Link(pastNotesRole.link, objects.ID{})
	return p.graftFrom(from, 0).items(ctx, d, pastNotesRole)
}
