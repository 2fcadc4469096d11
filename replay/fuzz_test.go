package replay

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// fuzzObject requires that whatever decodes is used without a panic, and that
// writing it and reading it back changes nothing more.
func fuzzObject[T any](f *testing.F, seed pack.Object, decode func(pack.Object) (T, error), encode func(T) pack.Object) {
	if v, err := decode(seed); err != nil || !reflect.DeepEqual(encode(v), seed) {
		f.Fatalf("the seed came back as %+v: %v", v, err)
	}
	f.Add(seed.Body, uint8(len(seed.Links)))
	f.Fuzz(func(t *testing.T, body []byte, links uint8) {
		v, err := decode(pack.Object{Kind: seed.Kind, Body: body, Links: slices.Repeat([]objects.ID{{1}}, int(links))})
		if err != nil {
			return
		}
		o := encode(v)
		if again, err := decode(o); err != nil || encode(again).ID() != o.ID() {
			t.Fatalf("%+v came back as %+v: %v", v, again, err)
		}
	})
}

func sampleRow() row {
	r, _ := newRow(Entry{Input: []byte{1}, Writes: []Write{{"ram", 2, []byte{3}}}, Decisions: []Decision{{"q", []string{"a"}, 0, "n"}}})
	r.mark(true, true, true)
	r.check = 7
	return r
}

func FuzzChunk(f *testing.F) {
	c := &chunk{before: objects.ID{1}, first: 1025}
	c.add(sampleRow())
	c.add(row{})
	fuzzObject(f, c.encode(), decodeChunk, func(c *chunk) pack.Object {
		for frame := c.first; frame <= c.last(); frame++ {
			r := c.row(frame)
			_, _ = r.logged(frame)
		}
		return c.encode()
	})
}

func FuzzTablePage(f *testing.F) {
	fuzzObject(f, (&page{1, []slot{{0, objects.ID{1}, 4}, {2048, objects.ID{1}, 9}}}).encode(), decodePage, (*page).encode)
}

func FuzzHeader(f *testing.F) {
	info := emu.Info{Name: "m", Options: map[string]string{"k": "v"}, Buttons: []string{"a"}, FrameRate: emu.Rate{Num: 60, Den: 1}, Inexact: true}
	h := &header{Header{Machine: info, Regions: []Region{{"ram", 1 << 63, 9}}, Check: CheckRAM}, objects.ID{1}}
	fuzzObject(f, h.encode(), decodeHeader, (*header).encode)
}

func FuzzRecording(f *testing.F) {
	r := &recording{identity: identity{1}, created: 5, pinned: true, tiers: DefaultTiers(), romPath: "a.nes", unknownLinks: []objects.ID{{2}}}
	r.unknown.Text(99, "from a later version")
	fuzzObject(f, r.encode(), decodeRecording, (*recording).encode)
}

func FuzzBranch(f *testing.F) {
	b := &branch{
		identity: identity{1}, parent: identity{2}, fork: 3, end: 4, meta: map[string]string{"k": "v"},
		runs: []Run{{3, "bot", 9, nil}}, links: map[string]objects.ID{linkKeyframes: {1}, "@map": {2}, "later": {3}},
	}
	b.unknown.Text(99, "from a later version")
	fuzzObject(f, b.encode(), decodeBranch, (*branch).encode)
}

func FuzzEvictions(f *testing.F) {
	fuzzObject(f, encodeEvictions([]Eviction{{Recording: "old", Branches: 2, Bytes: 9}}), decodeEvictions, encodeEvictions)
}

func FuzzJournalRecord(f *testing.F) {
	var record wire.Fields
	r := sampleRow()
	record.Text(journalBranch, "a/root")
	record.Raw(journalEntry, r.appendTo(nil))
	record.Raw(journalKeyframe, delta.Append(nil, nil, []byte("state")))
	record.Raw(journalSave, []byte("mind"))
	record.Map(journalMeta, map[string]string{"k": "v"})
	f.Add([]byte(record))
	f.Fuzz(func(t *testing.T, record []byte) {
		g := newSegment(identity{1}, 10, 0)
		_ = g.add(record)
		for frame := g.base + 1; frame <= g.end(); frame++ {
			r := g.row(frame)
			_, _ = r.logged(frame)
		}
		for i, k := range g.keyframes {
			if k.frame > g.end() || i > 0 && k.frame <= g.keyframes[i-1].frame {
				t.Fatalf("keyframe %d is at frame %d", i, k.frame)
			}
		}
	})
}

func TestAStoredEntryPastTheLimitIsNotDecoded(t *testing.T) {
	var r row
	r.cells[columnDecisions] = make([]byte, MaxEntry+4) // millions of empty decisions
	if _, err := r.logged(1); !errors.Is(err, ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
}
