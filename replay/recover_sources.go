package replay

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/refpage"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
)

// A nameList is refs that held together at one time: all of a root's, or one page's.
type nameList struct {
	refs []refs.Ref
	gaps []*refs.PageError // the ranges of names that cannot be read
	// trusted says that it was committed, and that no later list is known to
	// follow from it. Any other may name what the user has since removed.
	trusted bool
	// recordings are those that it names, by those names.
	recordings map[string]*salvaged
}

func (v *salvage) listRoot(ctx context.Context, root objects.ID) (*nameList, error) {
	l := &nameList{trusted: true}
	for ref, err := range refs.ListPastDamage(ctx, v.store.objects, root, "") {
		var gap *refs.PageError
		switch {
		case errors.As(err, &gap):
			l.gaps = append(l.gaps, gap)
		case err != nil:
			return nil, err
		default:
			l.refs = append(l.refs, ref)
		}
	}
	return l, nil
}

// leftovers is what a scan of the packs finds, in use or not.
type leftovers struct {
	pages      []*nameList // the newest first, as far as that can be told
	branches   []*branch   // the last written first
	recordings []*recording
}

func (v *salvage) scan(ctx context.Context) (found leftovers, err error) {
	packOf, written := map[*nameList]int{}, map[int]int64{}
	kinds := []pack.Kind{schema.KindRefPage, schema.KindRecording, schema.KindBranch}
	err = v.recovery.Scan(ctx, kinds, func(f objects.Scanned) {
		switch f.Object.Kind {
		case schema.KindRefPage:
			page := &nameList{refs: refpage.Leaves[refs.Ref](f.Object), trusted: f.Stray}
			found.pages, packOf[page] = append(found.pages, page), f.Pack
		case schema.KindRecording:
			if r, err := schema.DecodeRecording[Frame](f.Object); err == nil {
				found.recordings = append(found.recordings, &recording{Recording: *r, object: f.ID})
			}
		case schema.KindBranch:
			if b, err := schema.DecodeBranch[Frame](f.Object); err == nil {
				found.branches = append(found.branches, &branch{Branch: *b, object: f.ID})
				written[f.Pack] = max(written[f.Pack], b.Written)
			}
		}
	})
	// A pack without a branch is from a rename or a pin, and too recent to have been merged.
	age := func(page *nameList) int64 { return -cmp.Or(written[packOf[page]], math.MaxInt64) }
	slices.Reverse(found.pages)
	slices.SortStableFunc(found.pages, func(a, b *nameList) int { return cmp.Compare(age(a), age(b)) })
	slices.SortStableFunc(found.branches, func(a, b *branch) int { return cmp.Compare(b.Written, a.Written) })
	return found, err
}

// admits reports whether a ref of a list may bring in something that no better list has.
func (v *salvage) admits(l *nameList, ref string) bool {
	return l.trusted || v.unreadable[ref] != nil || slices.ContainsFunc(v.gaps, func(gap *refs.PageError) bool {
		return gap.From <= ref && (gap.Before == "" || ref < gap.Before)
	})
}

// parseRef is nameOfRef that also reads a recording's second ref, ".id/IDENTITY/run".
func parseRef(ref string) (name Name, ok bool) {
	if rest, byIdentity := strings.CutPrefix(ref, schema.IdentityRefs); byIdentity {
		_, ref, _ = strings.Cut(rest, "/")
		ref = schema.RecordingRef(ref)
	}
	return nameOfRef(ref)
}
