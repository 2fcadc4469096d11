package schema

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/internal/testkit/roundtrip"
	"github.com/reel/reel/pack"
)

func change(name, value string, frame int64, author Author, time int64) Change[int64] {
	return Change[int64]{Key{SpaceMeta, name}, value, frame, Stamp{author, time}}
}

func someNotes() (n Notes[int64]) {
	n.Apply(change("k", "v", 1, Maker, 10))
	n.Apply(change("k", "w", 2, 77, 11))
	n.Apply(Change[int64]{Key{'?', "k"}, "of a later use", 3, Stamp{77, 12}})
	return n
}

func FuzzPastNotes(f *testing.F) {
	roundtrip.Fuzz(f, EncodePastNotes(someNotes().Past), DecodePastNotes[int64], EncodePastNotes[int64])
}

func TestABranchOfFormat1KeepsItsBytesAndItsKeysTheirTime(t *testing.T) {
	var f wire.Fields
	f.Raw(branchIdentity, []byte("twelve bytes"))
	f.Int(branchWritten, 50)
	f.Map(branchUndatedMeta, map[string]string{"a": "1", "b": "2"})
	f.Raw(branchRoles, nil)
	stored := pack.Object{Kind: KindBranch, Body: f}
	b, err := DecodeBranch[int64](stored)
	if err != nil || b.Encode().ID() != stored.ID() {
		t.Fatalf("%x came back as %x: %v", stored.Body, b.Encode().Body, err)
	}
	takes := b.Takes()
	b.Written, b.End = 60, 5
	again, err := DecodeBranch[int64](b.Encode())
	if err != nil || !reflect.DeepEqual(again.Notes, b.Notes) || again.Takes()[0].Author != takes[0].Author {
		t.Fatalf("after a write, %+v came back as %+v: %v", b, again, err)
	}
}

// A model keeps, for each copy of a key, the set of all the changes that it has seen.
func TestAConflictIsToldExactlyWhereNeitherSideHadSeenTheOthersChange(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var copies [3]Notes[int64]
		var seen [3][]string // values, each of which is set once
		for step := range 30 {
			i, j := random.IntN(3), random.IntN(3)
			ours, theirs := copies[i].Values(SpaceMeta)["k"], copies[j].Values(SpaceMeta)["k"]
			if i == j {
				value := strconv.Itoa(step)
				copies[i].Apply(change("k", value, 0, Author(step+2), 1+random.Int64N(1000))) // the clocks are wild
				seen[i] = append(seen[i], value)
				continue
			}
			conflicts := copies[i].Merge(&copies[j], true)
			got := copies[i].Values(SpaceMeta)["k"]
			weKnow, theyKnow := theirs == "" || slices.Contains(seen[i], theirs), ours == "" || slices.Contains(seen[j], ours)
			if weKnow && got != ours || !weKnow && theyKnow && got != theirs || (len(conflicts) > 0) != (!weKnow && !theyKnow) {
				t.Fatalf("seed %d: %q of %v and %q of %v gave %q and %v", seed, ours, seen[i], theirs, seen[j], got, conflicts)
			}
			seen[i] = append(seen[i], seen[j]...)
		}
	}
}

func TestNotesAndTakesStayBounded(t *testing.T) {
	var b Branch[int64]
	b.Notes.Apply(change("k", "first", 0, Maker, 1))
	old := b.Notes.Clone()
	for i := range int64(100) {
		b.Notes.Apply(change("k", strconv.Itoa(int(i)), 0, Author(i+2), 0))
		b.Authors.Begin(Author(i+2), i)
		b.End = i + 1
	}
	seen := b.Notes.Current[Key{SpaceMeta, "k"}].Seen
	if conflicts := old.Merge(&b.Notes, true); len(conflicts) > 0 || len(seen) != maxSeen || len(b.Takes()) != maxTakes+1 {
		t.Errorf("got %v, %d stamps and %d takes", conflicts, len(seen), len(b.Takes()))
	}
	if !slices.IsSortedFunc(b.Takes(), func(a, b Take[int64]) int { return cmp.Compare(a.End, b.End) }) {
		t.Errorf("the takes are %v", b.Takes())
	}
}
