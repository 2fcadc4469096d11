package inputlog

import (
	"fmt"
	"testing"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/internal/testkit/roundtrip"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

var sample = Entry{Input: []byte{1}, Writes: []Write{{"ram", 2, []byte{3}}}, Decisions: []Decision{{"q", []string{"a"}, 0, "n"}}}

func sampleRow() Row {
	r, _ := NewRow(sample)
	r.SetFlags(true, true, true)
	r.Check = 7
	return r
}

func FuzzChunk(f *testing.F) {
	c := &Chunk[int64]{Before: objects.ID{1}, First: 1025}
	c.Add(sampleRow())
	c.Add(Row{})
	roundtrip.Fuzz(f, c.Encode(), DecodeChunk[int64], func(c *Chunk[int64]) pack.Object {
		for frame := c.First; frame <= c.Last(); frame++ {
			r := c.Row(frame)
			_, _ = r.Entry()
		}
		return c.Encode()
	})
}

func TestARowComesBackAsItWasWritten(t *testing.T) {
	written := sampleRow()
	read := ReadRow(wire.NewReader(written.AppendTo(nil)))
	if !read.Equal(&written) || !read.Has(FlagKeyframe) || read.Check != 7 {
		t.Fatalf("%+v came back as %+v", written, read)
	}
	e, err := read.Entry()
	if err != nil || fmt.Sprint(e) != fmt.Sprint(sample) {
		t.Fatalf("%+v came back as %+v: %v", sample, e, err)
	}
}

func TestAStoredEntryPastTheLimitIsNotDecoded(t *testing.T) {
	var r Row
	r.cells[columnDecisions] = make([]byte, MaxEntry+4) // millions of empty decisions
	if _, err := r.Entry(); err == nil {
		t.Fatal("it was decoded")
	}
}

func ExampleChunk() {
	held, _ := NewRow(Entry{Input: []byte("A")})
	c := &Chunk[int64]{First: 1}
	for !c.Full() {
		c.Add(held)
	}
	stored := c.Encode()
	read, _ := DecodeChunk[int64](stored)
	row := read.Row(500)
	entry, _ := row.Entry()
	fmt.Printf("%d frames in %d bytes; entry 500 holds %s\n", read.Last(), len(stored.Body), entry.Input)
	// Output: 1024 frames in 24 bytes; entry 500 holds A
}
