package replay

import (
	"context"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// A role is what one of a branch's links is for. A branch with a log, keyframes
// and the attachment "map" has the links "c", "l", "k" and "@map", in four roles.
//
// All that differs between roles is described here, and grafting, thinning,
// syncing, checking, mending and recovery follow the description. A new role needs a name in
// package schema and an entry in roles.
type role struct {
	link string    // its key in the branch's Links, or the start of its keys
	what string    // names one of its objects in a Problem
	kind pack.Kind // of those objects

	// graft cuts the link at a frame and carries it on. If it is nil, a fork or a
	// seal leaves the link as it is, or to another role.
	graft func(g graft, ctx context.Context, b *branch, r *role) error
	// sync, if set, does what the graft leaves undone when a branch goes to another store.
	sync func(p *pairing, ctx context.Context, from *History, to *branch, r *role) error
	// check, if set, returns what is damaged behind one link.
	check func(f *inspection, ctx context.Context, h *History, r *role, link string) ([]Problem, error)
	// mend, if set, replaces what is damaged behind one link from another store.
	mend func(m *mender, ctx context.Context, h *History, r *role, link string) error
	// trim, if set, takes out of a damaged branch the links to what is lost.
	trim func(v *salvage, ctx context.Context, h *History, m *trimmed, r *role) error

	// The rest is for a role whose link is a table.

	// leafBits makes a leaf of the table span 1<<leafBits frames. It is part of the format.
	leafBits int
	// thinned lets tiers remove its objects, and a thin sync leave them out.
	thinned bool
	// spare is its objects' [pack.Hint.Spare].
	spare bool
	// counted says that the branch's Keyframes counts its objects, and that a
	// sync measures its progress by them.
	counted bool
	// replaceable says that an object may come after its frame has been sealed,
	// and then takes the place of the one that was there.
	replaceable bool
	// losesFrames reports whether damage to it leaves frames out of reach.
	losesFrames func(*Header) bool
	// checkSlot checks one object, whose successor is after the frame upTo. It
	// returns the last frame that the object is about.
	checkSlot func(f *inspection, ctx context.Context, h *History, r *role, s slot, upTo Frame) (Frame, error)
	// inJournal lists its objects in a segment. The log lacks this and copy, since
	// a segment holds it as rows.
	inJournal func(g *segment) []journal.Item[Frame]
	// copy makes sure that a graft's transaction has all of one of its source's items,
	// and returns its ID. The transaction has all of like, the item before, unless that is zero.
	copy func(g graft, ctx context.Context, r *role, k frameItem, like objects.ID) (objects.ID, error)
}

var (
	chunkRole, lastChunkRole, saveRole, keyframeRole, pastNotesRole, attachmentRole *role
	valuesRole, valueBulkRole                                                       *role
	// roles are in the order in which their objects are written.
	roles []*role
	// thinnedRoles are in the order in which they are thinned.
	thinnedRoles []*role
)

// The roles are made here because their functions refer back to them.
func init() {
	chunkRole = &role{
		link: schema.LinkChunks, what: "the log", kind: schema.KindChunk, leafBits: 15,
		graft:       graft.log,
		mend:        (*mender).mendLog,
		trim:        (*salvage).trimLog,
		check:       (*inspection).checkTable,
		checkSlot:   (*inspection).checkChunkSlot,
		losesFrames: func(*Header) bool { return true },
	}
	// The last chunk's ID covers the whole log. It is grafted and checked with the log.
	lastChunkRole = &role{
		link: schema.LinkLastChunk, what: "the log's end", kind: schema.KindChunk,
		sync: (*pairing).requireSameLog,
	}
	saveRole = &role{
		link: schema.LinkSaves, what: "a bot's save", kind: schema.KindBlob, leafBits: 15,
		thinned: true, replaceable: true,
		mend:        (*mender).mendItems,
		graft:       graft.items,
		trim:        (*salvage).trimItems,
		check:       (*inspection).checkTable,
		checkSlot:   (*inspection).checkItemSlot,
		losesFrames: func(*Header) bool { return false },
		inJournal:   func(g *segment) []journal.Item[Frame] { return g.Saves },
		copy:        graft.copySave,
	}
	keyframeRole = &role{
		link: schema.LinkKeyframes, what: "a keyframe", kind: schema.KindState, leafBits: 11,
		thinned: true, spare: true, counted: true,
		mend:        (*mender).mendItems,
		graft:       graft.items,
		trim:        (*salvage).trimItems,
		check:       (*inspection).checkTable,
		checkSlot:   (*inspection).checkItemSlot,
		losesFrames: func(h *Header) bool { return !h.rebuildable() },
		inJournal:   func(g *segment) []journal.Item[Frame] { return g.Keyframes },
		copy:        graft.copyKeyframe,
	}
	// A sync takes this table from the longer copy: see [pairing.mergeDescription].
	pastNotesRole = &role{
		link: schema.LinkPastNotes, what: "earlier metadata", kind: schema.KindBlob, leafBits: 15,
		mend:        (*mender).mendItems,
		graft:       graft.pastNotes,
		trim:        (*salvage).trimItems,
		check:       (*inspection).checkTable,
		checkSlot:   (*inspection).checkItemSlot,
		losesFrames: func(*Header) bool { return false },
		inJournal:   func(*segment) []journal.Item[Frame] { return nil },
		copy:        graft.copySave,
	}
	// Values are items like past notes, but the first of their two roles grafts and trims both.
	values, bulk := *pastNotesRole, *pastNotesRole
	values.link, values.what, values.leafBits = schema.LinkValues, "values", 13
	values.graft, values.trim = graft.values, (*salvage).trimValues
	bulk.link, bulk.what, bulk.leafBits = schema.LinkValueBulk, "values", 13
	bulk.graft, bulk.trim = nil, nil
	valuesRole, valueBulkRole = &values, &bulk
	attachmentRole = &role{
		link: schema.LinkAttachment, what: "the attachment", kind: schema.KindBlob,
		check: (*inspection).checkAttachment,
		mend:  (*mender).mendAttachment,
		trim:  (*salvage).trimAttachments,
	}
	roles = []*role{chunkRole, lastChunkRole, saveRole, keyframeRole, pastNotesRole, valuesRole, valueBulkRole, attachmentRole}
	for _, r := range slices.Backward(roles) {
		if r.thinned {
			thinnedRoles = append(thinnedRoles, r)
		}
	}
}

// roleOf returns the role of a key in a branch's Links. One that a later version
// added passes for an attachment, of which only the presence is checked.
func roleOf(link string) *role {
	for _, r := range roles {
		if r.link == link {
			return r
		}
	}
	return attachmentRole
}

// table returns the branch's table in a role.
func (s *Store) table(g refs.Getter, b *branch, r *role) table {
	return table{Root: b.Links[r.link], Cache: s.pages, Get: g}
}

// setTable gives the branch another table in a role.
func (s *Store) setTable(ctx context.Context, tx *objects.Tx, b *branch, r *role, root objects.ID) (err error) {
	b.Link(r.link, root)
	if r.counted {
		b.Keyframes, err = s.table(tx, b, r).Count(ctx)
	}
	return err
}

// putTable writes a new table in the role, and returns its root.
func (r *role) putTable(ctx context.Context, tx *objects.Tx, objectAt map[Frame]objects.ID) (objects.ID, error) {
	var slots []slot
	for _, frame := range slices.Sorted(maps.Keys(objectAt)) {
		slots = append(slots, frametable.At(frame, objectAt[frame]))
	}
	return table{}.Splice(ctx, tx, r.leafBits, 0, slots)
}
