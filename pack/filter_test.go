package pack

import (
	"bytes"
	"io"
	"testing"
)

type readCounter struct {
	io.ReaderAt
	reads int
}

func (c *readCounter) ReadAt(p []byte, offset int64) (int, error) {
	c.reads++
	return c.ReaderAt.ReadAt(p, offset)
}

func TestPackThatIsSearchedOftenSeldomReadsForAMissAndStillFindsAll(t *testing.T) {
	const count = 5000
	s := newSample(t, false)
	var ids []ID
	for n := range count {
		ids = append(ids, s.add(node(n), Hint{}))
	}
	data := s.finish()
	file := &readCounter{ReaderAt: bytes.NewReader(data)}
	r, err := NewReader(file, int64(len(data)), ReaderOptions{Cache: NewCache(0)})
	if err != nil {
		t.Fatal(err)
	}
	for n := range count {
		if _, ok, err := r.Find(node(count + n).ID()); ok || err != nil {
			t.Fatalf("found an absent object: %v, %v", ok, err)
		}
	}
	if file.reads > count/5 {
		t.Errorf("%d misses took %d reads", count, file.reads)
	}
	for want, id := range ids {
		if got, ok, err := r.Find(id); got != want || !ok || err != nil {
			t.Fatalf("object %d was found at %d: %v, %v", want, got, ok, err)
		}
	}
}
