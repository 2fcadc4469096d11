package schema

import (
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
)

func appendKey(dst []byte, key Key) []byte {
	return wire.AppendBytes(append(dst, byte(key.Space)), key.Name)
}

func readKey(r *wire.Reader) Key {
	var space [1]byte
	copy(space[:], r.Take(1))
	return Key{Space(space[0]), r.Text()}
}

func appendStamp(dst []byte, s Stamp) []byte {
	return wire.AppendInt(wire.AppendInt(dst, s.Author), s.Time)
}

func readStamp(r *wire.Reader) Stamp { return Stamp{readAuthor(r), r.Int64()} }

func readAuthor(r *wire.Reader) Author { return Author(r.Int(math.MaxUint32)) }

// AppendChange appends all of a change but its frame, which its place in a journal gives.
func AppendChange[F ~int64](dst []byte, c Change[F]) []byte {
	return wire.AppendBytes(appendKey(appendStamp(dst, c.Stamp), c.Key), c.Value)
}

// ReadChange reads what [AppendChange] wrote.
func ReadChange[F ~int64](r *wire.Reader, frame F) Change[F] {
	return Change[F]{Stamp: readStamp(r), Key: readKey(r), Value: r.Text(), Frame: frame}
}

// isUndated reports whether a note is as [Branch.addUndated] makes it.
func (b *Branch[F]) isUndated(key Key, n Note[F]) bool {
	return key.Space == SpaceMeta && n.Value != "" && n.Frame == 0 && n.Stamp == Stamp{Unknown, b.Written} && len(n.Seen) == 0
}

// addUndated adds metadata of format 1, which has no frames and no times. It passes
// for having held from the start, and for having been set by the branch's last write.
func (b *Branch[F]) addUndated(meta map[string]string) {
	for name, value := range meta {
		b.Notes.put(Key{SpaceMeta, name}, Note[F]{Value: value, Stamp: Stamp{Unknown, b.Written}})
	}
}

// encodeNotes returns the branch's notes as fields. Those that are still as format 1
// had them come apart as its map, so that such a branch keeps its ID.
func (b *Branch[F]) encodeNotes() (undated map[string]string, f wire.Fields) {
	undated = map[string]string{}
	for _, key := range slices.SortedFunc(maps.Keys(b.Notes.Current), compareKeys) {
		n := b.Notes.Current[key]
		if b.isUndated(key, n) {
			undated[key.Name] = n.Value
			continue
		}
		field := wire.AppendBytes(appendKey(nil, key), n.Value)
		field = appendStamp(wire.AppendInt(wire.AppendInt(field, n.Frame), n.First), n.Stamp)
		for _, s := range n.Seen {
			field = appendStamp(field, s)
		}
		f.Raw(branchNote, field)
	}
	if len(b.Notes.Past) > 0 {
		f.Raw(branchPastNotes, appendPast(nil, b.Notes.Past))
	}
	return undated, f
}

func (n *Notes[F]) readNote(r *wire.Reader) {
	key := readKey(r)
	note := Note[F]{Value: r.Text(), Frame: F(r.Int(LastFrame))}
	note.First, note.Stamp = F(r.Int(int64(note.Frame))), readStamp(r)
	for r.More() && len(note.Seen) < maxSeen {
		note.Seen = append(note.Seen, readStamp(r))
	}
	n.put(key, note)
}

func appendPast[F ~int64](dst []byte, past []PastNote[F]) []byte {
	for _, p := range past {
		dst = wire.AppendBytes(appendKey(dst, p.Key), p.Value)
		dst = wire.AppendInt(wire.AppendInt(dst, p.Frame), p.Until-p.Frame)
	}
	return dst
}

func readPast[F ~int64](r *wire.Reader) (past []PastNote[F]) {
	for r.More() {
		p := PastNote[F]{Key: readKey(r), Value: r.Text(), Frame: F(r.Int(LastFrame))}
		p.Until = p.Frame + F(r.Int(LastFrame-int64(p.Frame)))
		if p.Until == p.Frame {
			r.Fail(errors.New("a past value held at no frame"))
		}
		past = append(past, p)
	}
	return past
}

// EncodePastNotes returns a blob of the table behind [LinkPastNotes].
func EncodePastNotes[F ~int64](past []PastNote[F]) pack.Object {
	return pack.Object{Kind: KindBlob, Body: appendPast(nil, past)}
}

// DecodePastNotes reads what [EncodePastNotes] wrote.
func DecodePastNotes[F ~int64](o pack.Object) ([]PastNote[F], error) {
	r := wire.NewReader(o.Body)
	past := readPast[F](r)
	return past, r.Done()
}
