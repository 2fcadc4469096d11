package objects

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
)

// A gatherRequest is what a readAhead asks of a far side. Numbers are varints, and a
// name or a list of kinds has its length before it:
//
//	request   packs, then for each: name, ranges, and for each: gap since the last, size
//	          wants, then for each: ID, kinds to follow
//	reply     for each range: the pack's name, offset, size, its bytes
//
// The packs are those of the asker's manifest, and the ranges those that it has already.
type gatherRequest struct {
	has   map[string][]byteRange // sorted, with an entry for each of the asker's packs
	wants []objectbridge.Want
}

func (q gatherRequest) encode() []byte {
	out := wire.AppendInt(nil, len(q.has))
	for name, ranges := range q.has {
		out = wire.AppendInt(wire.AppendBytes(out, name), len(ranges))
		var end int64
		for _, r := range ranges {
			out, end = wire.AppendInt(wire.AppendInt(out, r.offset-end), r.size), r.end()
		}
	}
	out = wire.AppendInt(out, len(q.wants))
	for _, w := range q.wants {
		out = wire.AppendInt(append(out, w.ID[:]...), len(w.Follow))
		for _, kind := range w.Follow {
			out = append(out, byte(kind))
		}
	}
	return out
}

func decodeGatherRequest(data []byte) (gatherRequest, error) {
	const largestPack = 1 << 31
	f, q := wire.NewReader(data), gatherRequest{has: map[string][]byteRange{}}
	for n := f.Count(); n > 0 && f.Err() == nil; n-- {
		name, ranges, end := f.Text(), []byteRange{}, int64(0)
		for n := f.Count(); n > 0 && f.Err() == nil; n-- {
			r := byteRange{name, end + f.Int(largestPack), f.Int(largestPack)}
			ranges, end = append(ranges, r), r.end()
		}
		q.has[name] = ranges
	}
	for n := f.Number(maxWidth); n > 0 && f.Err() == nil; n-- {
		var id ID
		copy(id[:], f.Take(len(id)))
		var follow []pack.Kind
		for _, kind := range f.Take(f.Number(256)) {
			follow = append(follow, pack.Kind(kind))
		}
		q.wants = append(q.wants, following(objectbridge.Want{ID: id, Follow: follow}))
	}
	if err := f.Done(); err != nil {
		return q, fmt.Errorf("a request for objects is malformed: %w", err)
	}
	return q, nil
}

// covers reports whether the asker has all of a range.
func (q gatherRequest) covers(r byteRange) bool {
	ranges := q.has[r.pack]
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].end() >= r.end() })
	return i < len(ranges) && ranges[i].offset <= r.offset
}

func (s storeBridge) Gather(ctx context.Context, request []byte) (reply []byte, err error) {
	q, err := decodeGatherRequest(request)
	if err != nil {
		return nil, err
	}
	v, err := s.reload(ctx)
	if err != nil {
		return nil, err
	}
	sc := &scout{view: v, skip: map[string]bool{}, atHand: func(r byteRange) (readable, unsent bool) { return true, !q.covers(r) }}
	for _, p := range v.packs {
		sc.skip[p.name] = q.has[p.name] == nil
	}
	var w walk
	w.add(q.wants)
	p, err := w.pass(ctx, sc, 1, roundBytes)
	if err != nil {
		return nil, err
	}
	reply = make([]byte, 0, min(p.bytes+p.bytes/16, backend.MaxGather))
	for _, r := range p.unsent {
		next := wire.AppendInt(wire.AppendInt(wire.AppendBytes(reply, r.pack), r.offset), r.size)
		start := len(next)
		if int64(start)+r.size > backend.MaxGather {
			break
		}
		next = slices.Grow(next, int(r.size))[:start+int(r.size)]
		if n, _ := s.files.readAt(ctx, backend.Packs+r.pack, next[start:], r.offset); int64(n) == r.size {
			reply = next
		}
	}
	return reply, ctx.Err()
}

// gather asks the far side for all that some wants take, and keeps each part as it arrives.
func (f *fetcher) gather(ctx context.Context, wants []objectbridge.Want) error {
	v := f.store.view()
	q := gatherRequest{has: map[string][]byteRange{}, wants: wants}
	for _, p := range v.packs {
		q.has[p.name] = nil
	}
	for _, r := range f.cache.contents() {
		q.has[r.pack] = append(q.has[r.pack], r)
	}
	in, out := io.Pipe()
	asked := make(chan error, 1)
	go func() {
		asked <- f.gatherer.Gather(ctx, q.encode(), out)
		_ = out.Close()
	}()
	err := f.keepReply(bufio.NewReader(in), v)
	_ = in.Close()
	if failure := <-asked; failure != nil {
		return failure
	}
	if err != nil {
		return fmt.Errorf("%s: the far side sent a malformed reply: %w", f.store.at, err)
	}
	return nil
}

// keepReply refuses a range that is not within one of the view's packs.
func (f *fetcher) keepReply(reply *bufio.Reader, v *view) error {
	var buf []byte
	for {
		length, err := reply.ReadByte() // a name is under 128 bytes, so this is all of the varint
		if errors.Is(err, io.EOF) {
			return nil
		}
		name := make([]byte, length)
		_, nameErr := io.ReadFull(reply, name)
		offset, offsetErr := binary.ReadUvarint(reply)
		size, sizeErr := binary.ReadUvarint(reply)
		if errors.Join(err, nameErr, offsetErr, sizeErr) != nil {
			return errCutShort
		}
		p := v.entry(string(name))
		if p == nil || size == 0 || size > roundBytes || offset > uint64(p.size) || offset+size > uint64(p.size) {
			return fmt.Errorf("no pack has %d bytes at %d under the name %q", size, offset, name)
		}
		buf = slices.Grow(buf[:0], int(size))[:size]
		if _, err := io.ReadFull(reply, buf); err != nil {
			return errCutShort
		}
		f.keep(p.name, int64(offset), buf)
	}
}

var errCutShort = errors.New("it is cut short")
