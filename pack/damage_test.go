package pack

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/storage/wire"
)

// recording builds a small pack with every kind of part: a start state,
// keyframes in a block with a table, objects that link to them, and with
// enough nodes, buckets.
func recording(t testing.TB, nodes int) (*sample, []byte) {
	s, g := newSample(t, true), newGame(1, 600, 4)
	keyframes := s.play(g, s.start(g), 24)
	s.add(node(0, append(keyframes, ID{7})...), Hint{})
	for i := range nodes {
		s.add(node(i, s.ids[len(s.ids)-1]), Hint{})
	}
	return s, s.finish()
}

func wantCorrupt(t *testing.T, at int, err error) {
	t.Helper()
	if !errors.Is(err, ErrCorrupt) || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "a.pack") {
		t.Fatalf("byte %d: got error %v, want ErrCorrupt with the file's name", at, err)
	}
}

func TestEveryFlippedByteIsFound(t *testing.T) {
	t.Run("one page", func(t *testing.T) { flipBytes(t, 0, 1) })
	t.Run("with buckets", func(t *testing.T) { flipBytes(t, 104, 17) })
}

func flipBytes(t *testing.T, nodes, step int) {
	s, sound := recording(t, nodes)
	dir := open(t, sound).dir
	keyframes := s.entries[1].block.where
	for at := 0; at < len(sound); at += step {
		file := slices.Clone(sound)
		file[at] ^= 1 << (at % 8)
		r, err := NewReader(bytes.NewReader(file), int64(len(file)), ReaderOptions{Name: "a.pack"})
		if err != nil {
			wantCorrupt(t, at, err)
			continue
		}
		var lost []int
		for i, id := range s.ids {
			o, err := r.Get(id)
			if err == nil && o.ID() == id {
				continue
			}
			if wantCorrupt(t, at, err); !strings.Contains(err.Error(), id.String()) {
				t.Fatalf("byte %d: %v does not name the object", at, err)
			}
			lost = append(lost, i)
		}
		damage, err := r.Verify(t.Context())
		if len(damage) == 0 || err != nil {
			t.Fatalf("byte %d: Verify = %v, %v", at, damage, err)
		}
		var reported []int
		for _, d := range damage {
			if wantCorrupt(t, at, d.Err); d.Ordinal >= 0 {
				reported = append(reported, d.Ordinal)
			}
		}
		if !slices.Equal(reported, lost) {
			t.Fatalf("byte %d: Verify reports %v, and reads lose %v", at, reported, lost)
		}

		inKeyframes := at >= keyframes.offset && at < keyframes.end()
		inPlaces := at >= dir.places[0] && at < dir.buckets[0]
		if at >= dir.blocksEnd && !inPlaces && len(lost) > 0 {
			t.Fatalf("byte %d, in an ID or a bucket, cost %v", at, lost)
		}
		for _, i := range lost {
			if info, err := r.Stat(i); inKeyframes && (!info.Spare || err != nil) {
				t.Fatalf("byte %d, in a keyframe, cost number %d: %+v, %v", at, i, info, err)
			}
		}
	}
}

func TestLostIDsAndBlocksTogetherAreNeverAMiss(t *testing.T) {
	s, file := recording(t, 0)
	file[s.entries[1].block.where.offset+9]++
	file[open(t, file).dir.blocksEnd+40]++
	_, _, err := open(t, file).Find(s.ids[1])
	wantCorrupt(t, 0, err)
}

func TestNothingVitalDependsOnASpareObject(t *testing.T) {
	s, g := newSample(t, false), newGame(1, 8000, 40)
	spare := s.keyframe(g.state)
	vital := s.add(Object{Kind: kindState, Body: g.step()}, Hint{Like: []ID{spare}})
	file := s.finish()
	file[s.entries[0].block.where.offset+9]++
	r := open(t, file)
	_, err := r.Get(spare)
	wantCorrupt(t, 0, err)
	if _, err := r.Get(vital); err != nil {
		t.Error(err)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	_, file := recording(t, 0)
	for n := range file {
		for _, size := range []int{n, len(file)} {
			_, err := NewReader(bytes.NewReader(file[:n]), int64(size), ReaderOptions{Name: "a.pack"})
			wantCorrupt(t, n, err)
		}
	}
}

func TestVerifyDoesNotTrustTheCache(t *testing.T) {
	s, file := recording(t, 0)
	r := open(t, file)
	if _, err := r.Get(s.ids[5]); err != nil {
		t.Fatal(err)
	}
	for _, at := range []int{20, len(file) - 1} {
		file[at]++
		if damage, err := r.Verify(t.Context()); len(damage) == 0 || err != nil {
			t.Errorf("byte %d: Verify = %v, %v", at, damage, err)
		}
		file[at]--
	}
}

func TestAWrongHintedIDIsFoundOnReading(t *testing.T) {
	s := newSample(t, false)
	s.add(node(1), Hint{ID: ID{1}})
	_, err := open(t, s.finish()).Get(ID{1})
	wantCorrupt(t, 0, err)
}

func TestNewerFormatsAreToldFromDamage(t *testing.T) {
	s, sound := recording(t, 0)
	size, _ := directorySize(sound)
	file := slices.Clone(sound)
	file[len(file)-footerSize+4]++
	appendChecksum(file[:len(file)-checksumSize], len(file)-size)
	if _, err := NewReader(bytes.NewReader(file), int64(len(file)), ReaderOptions{}); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a newer version: %v", err)
	}

	where := s.entries[0].block.where
	sound[where.offset]++
	appendChecksum(sound[:where.end()-checksumSize], where.offset)
	if _, err := open(t, sound).Read(0, nil); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a newer codec: %v", err)
	}
}

var errUnplugged = errors.New("unplugged")

type failingFile struct {
	io.ReaderAt
	left int // reads before the one that fails
}

func (f *failingFile) ReadAt(p []byte, off int64) (int, error) {
	if f.left--; f.left == -1 {
		return 0, errUnplugged
	}
	return f.ReaderAt.ReadAt(p, off)
}

func TestIOErrorsAreNotDamage(t *testing.T) {
	s, file := recording(t, 1500)
	use := func(f io.ReaderAt) error {
		r, err := NewReader(f, int64(len(file)), ReaderOptions{})
		if err != nil {
			return err
		}
		if _, err := r.Get(s.ids[25]); err != nil {
			return err
		}
		damage, err := r.Verify(t.Context())
		if len(damage) != 0 {
			t.Fatalf("Verify found %v", damage)
		}
		return err
	}
	for n := 0; ; n++ {
		f := &failingFile{bytes.NewReader(file), n}
		err := use(f)
		if f.left >= 0 && err == nil {
			return
		}
		if !errors.Is(err, errUnplugged) || errors.Is(err, ErrCorrupt) {
			t.Fatalf("read %d failed, and the error is %v", n, err)
		}
	}
}

func TestVerifyStopsWhenCancelled(t *testing.T) {
	_, file := recording(t, 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := open(t, file).Verify(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Verify: %v", err)
	}
}

func TestSectionsCannotOutgrowTheirClaim(t *testing.T) {
	honest, err := quick.appendSections(nil, make([]byte, 1<<20))
	if err != nil {
		t.Fatal(err)
	}
	f := wire.NewReader(honest)
	f.Number(maxSection)
	rest := f.Rest()
	for _, claim := range []int{1000, 1<<20 - 1, 1<<20 + 1, maxSection, maxSection + 1} {
		if _, err := takeSection(wire.NewReader(append(appendNumbers(nil, claim), rest...))); !errors.Is(err, ErrCorrupt) {
			t.Errorf("a claim of %d bytes: %v", claim, err)
		}
	}
}
