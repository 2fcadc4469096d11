package statetree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

// A shelf is a Source in memory.
type shelf map[objects.ID]pack.Object

func (s shelf) Get(ctx context.Context, id objects.ID) (pack.Object, error) {
	return s.GetInto(ctx, id, nil)
}

func (s shelf) GetInto(_ context.Context, id objects.ID, buf []byte) (pack.Object, error) {
	o, ok := s[id]
	if !ok {
		return o, fmt.Errorf("%w: %s is missing", pack.ErrCorrupt, id)
	}
	o.Body = append(buf, o.Body...)
	return o, nil
}

func (s shelf) add(o pack.Object) objects.ID {
	s[o.ID()] = o
	return o.ID()
}

// sample is 2 MiB of random bytes, with a stretch of zeros.
func sample() []byte {
	state := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(state)
	clear(state[1<<20 : 3<<19])
	return state
}

func TestIDsAreThoseOfTheFormat(t *testing.T) {
	small := sample()[:MaxWhole]
	if Split(small, nil).ID != (pack.Object{Kind: schema.KindState, Body: small}).ID() {
		t.Error("a small state is not one object")
	}
	const wantFine, wantCoarse = "618a5b42c7e92271624ca4de97860aea5ed117189d2f2517c956fadf50cc84dd", "1f0ee6634b799f05f48fd9da043120ec531c2ed47a64daa162dd4bf7bf0029cc"
	before := Split(slices.Repeat(sample(), 4), nil)
	if got := before.ID.String(); got != wantFine {
		t.Errorf("the ID of 8 MiB is %s", got)
	}
	longer := append(slices.Clone(before.Bytes), 0)
	if got := Split(longer, before).ID; got.String() != wantCoarse || got != Split(longer, nil).ID {
		t.Errorf("the ID of a byte more is %s", got)
	}
}

func TestAnEditChangesLittleAndTheIDDependsOnTheBytesAlone(t *testing.T) {
	ctx, random, stored := t.Context(), rand.New(rand.NewPCG(1, 2)), shelf{}
	var before *State
	state := sample()
	for round := range 60 {
		split := Split(state, before)
		if split.ID != Split(state, nil).ID {
			t.Fatalf("round %d: the ID depends on the state before", round)
		}
		changes, err := split.ChangesFrom(ctx, before)
		if err != nil || before != nil && len(changes) > 24 {
			t.Fatalf("round %d: %d changes, %v", round, len(changes), err)
		}
		for _, c := range changes {
			o, err := split.Get(ctx, c.ID())
			if err != nil || slices.ContainsFunc(o.Links, func(id objects.ID) bool { return stored[id].Kind == 0 }) {
				t.Fatalf("round %d: a node comes before its children, or %v", round, err)
			}
			stored.add(o)
		}
		if got, err := Read(ctx, stored, split.ID, nil); err != nil || !bytes.Equal(got, state) {
			t.Fatalf("round %d: it does not read back: %v", round, err)
		}
		before, state = split, slices.Clone(state)
		at, n := random.IntN(len(state)-5000), 1+random.IntN(5000)
		switch round % 5 {
		case 0:
			state[at]++
		case 1:
			state = slices.Insert(state, at, before.Bytes[n:2*n]...)
		case 2:
			state = slices.Delete(state, at, at+n)
		case 3:
			state = append(state, state[:n]...)
		case 4:
			state = state[:len(state)-n]
		}
	}
}

func TestAMalformedTreeIsRefused(t *testing.T) {
	s := shelf{}
	piece := part{id: s.add(pack.Object{Kind: schema.KindPiece, Body: make([]byte, minPiece)}), size: minPiece}
	blob := s.add(pack.Object{Kind: schema.KindBlob, Body: make([]byte, minPiece)})
	above := func(p part, n int) part {
		return part{id: s.add(encodeNode(slices.Repeat([]part{p}, n))), level: p.level + 1, size: n * p.size}
	}
	deep := piece
	for range maxLevel + 1 {
		deep = above(deep, 1)
	}
	for name, root := range map[string]part{
		"too deep":              deep,
		"too wide":              above(piece, maxChildren+1),
		"too large":             above(above(above(above(piece, 64), 64), 64), 5),
		"tiny pieces":           above(part{id: s.add(pack.Object{Kind: schema.KindPiece, Body: []byte{1}}), size: 1}, 2),
		"a piece's wrong size":  above(part{id: piece.id, size: minPiece + 1}, 2),
		"a node's wrong size":   above(part{id: above(piece, 2).id, level: 1, size: minPiece}, 2),
		"a piece for a node":    above(part{id: piece.id, level: 1, size: minPiece}, 2),
		"a blob for a piece":    above(part{id: blob, size: minPiece}, 2),
		"a piece for the state": piece,
	} {
		if _, err := Read(t.Context(), s, root.id, nil); !errors.Is(err, pack.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzNode(f *testing.F) {
	f.Add(encodeNode([]part{{size: minPiece}, {size: 1}}).Body, uint8(2))
	f.Fuzz(func(t *testing.T, body []byte, links uint8) {
		n, err := decodeNode(pack.Object{Kind: schema.KindState, Links: make([]objects.ID, links), Body: body}, objects.ID{}, 0)
		if err != nil {
			return
		}
		if n.size > pack.MaxBody || n.level > maxLevel || len(n.children) != int(links) || n.children[links-1].end() != n.size {
			t.Fatalf("accepted %+v", n)
		}
	})
}
