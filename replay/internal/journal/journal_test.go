package journal

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/framing"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/schema"
)

func sampleRow() []byte {
	r, _ := inputlog.NewRow(inputlog.Entry{
		Input:     []byte{1},
		Writes:    []inputlog.Write{{Region: "ram", Offset: 2, Data: []byte{3}}},
		Decisions: []inputlog.Decision{{Question: "q", Options: []string{"a"}, Note: "n"}},
	})
	r.SetFlags(true, true, true)
	r.Check = 7
	return r.AppendTo(nil)
}

func FuzzRecord(f *testing.F) {
	var record wire.Fields
	record.Text(fieldBranch, "a/root")
	record.Raw(FieldEntry, sampleRow())
	record.Raw(fieldKeyframe, delta.Append(nil, nil, []byte("state")))
	record.Raw(FieldSave, []byte("mind"))
	record.Map(fieldUndatedMeta, map[string]string{"k": "v"})
	f.Add([]byte(record))
	f.Fuzz(func(t *testing.T, record []byte) {
		g := SegmentOf[int64](fileName(schema.Identity{1}, 10, 0))
		_ = g.Add(record)
		for frame := g.base + 1; frame <= g.End(); frame++ {
			r := g.Row(frame)
			_, _ = r.Entry()
		}
		for i, k := range g.Keyframes {
			if k.Frame > g.End() || i > 0 && k.Frame <= g.Keyframes[i-1].Frame {
				t.Fatalf("keyframe %d is at frame %d", i, k.Frame)
			}
		}
	})
}

func TestWhatWasFlushedIsReadBack(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	at := objects.Dir(t.TempDir())
	created, err := objects.Open(ctx, at, objects.Options{Create: true})
	must(err)
	must(created.Close())
	opened, err := backend.Open(ctx, at, backend.Options{})
	must(err)
	defer opened.Close()
	store, name, id := opened.(backend.Local), schema.Name{Recording: "run", Branch: "root"}, schema.Identity{1}
	w := NewWriter(Options{Store: store, Name: name, Branch: id, End: 600, Budget: func() budget.Budget { return budget.Of(1<<30, store) }})
	must(w.Open(ctx))
	go w.Run(ctx)
	defer func() {
		w.Queue.Close()
		for feed := range w.Opened {
			t.Log("wrote", feed.File)
		}
	}()
	state := func(n int) []byte { return fmt.Appendf(nil, "the state after %d steps", n) }
	for n := range 2 * deltaChain {
		must(w.Queue.Push(FieldEntry, sampleRow(), state(n)))
	}
	must(w.Queue.Push(FieldSave, []byte("mind"), nil))
	must(w.Queue.Flush())

	listed, err := List[int64](ctx, store)
	must(err)
	segments, err := Read(ctx, store, listed.Of(id), nil)
	must(err)
	tail, end := Following(segments, 600)
	if len(tail) != 1 || end != 600+2*deltaChain {
		t.Fatalf("%d segments reach frame %d", len(tail), end)
	}
	g := tail[0]
	row := g.Row(end)
	if g.Name != name || !bytes.Equal(row.AppendTo(nil), sampleRow()) || g.Saves[0].Frame != end || string(g.Saves[0].Data) != "mind" {
		t.Errorf("read %v with the row %v and the saves %v", g.Name, row, g.Saves)
	}
	for _, n := range []int{100, 3, deltaChain, 0} {
		got, err := g.ReadKeyframe(ctx, nil, n, nil)
		must(err)
		if !bytes.Equal(got, state(n)) {
			t.Errorf("keyframe %d is %q", n, got)
		}
	}
}

func TestWithoutFrameNumbersTheCostCountsTheSoundRecords(t *testing.T) {
	var record wire.Fields
	for range 10 {
		record.Raw(FieldEntry, sampleRow())
	}
	var file []byte
	for i := range 5 {
		var err error
		file, err = framing.Append(file, int64(len(file)), record)
		if err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			file[len(file)-3] ^= 1
		}
	}
	g := SegmentOf[int64](fileName(schema.Identity{1}, 600, 0))
	_, _, g.Damage = framing.Read(file, 0)
	g.countWritten(file)
	if cost := LossAfter([]*Segment[int64]{g}, 600).Cost(); cost != "at least frames 601 to 640" {
		t.Errorf("the cost is %s", cost)
	}
}
