package schema

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/roundtrip"
	"github.com/reel/reel/objects"
)

func FuzzHeader(f *testing.F) {
	info := emu.Info{Name: "m", Options: map[string]string{"k": "v"}, Buttons: []string{"a"}, FrameRate: emu.Rate{Num: 60, Den: 1}, Inexact: true}
	h := &Header{Machine: info, Regions: []Region{{"ram", 1 << 63, 9}}, Check: "ram", Start: objects.ID{1}}
	roundtrip.Fuzz(f, h.Encode(), DecodeHeader, (*Header).Encode)
}

func FuzzRecording(f *testing.F) {
	tiers := []Tier[int64]{{5 * time.Minute, 120}, {time.Hour, 600}, {0, 1800}}
	r := &Recording[int64]{Identity: Identity{1}, Created: 5, Pinned: true, Tiers: tiers, ROMPath: "a.nes", unknownLinks: []objects.ID{{2}}}
	r.Unknown.Text(99, "from a later version")
	roundtrip.Fuzz(f, r.Encode(), DecodeRecording[int64], (*Recording[int64]).Encode)
}

func FuzzBranch(f *testing.F) {
	b := &Branch[int64]{
		Identity: Identity{1}, Parent: Identity{2}, Fork: 3, End: 4, Notes: someNotes(),
		Runs: []Run[int64]{{3, "bot", 9, nil}}, Links: map[string]objects.ID{LinkKeyframes: {1}, "@map": {2}, "later": {3}},
	}
	b.Unknown.Text(99, "from a later version")
	roundtrip.Fuzz(f, b.Encode(), DecodeBranch[int64], (*Branch[int64]).Encode)
}

func FuzzEvictions(f *testing.F) {
	roundtrip.Fuzz(f, EncodeEvictions([]Eviction{{Recording: "old", Branches: 2, Bytes: 9}}), DecodeEvictions, EncodeEvictions)
}

func TestABranchComesBackAsItWasWritten(t *testing.T) {
	b := &Branch[int64]{
		Identity: Identity{1}, Origin: Identity{2}, Parent: Identity{3}, Fork: 4, End: 5, Keyframes: 6, KeyframeEvery: 7, Written: 8,
		Notes: someNotes(), Authors: Authors[int64]{[]Take[int64]{{Maker, 2}}, 77},
		Runs: []Run[int64]{{3, "bot", 9, map[string]string{"o": "p"}}}, Links: map[string]objects.ID{"@map": {1}},
	}
	read, err := DecodeBranch[int64](b.Encode())
	if err != nil || !reflect.DeepEqual(read, b) {
		t.Fatalf("%+v came back as %+v: %v", b, read, err)
	}
}

func ExampleName_Ref() {
	name, _ := ParseName("run/root")
	fmt.Println(RecordingRef(name.Recording), name.Ref())
	// Output: run/ run/root
}

func FuzzTombstones(f *testing.F) {
	list := []Tombstone[int64]{TombstoneOf(Identity{1}, &Branch[int64]{Identity: Identity{2}, End: 9}, true)}
	roundtrip.Fuzz(f, EncodeTombstones(list), DecodeTombstones[int64], EncodeTombstones[int64])
}
