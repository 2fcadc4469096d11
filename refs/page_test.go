package refs

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

func FuzzPage(f *testing.F) {
	f.Add(page{1, []Ref{{"a/", objects.ID{1}}, {"a/root", objects.ID{1}}}}.encode().Body, uint8(2))
	f.Fuzz(func(t *testing.T, body []byte, links uint8) {
		p, err := decodePage(pack.Object{Kind: kindPage, Body: body, Links: slices.Repeat([]objects.ID{{1}}, int(links))})
		if err != nil {
			return
		}
		if again, err := decodePage(p.encode()); err != nil || !slices.Equal(again.refs, p.refs) {
			t.Fatalf("%+v came back as %+v: %v", p, again, err)
		}
	})
}

// pages is a Getter that gives up after a thousand reads.
type pages struct {
	objects map[objects.ID]pack.Object
	reads   int
}

func (p *pages) Get(_ context.Context, id objects.ID) (pack.Object, error) {
	if p.reads++; p.reads > 1000 {
		return pack.Object{}, errors.New("it does not end")
	}
	return p.objects[id], nil
}

func TestPagesThatAreLinkedManyTimesOverAreRefused(t *testing.T) {
	g := &pages{objects: map[objects.ID]pack.Object{}}
	var root objects.ID
	for p := (page{0, []Ref{{"a", objects.ID{1}}}}); p.level <= maxLevel; p = (page{p.level + 1, []Ref{{"b1", root}, {"b2", root}}}) {
		root = p.encode().ID()
		g.objects[root] = p.encode()
	}
	var err error
	for _, err = range List(t.Context(), g, root, "b") {
		break
	}
	if !errors.Is(err, pack.ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
}
