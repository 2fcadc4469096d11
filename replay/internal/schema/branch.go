package schema

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// A Branch is the object that a branch's ref points to. Its name is the ref's.
type Branch[F ~int64] struct {
	Identity Identity
	// Origin is the identity of the branch that this is another future of,
	// when a sync has kept both. It is zero otherwise.
	Origin        Identity
	Parent        Identity // zero for none
	Fork          F        // the last frame that is shared with the parent
	End           F        // the last frame
	Keyframes     int64    // how many there are
	KeyframeEvery F
	Written       int64 // Unix nanoseconds
	Notes         Notes[F]
	Authors       Authors[F]
	Runs          []Run[F]
	Totals        Totals                // of its values
	Links         map[string]objects.ID // by role, unknown roles included
	Unknown       wire.Fields           // what a later version wrote, kept as it is
}

// A Run says who played a branch after a frame, and with which seed.
type Run[F ~int64] struct {
	From    F
	Bot     string
	Seed    uint64
	Options map[string]string
}

// Clone returns a copy that can be changed without changing b.
func (b *Branch[F]) Clone() Branch[F] {
	c := *b
	c.Notes, c.Runs, c.Links = b.Notes.Clone(), slices.Clone(b.Runs), maps.Clone(b.Links)
	return c
}

// The roles of a branch's links.
const (
	LinkChunks     = "c"
	LinkKeyframes  = "k"
	LinkLastChunk  = "l"
	LinkPastNotes  = "n"
	LinkSaves      = "s"
	LinkValues     = "v"
	LinkValueBulk  = "w"
	LinkAttachment = "@" // and the attachment's name
)

const (
	branchIdentity wire.Tag = iota + 1
	branchOrigin
	branchParent
	branchFork
	branchEnd
	branchKeyframes
	branchEvery
	branchWritten
	branchUndatedMeta
	branchRun
	branchRoles
	branchNote
	branchPastNotes
	branchAuthors
	branchTotals
)

// Family is the same for all the futures of one branch: the identity of the first.
// If two stores each record on from branch A, a pull keeps the other's future as a
// new branch B whose Origin is A. Both are then of the family A.
func (b *Branch[F]) Family() Identity {
	if b.Origin != (Identity{}) {
		return b.Origin
	}
	return b.Identity
}

// Link sets the link in a role, or removes it if id is zero.
func (b *Branch[F]) Link(role string, id objects.ID) {
	if b.Links == nil {
		b.Links = map[string]objects.ID{}
	}
	b.Links[role] = id
	if id.IsZero() {
		delete(b.Links, role)
	}
}

// Attachments returns the blobs of the branch's attachments by name.
func (b *Branch[F]) Attachments() map[string]objects.ID {
	found := map[string]objects.ID{}
	for role, id := range b.Links {
		name, ok := strings.CutPrefix(role, LinkAttachment)
		if ok {
			found[name] = id
		}
	}
	return found
}

// Attach stores attachments by name, and links to them.
func (b *Branch[F]) Attach(ctx context.Context, tx *objects.Tx, attachments map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(attachments)) {
		if err := CheckAttachmentName(name); err != nil {
			return err
		}
		id, err := PutBlob(ctx, tx, attachments[name])
		if err != nil {
			return fmt.Errorf("attach %s: %w", name, err)
		}
		b.Link(LinkAttachment+name, id)
	}
	return nil
}

// Encode returns the object that stores the branch.
func (b *Branch[F]) Encode() pack.Object {
	var f wire.Fields
	for i, id := range []Identity{b.Identity, b.Origin, b.Parent} {
		if id != (Identity{}) {
			f.Raw(branchIdentity+wire.Tag(i), id[:])
		}
	}
	f.Int(branchFork, int64(b.Fork))
	f.Int(branchEnd, int64(b.End))
	f.Int(branchKeyframes, b.Keyframes)
	f.Int(branchEvery, int64(b.KeyframeEvery))
	f.Int(branchWritten, b.Written)
	undated, notes := b.encodeNotes()
	f.Map(branchUndatedMeta, undated)
	for _, r := range b.Runs {
		f.Raw(branchRun, wire.AppendMap(wire.AppendInt(wire.AppendBytes(wire.AppendInt(nil, r.From), r.Bot), r.Seed), r.Options))
	}
	var roles []byte
	var links []objects.ID
	for _, role := range slices.Sorted(maps.Keys(b.Links)) {
		roles, links = wire.AppendBytes(roles, role), append(links, b.Links[role])
	}
	f.Raw(branchRoles, roles)
	f = append(f, notes...)
	if len(b.Authors.earlier) > 0 || b.Authors.last != b.TakeOfLog().Author { // else it is as format 1 had it
		f.Raw(branchAuthors, appendTakes(wire.AppendInt(nil, b.Authors.last), b.Authors.earlier))
	}
	if len(b.Totals) > 0 {
		f.Raw(branchTotals, b.Totals.AppendTo(nil))
	}
	return pack.Object{Kind: KindBranch, Links: links, Body: append(f, b.Unknown...)}
}

// DecodeBranch reads what [Branch.Encode] wrote.
func DecodeBranch[F ~int64](o pack.Object) (*Branch[F], error) {
	b := &Branch[F]{}
	var undated map[string]string
	var hasAuthors bool
	var err error
	b.Unknown, err = wire.ReadFields(o.Body, func(tag wire.Tag, r *wire.Reader) bool {
		switch tag {
		case branchRoles:
			b.readRoles(r, o.Links)
		case branchUndatedMeta:
			undated = r.Map()
		case branchAuthors:
			b.Authors, hasAuthors = Authors[F]{last: readAuthor(r), earlier: readTakes[F](r)}, true
		default:
			return b.readField(tag, r)
		}
		return true
	})
	b.addUndated(undated)
	if !hasAuthors {
		b.Authors.last = b.TakeOfLog().Author
	}
	if err == nil && (len(b.Links) != len(o.Links) || b.Identity == Identity{} || b.Fork > b.End) {
		err = errors.New("its identity, links or fork frame make no sense")
	}
	return b, err
}

func (b *Branch[F]) readRoles(r *wire.Reader, links []objects.ID) {
	for _, id := range links {
		role := r.Text()
		name, ok := strings.CutPrefix(role, LinkAttachment)
		if ok {
			r.Fail(CheckAttachmentName(name))
		}
		b.Link(role, id)
	}
}

func (b *Branch[F]) readField(tag wire.Tag, r *wire.Reader) bool {
	switch tag {
	case branchIdentity:
		b.Identity = readIdentity(r)
	case branchOrigin:
		b.Origin = readIdentity(r)
	case branchParent:
		b.Parent = readIdentity(r)
	case branchFork:
		b.Fork = F(r.Int(LastFrame))
	case branchEnd:
		b.End = F(r.Int(LastFrame))
	case branchKeyframes:
		b.Keyframes = r.Int(LastFrame)
	case branchEvery:
		b.KeyframeEvery = F(r.Int(LastFrame))
	case branchWritten:
		b.Written = r.Int64()
	case branchNote:
		b.Notes.readNote(r)
	case branchPastNotes:
		b.Notes.Past = readPast[F](r)
	case branchTotals:
		b.Totals = ReadTotals(r)
	case branchRun:
		b.Runs = append(b.Runs, Run[F]{From: F(r.Int(LastFrame)), Bot: r.Text(), Seed: r.Uint(), Options: r.Map()})
	default:
		return false
	}
	return true
}
