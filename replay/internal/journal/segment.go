package journal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/framing"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
	"github.com/reel/reel/replay/internal/valuepage"
)

// The fields of a journal's records. All but an entry belong to the frame of
// the entry before them.
const (
	fieldBranch      wire.Tag = iota + 1 // the branch's name; the first field
	FieldEntry                           // a row, and then the frame's values
	fieldKeyframe                        // a small state, as a delta: see deltaBase
	FieldSave                            // a bot's state
	fieldUndatedMeta                     // a map, as format 1 wrote metadata
	fieldReached                         // the frame of the last entry so far; the last field of each record
	fieldTree                            // a large state: see appendTree
	fieldFollows                         // the mark of the entry that led to the base; in the first record
	FieldNote                            // a change to the branch's notes
	FieldTake                            // the author of the entries that follow
)

// deltaChain bounds how many deltas it takes to read a journal's keyframe.
const deltaChain = 64

// deltaBase returns which of a journal's small keyframes the nth is a delta of, or -1.
func deltaBase(n int) int {
	if n > 0 && n%deltaChain == 0 {
		return 0
	}
	return n - 1
}

// A Segment is what one journal file holds: a branch's frames after base. One with
// the base 600 and 90 rows holds entries 601 to 690, and the keyframes and saves
// that came with them. It is not safe for concurrent use.
type Segment[F ~int64] struct {
	File     string
	BranchID string // the branch's identity, as text
	base     F
	offset   int64 // how far the file has been read
	Damage   error
	// With damage, written is the last frame that is known to have been in the file,
	// and uncounted says that there were more.
	written   F
	uncounted bool
	branchEnd F // when the file was set aside, if it was

	Name      schema.Name
	follows   []byte // see fieldFollows; nil in a journal of format 1
	rows      [][]byte
	Keyframes []Item[F]
	Saves     []Item[F]
	Values    []valuepage.Row[F] // of the frames that have any
	Changes   []schema.Change[F]
	// Author, unless it is unknown, began a take at the segment's base. Otherwise the last take goes on.
	Author schema.Author

	parts  treeParts // of the large keyframes
	deltas [][]byte  // the small ones
	// The small keyframe that was decoded last, and a buffer for the next.
	decoded     int
	state, next []byte
}

// An Item is a keyframe or a save that is in a journal.
type Item[F ~int64] struct {
	Frame F
	Data  []byte // of a save
	// ID is known from the start for a large keyframe, and else once a transaction holds it.
	ID objects.ID

	whole  []byte // the state of one that never was in a file
	large  bool
	before objects.ID // the keyframe that a large one stands on
	delta  int        // which of the segment's deltas a small one is
}

// fileName names a writer's nth journal. The names sort in the order of
// writing, even where saves have filled a journal that has no entry.
func fileName(branch schema.Identity, base int64, n uint32) string {
	return fmt.Sprintf("%s%s-%016x-%08x%.8s.log", backend.Journals, branch, base, n, schema.NewIdentity())
}

// NewSegment returns an empty segment that has no file, for frames that are kept in memory.
func NewSegment[F ~int64](base F) *Segment[F] { return &Segment[F]{base: base, decoded: -1} }

// AddKeyframe gives a segment without a file its next keyframe, and keeps the state's bytes.
func (g *Segment[F]) AddKeyframe(frame F, state []byte) {
	g.Keyframes = append(g.Keyframes, Item[F]{Frame: frame, whole: state})
}

// SegmentOf returns the unread segment of a journal, or nil for any other file.
func SegmentOf[F ~int64](file string) *Segment[F] {
	parts := strings.Split(strings.TrimPrefix(file, backend.Journals), "-")
	if len(parts) != 3 || !strings.HasSuffix(file, activeSuffix) || backend.CheckName(file) != nil || backend.CheckLease(parts[0]) != nil {
		return nil
	}
	base, err := strconv.ParseInt(parts[1], 16, 64)
	if err != nil || base > schema.LastFrame {
		return nil
	}
	return &Segment[F]{File: file, BranchID: parts[0], base: F(base), decoded: -1}
}

// Base returns the frame before the segment's first.
func (g *Segment[F]) Base() F { return g.base }

// End returns the segment's last frame.
func (g *Segment[F]) End() F { return g.base + F(len(g.rows)) }

// Row returns the row that leads to one of the segment's frames.
func (g *Segment[F]) Row(frame F) inputlog.Row {
	return inputlog.ReadRow(wire.NewReader(g.rows[frame-g.base-1]))
}

// AgreesAt reports whether row may be the one that leads to a frame, from the segment's base to its end.
func (g *Segment[F]) AgreesAt(frame F, row *inputlog.Row) bool {
	if frame == g.base {
		return g.follows == nil || bytes.Equal(g.follows, markOf(row))
	}
	own := g.Row(frame)
	return own.Equal(row)
}

// markOf returns the mark of a row, by which a journal tells its own branch
// from another future of the same length.
func markOf(row *inputlog.Row) []byte {
	return binary.LittleEndian.AppendUint64(nil, xxh3.Hash(row.AppendTo(nil)))
}

// NameFor returns the name that makes the segment's file a journal of another branch.
func (g *Segment[F]) NameFor(branch schema.Identity) string {
	return strings.Replace(g.File, g.BranchID, branch.String(), 1)
}

// Add takes in one record, and keeps its bytes.
func (g *Segment[F]) Add(record []byte) error {
	_, err := wire.ReadFields(record, func(tag wire.Tag, r *wire.Reader) bool {
		switch tag {
		case fieldBranch:
			name, err := schema.ParseName(string(r.Rest()))
			r.Fail(err)
			g.Name = name
		case fieldFollows:
			g.follows = r.Rest()
		case FieldEntry:
			g.addEntry(r)
		case fieldKeyframe, fieldTree:
			n := len(g.Keyframes)
			if n > 0 && g.Keyframes[n-1].Frame == g.End() {
				r.Fail(errors.New("a frame has two keyframes"))
				break
			}
			g.addKeyframe(tag, r)
		case FieldSave:
			g.Saves = slices.DeleteFunc(g.Saves, func(s Item[F]) bool { return s.Frame == g.End() })
			g.Saves = append(g.Saves, Item[F]{Frame: g.End(), Data: r.Rest()})
		case fieldUndatedMeta:
			for name, value := range r.Map() {
				g.Changes = append(g.Changes, schema.Change[F]{Key: schema.Key{Space: schema.SpaceMeta, Name: name}, Value: value, Frame: g.End()})
			}
		case FieldNote:
			c := schema.ReadChange(r, g.End())
			if r.Err() == nil {
				g.Changes = append(g.Changes, c)
			}
		case FieldTake:
			g.Author = schema.Author(r.Int(math.MaxUint32))
		default:
			return false
		}
		return true
	})
	if err != nil {
		return fmt.Errorf("%w: %w", pack.ErrCorrupt, err)
	}
	return nil
}

func (g *Segment[F]) addEntry(r *wire.Reader) {
	data := r.Rest()
	in, count := wire.NewReader(data), 0
	inputlog.ReadRow(in)
	values := data[len(data)-in.Len():]
	valuepage.ReadRow(in, func([]byte, float64) { count++ })
	r.Fail(in.Done())
	if count > valuepage.MaxNames {
		r.Fail(errors.New("a frame has too many values"))
	}
	if r.Err() != nil {
		return
	}
	g.rows = append(g.rows, data)
	if count > 0 {
		g.Values = append(g.Values, valuepage.Row[F]{Frame: g.End(), Data: values})
	}
}

func (g *Segment[F]) addKeyframe(tag wire.Tag, r *wire.Reader) {
	k := Item[F]{Frame: g.End(), large: tag == fieldTree}
	if k.large {
		k.ID, k.before = g.parts.addTree(r)
	} else {
		k.delta, g.deltas = len(g.deltas), append(g.deltas, r.Rest())
	}
	if r.Err() == nil {
		g.Keyframes = append(g.Keyframes, k)
	}
}

// ReadKeyframe returns the nth keyframe's state, in buf's capacity if it can. From
// must have the segment laid over it: see [Over].
func (g *Segment[F]) ReadKeyframe(ctx context.Context, from statetree.Source, n int, buf []byte) ([]byte, error) {
	k := g.Keyframes[n]
	if k.large {
		return statetree.Read(ctx, from, k.ID, buf)
	}
	state, err := g.decodeSmall(k)
	return append(buf[:0], state...), err
}

// CopyKeyframe stores the nth keyframe, and returns its ID. From is as for
// [Segment.ReadKeyframe], and like as for a [statetree.Writer].
func (g *Segment[F]) CopyKeyframe(ctx context.Context, w statetree.Writer, from statetree.Source, n int, like objects.ID) (objects.ID, error) {
	k := g.Keyframes[n]
	if k.large {
		return k.ID, w.Copy(ctx, from, k.ID, like)
	}
	if !k.ID.IsZero() {
		has, err := w.Tx.Has(k.ID, w.Spare)
		if has || err != nil {
			return k.ID, err
		}
	}
	bytes, err := g.decodeSmall(k)
	if err != nil {
		return objects.ID{}, err
	}
	state := statetree.Split(bytes, nil)
	return state.ID, w.Put(ctx, state, like)
}

// decodeSmall returns the state of a fieldKeyframe, which is valid until the next call.
// Older journals have states of any size in such fields.
func (g *Segment[F]) decodeSmall(k Item[F]) ([]byte, error) {
	if k.whole != nil {
		return k.whole, nil
	}
	var chain []int
	from := k.delta
	for ; from >= 0 && from != g.decoded; from = deltaBase(from) {
		chain = append(chain, from)
	}
	if from < 0 {
		g.state = g.state[:0]
	}
	for _, i := range slices.Backward(chain) {
		state, err := delta.Apply(g.next[:0], g.state, g.deltas[i], pack.MaxBody)
		if err != nil {
			g.decoded = -1
			return nil, fmt.Errorf("%w: the keyframe at %d in %s: %w", pack.ErrCorrupt, k.Frame, g.File, err)
		}
		g.state, g.next, g.decoded = state, g.state, i
	}
	return g.state, nil
}

// catchUp reads what has been added to the file. Damage ends the segment where
// it starts, and is kept in g.Damage.
func (g *Segment[F]) catchUp(ctx context.Context, live backend.Live) error {
	if err := g.readToDamage(ctx, live); err != nil || g.Damage == nil {
		return err
	}
	file, err := live.Tail(ctx, g.File, 0)
	if err == nil {
		g.countWritten(file)
	}
	return err
}

func (g *Segment[F]) readToDamage(ctx context.Context, live backend.Live) error {
	for suspect := int64(-1); g.Damage == nil; {
		data, err := live.Tail(ctx, g.File, g.offset)
		if err != nil {
			return err
		}
		records, end, err := framing.Read(data, g.offset)
		for _, record := range records {
			if err := g.Add(record); err != nil {
				g.Damage = fmt.Errorf("%s: %w", g.File, err)
				return nil
			}
		}
		g.offset = end
		if !errors.Is(err, pack.ErrCorrupt) {
			return err
		}
		// A read that overlaps two writes looks like damage, but only once.
		if suspect == end {
			g.Damage = fmt.Errorf("%s: %w", g.File, err)
		}
		suspect = end
	}
	return nil
}

// PutKeyframes puts the segment's keyframes from the nth on, ahead of its sealing.
// It takes on trust what a large one stands on, and passes over one that it cannot
// read, so the sealing must still copy each. That then finds little left to do.
func (g *Segment[F]) PutKeyframes(ctx context.Context, w statetree.Writer, n int) error {
	for ; n < len(g.Keyframes); n++ {
		k := &g.Keyframes[n]
		like := k.before
		if !k.large && n > 0 {
			like = g.Keyframes[n-1].ID
		}
		id, err := g.CopyKeyframe(ctx, w, Over(w.Store, g), n, like)
		if k.large && errors.Is(err, pack.ErrCorrupt) {
			continue
		}
		if err != nil {
			return err
		}
		k.ID = id
	}
	return nil
}
