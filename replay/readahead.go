package replay

import (
	"context"
	"slices"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/internal/storage/refpage"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
)

// A forecast tells a distant store's [objectbridge.ReadAhead] what is going to be read. A wrong
// forecast costs only time. For a store on this machine it does nothing.
type forecast struct {
	objectbridge.ReadAhead
	ctx     context.Context
	distant bool
	// near, if set, is a store on this machine whose objects are read in place of the distant ones.
	near *Store
	// ownNames says that pages of names are not read from near, since a commit will stand on them.
	ownNames bool
	surveyed objects.ID // see expectSurvey
}

// forecast returns one that reads with the new context gain from. Other is the store that s
// syncs with, or nil. The caller stops it.
func (s *Store) forecast(ctx context.Context, other *Store) (context.Context, *forecast) {
	f := &forecast{distant: s.local == nil}
	f.ctx, f.ReadAhead = objectbridge.OfStore(s.objects).ReadAhead(ctx)
	if other != nil && other.local != nil {
		f.near = other
	}
	return f.ctx, f
}

// Kinds for [objectbridge.Want.Follow]. The pieces of large states are not followed, since most
// of them are those of the state before, which a far side cannot know to have arrived.
var (
	descriptionKinds = []pack.Kind{schema.KindRefPage, schema.KindRecording, schema.KindBranch, schema.KindHeader}
	tableKinds       = []pack.Kind{schema.KindTable, schema.KindChunk, schema.KindState, schema.KindBlob}
)

// add appends a want, unless the near store has the object, and so most likely all below it.
func (f *forecast) add(wants []objectbridge.Want, w objectbridge.Want) []objectbridge.Want {
	if w.ID.IsZero() || f.near != nil && objectbridge.OfStore(f.near.objects).Lists(f.ctx, w.ID) {
		return wants
	}
	return append(wants, w)
}

// expectSurvey is expectDescriptions, once for a root. So it may be called early, with
// the last root that was seen, while the latest is on its way.
func (f *forecast) expectSurvey(root objects.ID, prefixes ...string) {
	if root != f.surveyed {
		f.surveyed = root
		f.expectDescriptions(root, prefixes...)
	}
}

// expectDescriptions foretells the reading of the refs that start with any of some
// prefixes, and of the descriptions that they lead to.
func (f *forecast) expectDescriptions(root objects.ID, prefixes ...string) {
	if !f.distant {
		return
	}
	var follow []pack.Kind
	if slices.Contains(prefixes, "") && f.nearHasLittle() {
		follow = descriptionKinds
	}
	f.Add(f.addNames(nil, root, prefixes, follow)...)
}

// nearHasLittle reports whether to be sent all descriptions, rather than take a
// round trip for each level of them to leave out those that are here.
func (f *forecast) nearHasLittle() bool {
	const little = 32
	if f.near == nil {
		return true
	}
	count, err := storeBridge{f.near}.CountBranches(f.ctx, little)
	return err == nil && count < little
}

func (f *forecast) addNames(wants []objectbridge.Want, page objects.ID, prefixes []string, follow []pack.Kind) []objectbridge.Want {
	w := objectbridge.Want{ID: page, Follow: follow, Below: func(o pack.Object) (below []objectbridge.Want) {
		ways, leaf := refpage.Toward(o, prefixes)
		for _, way := range ways {
			if !leaf {
				below = f.addNames(below, way.ID, way.Prefixes, follow)
			} else if !schema.IsStoreRef(way.Name) || slices.Max(way.Prefixes) != "" {
				below = f.add(below, objectbridge.Want{ID: way.ID, Below: f.headerOf, Follow: follow})
			}
		}
		return below
	}}
	if f.ownNames {
		return append(wants, w)
	}
	return f.add(wants, w)
}

func (f *forecast) headerOf(o pack.Object) []objectbridge.Want {
	if o.Kind != schema.KindRecording {
		return nil
	}
	return f.add(nil, objectbridge.Want{ID: o.Links[0]})
}

// surveyPrefixes returns those of the refs that a survey of some recordings reads. An
// empty name stands for all of them.
func surveyPrefixes(recordings ...string) (prefixes []string) {
	if len(recordings) == 0 || slices.Contains(recordings, "") {
		return []string{""}
	}
	for _, name := range recordings {
		prefixes = append(prefixes, schema.RecordingRef(name))
	}
	// Most stores have few removals or none, which are then on the page where they would begin.
	return append(prefixes, schema.RemovalRefs+"/")
}

// A tableSpan is a part of a table that is going to be read.
type tableSpan struct {
	first, last Frame
	// items is the first frame whose object is read as well as the pages.
	items  Frame
	kind   pack.Kind // of those objects
	follow []pack.Kind
}

// noItems is [tableSpan.items] for the pages alone.
const noItems = schema.LastFrame + 1

func (f *forecast) addTable(wants []objectbridge.Want, page objects.ID, span tableSpan) []objectbridge.Want {
	return f.add(wants, objectbridge.Want{ID: page, Follow: span.follow, Below: func(o pack.Object) (below []objectbridge.Want) {
		slots, leaf := frametable.Between(o, span.first, span.last)
		for _, s := range slots {
			switch {
			case !leaf:
				below = f.addTable(below, s.ID, span)
			case s.Frame < span.items:
			case span.kind == schema.KindState:
				below = f.addState(below, s.ID)
			default:
				below = f.add(below, objectbridge.Want{ID: s.ID})
			}
		}
		return below
	}})
}

// addState appends a state, and if it is large its nodes and pieces.
func (f *forecast) addState(wants []objectbridge.Want, id objects.ID) []objectbridge.Want {
	return f.add(wants, objectbridge.Want{ID: id, Below: func(node pack.Object) (below []objectbridge.Want) {
		for _, link := range node.Links {
			below = f.addState(below, link)
		}
		return below
	}})
}
