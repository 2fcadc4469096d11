package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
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

func (s storeBridge) ROMPaths(ctx context.Context, hash string) (paths []string, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) error {
		for ref, err := range refs.ListPastDamage(ctx, s.objects, root, schema.IdentityRefs) {
			var r *recording
			if err == nil {
				r, err = readRecording(ctx, s.objects, ref.Name, ref.ID)
			}
			var h *header
			if err == nil && r.ROMPath != "" && !slices.Contains(paths, r.ROMPath) {
				h, err = r.readHeader(ctx, s.objects)
			}
			if unlessDamage(err) != nil {
				return err
			}
			if h != nil && h.Machine.ROMHash == hash {
				paths = append(paths, r.ROMPath)
			}
		}
		return nil
	})
	return paths, err
}

// A recording is a stored recording, with where it was found.
type recording struct {
	schema.Recording[Frame]
	name   string
	object objects.ID // zero until it is stored
}

func readRecording(ctx context.Context, g refs.Getter, name string, id objects.ID) (*recording, error) {
	r, err := schema.Read(ctx, g, id, schema.KindRecording, schema.DecodeRecording[Frame])
	if err != nil {
		return nil, fmt.Errorf("read recording %s: %w", name, err)
	}
	return &recording{*r, name, id}, nil
}

// findRecording returns the named recording under root.
func findRecording(ctx context.Context, g refs.Getter, root objects.ID, name string) (*recording, error) {
	if err := schema.CheckName("recording", name); err != nil {
		return nil, err
	}
	id, err := refs.Get(ctx, g, root, schema.RecordingRef(name))
	if err != nil {
		return nil, err
	}
	if id.IsZero() {
		return nil, fmt.Errorf("recording %q: %w", name, ErrNotFound)
	}
	return readRecording(ctx, g, name, id)
}

func (r *recording) readHeader(ctx context.Context, g refs.Getter) (*header, error) {
	h, err := schema.Read(ctx, g, r.HeaderID, schema.KindHeader, decodeHeader)
	if err != nil {
		return nil, fmt.Errorf("read the header of %s: %w", r.name, err)
	}
	return h, nil
}

func (r *recording) info(h *header) RecordingInfo {
	return RecordingInfo{Name: r.name, Header: h.Header, Created: time.Unix(0, r.Created), Pinned: r.Pinned, Tiers: tiersOf(r.Tiers), ROMPath: r.ROMPath}
}

// put stores the recording, and adds to c the move of its refs, by name and by
// identity, from what was read.
func (r *recording) put(ctx context.Context, tx *objects.Tx, c *change) error {
	id, err := tx.Put(ctx, r.Encode(), pack.Hint{})
	c.set(schema.RecordingRef(r.name), r.object, id)
	c.set(schema.IdentityRef(r.Identity)+r.name, r.object, id)
	return err
}

// guard adds to c the condition that the recording is still as it was read.
func (r *recording) guard(c *change) { c.set(schema.RecordingRef(r.name), r.object, r.object) }

// unsetOwnRefs adds to c the removal of the recording's own refs.
func (r *recording) unsetOwnRefs(c *change) {
	c.set(schema.RecordingRef(r.name), r.object, objects.ID{})
	c.set(schema.IdentityRef(r.Identity)+r.name, r.object, objects.ID{})
}

// newRecording returns a recording that is created now, as yet without a header.
func (s *Store) newRecording(name string) recording {
	return recording{name: name, Recording: schema.Recording[Frame]{Identity: schema.NewIdentity(), Created: s.timeAfter(0)}}
}
