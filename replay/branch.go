package replay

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
	"github.com/reel/reel/refs"
)

// A Run says who played a branch from a frame on, and with which seed.
type Run struct {
	// From is the frame at which the run began; its first entry is the next one.
	From Frame
	// Bot is a label. Nothing is ever started because of it.
	Bot     string
	Seed    uint64
	Options map[string]string
}

// branch is the object that a branch's ref points to.
type branch struct {
	name     Name
	object   objects.ID // what the ref held when it was read; zero for a new branch
	identity identity
	// origin is the identity of the branch that this is another future of,
	// when a sync has kept both. It is zero otherwise.
	origin    identity
	parent    identity // zero for none
	fork, end Frame
	keyframes int64
	every     Frame // the spacing of keyframes
	written   int64 // Unix nanoseconds
	meta      map[string]string
	runs      []Run
	links     map[string]objects.ID // by role, unknown roles included
	unknown   wire.Fields
}

// The roles of a branch's links.
const (
	linkChunks     = "c"
	linkKeyframes  = "k"
	linkLastChunk  = "l"
	linkSaves      = "s"
	linkAttachment = "@" // and the attachment's name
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
	branchMeta
	branchRun
	branchRoles
)

func (b *branch) clone() *branch {
	c := *b
	c.meta, c.runs, c.links = maps.Clone(b.meta), slices.Clone(b.runs), maps.Clone(b.links)
	return &c
}

// family is the same for all the futures of one branch.
func (b *branch) family() identity {
	if b.origin != (identity{}) {
		return b.origin
	}
	return b.identity
}

func (b *branch) link(role string, id objects.ID) {
	if b.links == nil {
		b.links = map[string]objects.ID{}
	}
	b.links[role] = id
	if id.IsZero() {
		delete(b.links, role)
	}
}

// setMeta sets metadata, and removes the keys whose value is empty.
func (b *branch) setMeta(meta map[string]string) {
	for key, value := range meta {
		if b.meta == nil {
			b.meta = map[string]string{}
		}
		b.meta[key] = value
		if value == "" {
			delete(b.meta, key)
		}
	}
}

// attachments returns the blobs of the branch's attachments by name.
func (b *branch) attachments() map[string]objects.ID {
	found := map[string]objects.ID{}
	for role, id := range b.links {
		name, ok := strings.CutPrefix(role, linkAttachment)
		if ok {
			found[name] = id
		}
	}
	return found
}

func (b *branch) attach(ctx context.Context, tx *objects.Tx, attachments map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(attachments)) {
		if err := checkAttachmentName(name); err != nil {
			return err
		}
		id, err := putBlob(ctx, tx, attachments[name])
		if err != nil {
			return fmt.Errorf("attach %s: %w", name, err)
		}
		b.link(linkAttachment+name, id)
	}
	return nil
}

// checkAttachmentName makes sure that a name is safe to use as a file's.
func checkAttachmentName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsAny(name, "/\\\x00") {
		return fmt.Errorf("%w: %.64q cannot name an attachment, which takes a file name without a folder", ErrBadName, name)
	}
	return nil
}

func (b *branch) encode() pack.Object {
	var f wire.Fields
	for i, id := range []identity{b.identity, b.origin, b.parent} {
		if id != (identity{}) {
			f.Raw(branchIdentity+wire.Tag(i), id[:])
		}
	}
	f.Int(branchFork, int64(b.fork))
	f.Int(branchEnd, int64(b.end))
	f.Int(branchKeyframes, b.keyframes)
	f.Int(branchEvery, int64(b.every))
	f.Int(branchWritten, b.written)
	f.Map(branchMeta, b.meta)
	for _, r := range b.runs {
		f.Raw(branchRun, wire.AppendMap(wire.AppendInt(wire.AppendBytes(wire.AppendInt(nil, r.From), r.Bot), r.Seed), r.Options))
	}
	var roles []byte
	var links []objects.ID
	for _, role := range slices.Sorted(maps.Keys(b.links)) {
		roles, links = wire.AppendBytes(roles, role), append(links, b.links[role])
	}
	f.Raw(branchRoles, roles)
	return pack.Object{Kind: kindBranch, Links: links, Body: append(f, b.unknown...)}
}

func decodeBranch(o pack.Object) (*branch, error) {
	b := &branch{}
	var err error
	b.unknown, err = wire.ReadFields(o.Body, func(tag wire.Tag, r *wire.Reader) bool {
		if tag != branchRoles {
			return b.readField(tag, r)
		}
		for _, id := range o.Links {
			role := r.Text()
			name, ok := strings.CutPrefix(role, linkAttachment)
			if ok {
				r.Fail(checkAttachmentName(name))
			}
			b.link(role, id)
		}
		return true
	})
	if err == nil && (len(b.links) != len(o.Links) || b.identity == identity{} || b.fork > b.end) {
		err = errors.New("its identity, links or fork frame make no sense")
	}
	return b, err
}

func (b *branch) readField(tag wire.Tag, r *wire.Reader) bool {
	switch tag {
	case branchIdentity:
		b.identity = readIdentity(r)
	case branchOrigin:
		b.origin = readIdentity(r)
	case branchParent:
		b.parent = readIdentity(r)
	case branchFork:
		b.fork = Frame(r.Int(lastFrame))
	case branchEnd:
		b.end = Frame(r.Int(lastFrame))
	case branchKeyframes:
		b.keyframes = r.Int(lastFrame)
	case branchEvery:
		b.every = Frame(r.Int(lastFrame))
	case branchWritten:
		b.written = r.Int64()
	case branchMeta:
		b.meta = r.Map()
	case branchRun:
		b.runs = append(b.runs, Run{From: Frame(r.Int(lastFrame)), Bot: r.Text(), Seed: r.Uint(), Options: r.Map()})
	default:
		return false
	}
	return true
}

func readBranch(ctx context.Context, g refs.Getter, name Name, id objects.ID) (*branch, error) {
	b, err := read(ctx, g, id, kindBranch, decodeBranch)
	if err != nil {
		return nil, fmt.Errorf("read branch %s: %w", name, err)
	}
	b.name, b.object = name, id
	return b, nil
}

// findBranch returns the branch under root that a resolved name names.
func findBranch(ctx context.Context, g refs.Getter, root objects.ID, name Name) (*branch, error) {
	id, err := refs.Get(ctx, g, root, name.ref())
	if err != nil {
		return nil, err
	}
	if id.IsZero() {
		return nil, fmt.Errorf("branch %q: %w", name, ErrNotFound)
	}
	return readBranch(ctx, g, name, id)
}

// put stores the branch, and adds to c the move of its ref from what was read.
func (b *branch) put(ctx context.Context, tx *objects.Tx, c *change) error {
	id, err := tx.Put(ctx, b.encode(), pack.Hint{})
	c.set(b.name.ref(), b.object, id)
	return err
}

// guard adds to c the condition that the branch is still as it was read.
func (b *branch) guard(c *change) { c.set(b.name.ref(), b.object, b.object) }

func (s *Store) table(g refs.Getter, b *branch, role string) table {
	return table{root: b.links[role], pages: &s.pages, get: g}
}

// setKeyframes gives the branch another table of keyframes.
func (s *Store) setKeyframes(ctx context.Context, tx *objects.Tx, b *branch, root objects.ID) (err error) {
	b.link(linkKeyframes, root)
	b.keyframes, err = s.table(tx, b, linkKeyframes).count(ctx)
	return err
}
