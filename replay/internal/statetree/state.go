package statetree

import (
	"bytes"
	"context"
	"fmt"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

// A State is a state in memory, seen as the objects that it is stored as. It does not
// copy the state's bytes, and is valid until they change. It is safe for concurrent use.
type State struct {
	ID    objects.ID
	Bytes []byte

	pieces    []part // in order; none in a small state
	pieceByID map[objects.ID]int32
	nodes     map[objects.ID]pack.Object
}

// IsLarge reports whether a state is stored as a tree.
func IsLarge(state []byte) bool { return len(state) > MaxWhole }

// Split works out a state's objects. The result does not depend on before, which may
// be nil, but what is the same as in before is only compared, and not hashed again.
func Split(state []byte, before *State) *State {
	s := &State{Bytes: state}
	if !IsLarge(state) {
		s.ID = pack.Object{Kind: schema.KindState, Body: state}.ID()
		return s
	}
	if before == nil || grainOf(before.Bytes) != grainOf(state) {
		before = new(State)
	}
	s.cutPieces(before)
	s.nodes = make(map[objects.ID]pack.Object, len(before.nodes))
	parts := s.pieces
	for len(parts) > 1 {
		parts = s.addNodes(parts)
	}
	s.ID = parts[0].id
	return s
}

func (s *State) cutPieces(before *State) {
	s.pieces = make([]part, 0, len(before.pieces)+len(before.pieces)/64)
	s.pieceByID = make(map[objects.ID]int32, len(before.pieceByID))
	var last part
	shift := 0 // how far the bytes here have moved since before
	for offset := 0; offset < len(s.Bytes); offset = last.end() {
		rest := s.Bytes[offset:]
		old := partAt(before.pieces, offset-shift)
		switch {
		case before.recursIn(rest, old):
			last = old
		case s.recursIn(rest, last): // as in empty memory
		default:
			last.size = grainOf(s.Bytes).pieceSize(rest)
			last.id = pack.Object{Kind: schema.KindPiece, Body: rest[:last.size]}.ID()
			i, known := before.pieceByID[last.id]
			if known {
				shift = offset - before.pieces[i].offset
			}
		}
		last.offset = offset
		s.pieceByID[last.id] = int32(len(s.pieces))
		s.pieces = append(s.pieces, last)
	}
}

// recursIn reports whether one of the state's pieces is also the first piece of rest.
// A state's last piece does not count, since it was cut by the end and not by its bytes.
func (s *State) recursIn(rest []byte, p part) bool {
	return p.size > 0 && p.end() < len(s.Bytes) && bytes.HasPrefix(rest, s.Bytes[p.offset:p.end()])
}

// addNodes makes the level above some parts.
func (s *State) addNodes(parts []part) (above []part) {
	for len(parts) > 0 {
		n := groupSize(parts)
		o, first := encodeNode(parts[:n]), parts[0]
		p := part{o.ID(), first.level + 1, first.offset, parts[n-1].end() - first.offset}
		s.nodes[p.id] = o
		above, parts = append(above, p), parts[n:]
	}
	return above
}

// Get returns one of the state's objects, which must not be changed.
func (s *State) Get(_ context.Context, id objects.ID) (pack.Object, error) {
	if o, ok := s.nodes[id]; ok {
		return o, nil
	}
	if i, ok := s.pieceByID[id]; ok {
		return pack.Object{Kind: schema.KindPiece, Body: s.Bytes[s.pieces[i].offset:s.pieces[i].end()]}, nil
	}
	if id == s.ID {
		return pack.Object{Kind: schema.KindState, Body: s.Bytes}, nil
	}
	return pack.Object{}, fmt.Errorf("%s is no part of state %s: %w", id, s.ID, pack.ErrNotFound)
}
