package valuepage

import (
	"math"
	"slices"
	"testing"

	"github.com/reel/reel/pack"
)

func sample() *Sheet[int64] {
	s := NewSheet[int64](1, nil)
	for frame := int64(1); frame < 400; frame += 1 + frame%2 {
		s.Add(Row[int64]{frame, AppendValue(AppendValue(nil, "noise", math.Sqrt(float64(frame))), "level", float64(frame/100))})
	}
	return s
}

func TestACutPageSharesItsBulk(t *testing.T) {
	whole, bulk := sample().Page(nil)
	sheet, err := whole.SheetUpTo(300, bulk)
	if err != nil {
		t.Fatal(err)
	}
	cut, newBulk := sheet.Page(whole)
	cut, err = Decode[int64](cut.Encode())
	if err != nil || bulk == nil || newBulk != nil || cut.Bulk != whole.Bulk {
		t.Fatalf("the cut page is %+v, with %d new bytes: %v", cut, len(newBulk), err)
	}
	got, err := cut.Read(cut.Column("noise"), bulk)
	if err != nil || len(got) != 300 || got[299] != math.Sqrt(300) && !math.IsNaN(got[299]) || got[0] != 1 || cut.Column("level").Max > 3 {
		t.Errorf("it holds %v: %v", got, err)
	}
}

func TestARowOfAnotherStretchBeginsAPage(t *testing.T) {
	s := sample()
	took := []bool{s.Add(Row[int64]{Frames - 1, AppendValue(nil, "x", 1)}), s.Add(Row[int64]{Frames, AppendValue(nil, "x", 1)})}
	if !slices.Equal(took, []bool{true, false}) || s.Last != Frames-1 {
		t.Errorf("it took %v, and ends at %d", took, s.Last)
	}
}

func FuzzDecode(f *testing.F) {
	p, bulk := sample().Page(nil)
	f.Add(p.Encode().Body, bulk)
	f.Fuzz(func(t *testing.T, body, bulk []byte) {
		p, err := Decode[int64](pack.Object{Body: body})
		if err != nil {
			return
		}
		if s, err := p.SheetUpTo(p.Last, bulk); err == nil && s.Last-s.First >= Frames {
			t.Errorf("a page has the frames %d to %d", s.First, s.Last)
		}
	})
}
