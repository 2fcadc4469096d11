package replay

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/framing"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
)

// The fields of a journal's records. All but an entry belong to the frame of
// the entry before them.
const (
	journalBranch   wire.Tag = iota + 1 // the branch's name; the first field
	journalEntry                        // a row
	journalKeyframe                     // a delta: see deltaBase
	journalSave                         // a bot's state
	journalMeta                         // a map
)

// deltaChain bounds how many deltas it takes to read a journal's keyframe.
const deltaChain = 64

// deltaBase returns which of a journal's keyframes the nth is a delta of, or -1.
func deltaBase(n int) int {
	if n > 0 && n%deltaChain == 0 {
		return 0
	}
	return n - 1
}

// A segment is what one journal file holds: a branch's frames after base.
type segment struct {
	file   string
	branch string // an identity
	base   Frame
	offset int64 // how far the file has been read
	damage error

	name      Name
	rows      [][]byte
	keyframes []journaled
	saves     []journaled
	meta      map[string]string

	// The keyframe that was decoded last, and a buffer for the next.
	decoded     int
	state, next []byte
}

// journaled is a keyframe or a save that is in a journal.
type journaled struct {
	frame Frame
	data  []byte
	id    objects.ID // set once a transaction holds it
}

// newSegment names a writer's nth journal. The names sort in the order of
// writing, even where saves have filled a journal that has no entry.
func newSegment(id identity, base Frame, n uint32) *segment {
	file := fmt.Sprintf("%s%s-%016x-%08x%.8s.log", backend.Journals, id, int64(base), n, newIdentity())
	return &segment{file: file, branch: id.String(), base: base, decoded: -1}
}

// segmentOf returns the unread segment of a journal, or nil for any other file.
func segmentOf(file string) *segment {
	parts := strings.Split(strings.TrimPrefix(file, backend.Journals), "-")
	if len(parts) != 3 || !strings.HasSuffix(file, ".log") || backend.CheckName(file) != nil || backend.CheckLease(parts[0]) != nil {
		return nil
	}
	base, err := strconv.ParseInt(parts[1], 16, 64)
	if err != nil || base > lastFrame {
		return nil
	}
	return &segment{file: file, branch: parts[0], base: Frame(base), decoded: -1}
}

func (g *segment) end() Frame { return g.base + Frame(len(g.rows)) }

func (g *segment) row(frame Frame) row { return readRow(wire.NewReader(g.rows[frame-g.base-1])) }

// add takes in one record, and keeps its bytes.
func (g *segment) add(record []byte) error {
	_, err := wire.ReadFields(record, func(tag wire.Tag, r *wire.Reader) bool {
		switch tag {
		case journalBranch:
			name, err := ParseName(string(r.Rest()))
			r.Fail(err)
			g.name = name
		case journalEntry:
			data := r.Rest()
			in := wire.NewReader(data)
			readRow(in)
			r.Fail(in.Done())
			if r.Err() == nil {
				g.rows = append(g.rows, data)
			}
		case journalKeyframe:
			n := len(g.keyframes)
			if n > 0 && g.keyframes[n-1].frame == g.end() {
				r.Fail(errors.New("a frame has two keyframes"))
				break
			}
			g.keyframes = append(g.keyframes, journaled{frame: g.end(), data: r.Rest()})
		case journalSave:
			g.saves = slices.DeleteFunc(g.saves, func(s journaled) bool { return s.frame == g.end() })
			g.saves = append(g.saves, journaled{frame: g.end(), data: r.Rest()})
		case journalMeta:
			if g.meta == nil {
				g.meta = map[string]string{}
			}
			maps.Copy(g.meta, r.Map())
		default:
			return false
		}
		return true
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}

// keyframe returns the nth keyframe's state, which is valid until the next call.
func (g *segment) keyframe(n int) ([]byte, error) {
	var chain []int
	from := n
	for ; from >= 0 && from != g.decoded; from = deltaBase(from) {
		chain = append(chain, from)
	}
	if from < 0 {
		g.state = g.state[:0]
	}
	for _, i := range slices.Backward(chain) {
		state, err := delta.Apply(g.next[:0], g.state, g.keyframes[i].data, MaxSnapshot)
		if err != nil {
			g.decoded = -1
			return nil, fmt.Errorf("%w: the keyframe at %d in %s: %w", ErrCorrupt, g.keyframes[i].frame, g.file, err)
		}
		g.state, g.next, g.decoded = state, g.state, i
	}
	return g.state, nil
}

// catchUp reads what has been added to the file. Damage ends the segment where
// it starts, and is kept in g.damage.
func (g *segment) catchUp(ctx context.Context, live backend.Live) error {
	for suspect := int64(-1); g.damage == nil; {
		data, err := live.Tail(ctx, g.file, g.offset)
		if err != nil {
			return err
		}
		records, end, err := framing.Read(data, g.offset)
		for _, record := range records {
			if err := g.add(record); err != nil {
				g.damage = fmt.Errorf("%s: %w", g.file, err)
				return nil
			}
		}
		g.offset = end
		if !errors.Is(err, ErrCorrupt) {
			return err
		}
		// A read that overlaps two writes looks like damage, but only once.
		if suspect == end {
			g.damage = fmt.Errorf("%s: %w", g.file, err)
		}
		suspect = end
	}
	return nil
}

// journals holds the segments in a store by their branch's identity, in order.
type journals map[string][]*segment

// listJournals returns the store's segments, unread. To miss no frame that is
// being sealed, list them before reading the branch.
func (s *Store) listJournals(ctx context.Context) (journals, error) {
	_, ok := s.backend.(backend.Live)
	if !ok {
		return nil, nil
	}
	files, err := s.backend.List(ctx, backend.Journals)
	if err != nil {
		return nil, fmt.Errorf("list the journals of %s: %w", s.at, err)
	}
	found := journals{}
	for _, f := range files {
		g := segmentOf(f.Name)
		if g != nil {
			found[g.branch] = append(found[g.branch], g)
		}
	}
	return found, nil
}

// errSealed means that a journal went away while it was being read.
var errSealed = errors.New("a journal was sealed")

// readSegments reads listed segments, going on from the known ones where it can.
func (s *Store) readSegments(ctx context.Context, listed, known []*segment) ([]*segment, error) {
	listed = slices.Clone(listed)
	for i, g := range listed {
		j := slices.IndexFunc(known, func(k *segment) bool { return k.file == g.file })
		if j >= 0 {
			listed[i] = known[j]
		}
		err := listed[i].catchUp(ctx, s.backend.(backend.Live))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errSealed
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", g.file, err)
		}
	}
	return listed, nil
}

// following returns the segments that carry a log on from end without a gap,
// and the frame that they reach.
func following(segments []*segment, end Frame) ([]*segment, Frame) {
	var tail []*segment
	for _, g := range segments {
		if g.base <= end && g.end() >= end {
			tail, end = append(tail, g), g.end()
		}
	}
	return tail, end
}

func branchLease(branch string) string { return "branch-" + branch }

// isLive reports whether a recorder is writing to a branch that has journals.
func (s *Store) isLive(ctx context.Context, j journals, branch string) (bool, error) {
	if len(j[branch]) == 0 {
		return false, nil
	}
	return s.backend.(backend.Live).Leased(ctx, branchLease(branch))
}
