package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// RecordingInfo describes a recording. Pinned, Tiers and ROMPath belong to this
// store, and are not synced.
type RecordingInfo struct {
	Name    string
	Header  Header
	Created time.Time
	// Pinned recordings are neither thinned nor evicted.
	Pinned bool
	// Tiers, if any, are what the recording is always thinned to.
	Tiers Tiers
	// ROMPath is where the game was when it was recorded.
	ROMPath string
}

// recording is the object that a recording's ref points to.
type recording struct {
	name     string
	object   objects.ID // zero until it is stored
	identity identity
	headerID objects.ID
	created  int64 // Unix nanoseconds
	pinned   bool
	tiers    Tiers
	romPath  string

	unknown      wire.Fields
	unknownLinks []objects.ID
}

const (
	recordingIdentity wire.Tag = iota + 1
	recordingCreated
	recordingPinned
	recordingTier
	recordingROMPath
)

func (r *recording) encode() pack.Object {
	var f wire.Fields
	f.Raw(recordingIdentity, r.identity[:])
	f.Int(recordingCreated, r.created)
	f.Flag(recordingPinned, r.pinned)
	for _, t := range r.tiers {
		f.Raw(recordingTier, wire.AppendInt(wire.AppendInt(nil, t.Age), t.Every))
	}
	f.Text(recordingROMPath, r.romPath)
	return pack.Object{Kind: kindRecording, Links: append([]objects.ID{r.headerID}, r.unknownLinks...), Body: append(f, r.unknown...)}
}

func decodeRecording(o pack.Object) (*recording, error) {
	if len(o.Links) == 0 {
		return nil, errors.New("it has no header")
	}
	r := &recording{headerID: o.Links[0], unknownLinks: o.Links[1:]}
	var err error
	r.unknown, err = wire.ReadFields(o.Body, func(tag wire.Tag, in *wire.Reader) bool {
		switch tag {
		case recordingIdentity:
			r.identity = readIdentity(in)
		case recordingCreated:
			r.created = in.Int64()
		case recordingPinned:
			r.pinned = true
		case recordingTier:
			r.tiers = append(r.tiers, Tier{Age: time.Duration(in.Int64()), Every: Frame(in.Int(lastFrame))})
		case recordingROMPath:
			r.romPath = string(in.Rest())
		default:
			return false
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return r, r.tiers.check()
}

func readIdentity(r *wire.Reader) (id identity) {
	copy(id[:], r.Take(len(id)))
	return id
}

func readRecording(ctx context.Context, g refs.Getter, name string, id objects.ID) (*recording, error) {
	r, err := read(ctx, g, id, kindRecording, decodeRecording)
	if err != nil {
		return nil, fmt.Errorf("read recording %s: %w", name, err)
	}
	r.name, r.object = name, id
	return r, nil
}

// findRecording returns the named recording under root.
func findRecording(ctx context.Context, g refs.Getter, root objects.ID, name string) (*recording, error) {
	if err := checkName("recording", name); err != nil {
		return nil, err
	}
	id, err := refs.Get(ctx, g, root, recordingRef(name))
	if err != nil {
		return nil, err
	}
	if id.IsZero() {
		return nil, fmt.Errorf("recording %q: %w", name, ErrNotFound)
	}
	return readRecording(ctx, g, name, id)
}

func (r *recording) readHeader(ctx context.Context, g refs.Getter) (*header, error) {
	h, err := read(ctx, g, r.headerID, kindHeader, decodeHeader)
	if err != nil {
		return nil, fmt.Errorf("read the header of %s: %w", r.name, err)
	}
	return h, nil
}

func (r *recording) info(h *header) RecordingInfo {
	return RecordingInfo{Name: r.name, Header: h.Header, Created: time.Unix(0, r.created), Pinned: r.pinned, Tiers: r.tiers, ROMPath: r.romPath}
}

// put stores the recording, and adds to c the move of its refs, by name and by
// identity, from what was read.
func (r *recording) put(ctx context.Context, tx *objects.Tx, c *change) error {
	id, err := tx.Put(ctx, r.encode(), pack.Hint{})
	c.set(recordingRef(r.name), r.object, id)
	c.set(identityRef(r.identity)+r.name, r.object, id)
	return err
}

// guard adds to c the condition that the recording is still as it was read.
func (r *recording) guard(c *change) { c.set(recordingRef(r.name), r.object, r.object) }

// unset adds to c the removal of the recording's own refs.
func (r *recording) unset(c *change) {
	c.set(recordingRef(r.name), r.object, objects.ID{})
	c.set(identityRef(r.identity)+r.name, r.object, objects.ID{})
	c.emptied = append(c.emptied, r.name)
}

// requireFree fails with ErrExists if a ref is in use.
func requireFree(ctx context.Context, g refs.Getter, root objects.ID, ref, what string) error {
	id, err := refs.Get(ctx, g, root, ref)
	if err == nil && !id.IsZero() {
		err = fmt.Errorf("%s %w", what, ErrExists)
	}
	return err
}
