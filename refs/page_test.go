package refs

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/reel/reel/internal/storage/refpage"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

func FuzzPage(f *testing.F) {
	f.Add(page{1, []Ref{{"a/", objects.ID{1}}, {"a/root", objects.ID{1}}}}.encode().Body, uint8(2))
	f.Fuzz(func(t *testing.T, body []byte, links uint8) {
		p, err := decodePage(pack.Object{Kind: refpage.Kind, Body: body, Links: slices.Repeat([]objects.ID{{1}}, int(links))})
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
	for p := (page{0, []Ref{{"a", objects.ID{1}}}}); p.level <= refpage.MaxLevel; p = (page{p.level + 1, []Ref{{"b1", root}, {"b2", root}}}) {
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

func TestALostPageCostsOnlyItsOwnNames(t *testing.T) {
	g, top := &pages{objects: map[objects.ID]pack.Object{}}, page{level: 1}
	for _, first := range []string{"a", "b", "c"} {
		o := page{0, []Ref{{first + "1", objects.ID{1}}, {first + "2", objects.ID{1}}}}.encode()
		top.refs = append(top.refs, Ref{first + "1", o.ID()})
		if first != "b" {
			g.objects[o.ID()] = o
		}
	}
	root := top.encode().ID()
	g.objects[root] = top.encode()
	var got []string
	var lost *PageError
	for ref, err := range ListPastDamage(t.Context(), g, root, "") {
		if errors.As(err, &lost) {
			ref.Name = lost.From + " to " + lost.Before
		}
		got = append(got, ref.Name)
	}
	if !slices.Equal(got, []string{"a1", "a2", "b1 to c1", "c1", "c2"}) {
		t.Fatalf("got %q", got)
	}
	for prefix, want := range map[string]bool{"": true, "a": false, "b": true, "b7": true, "c": true, "c1": false} {
		if lost.MayHold(prefix) != want {
			t.Errorf("for the prefix %q MayHold is %v", prefix, !want)
		}
	}
}
