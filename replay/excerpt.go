package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/schema"
)

// An excerpt is the part of a chunk that one branch uses: from the chunk's first frame
// up to the next slot of the branch's table, or to the branch's end. A fork at 500
// that has played 100 frames has two:
//
//	1 to 500      of its parent's chunk, which may go on to 1,024
//	501 to 600    all of a chunk of its own
//
// A log is whole, full chunks, which depend on its entries alone, and then its last
// excerpts, which also depend on where it was forked. Those are all in one stretch.
type excerpt struct {
	id    objects.ID
	chunk *chunk
	last  Frame
}

// maxLastExcerpts is the most excerpts that follow a log's full chunks.
const maxLastExcerpts = 16

func (e excerpt) holds(frame Frame) bool {
	return e.chunk != nil && e.chunk.First <= frame && frame <= e.last
}

func readChunk(ctx context.Context, g refs.Getter, id objects.ID) (*chunk, error) {
	return schema.Read(ctx, g, id, schema.KindChunk, inputlog.DecodeChunk[Frame])
}

// readExcerpt returns the excerpt that holds a frame, in a log that ends at end.
func readExcerpt(ctx context.Context, chunks table, frame, end Frame) (excerpt, error) {
	s, ok, err := chunks.Floor(ctx, frame)
	if err != nil {
		return excerpt{}, err
	}
	var c *chunk
	if ok {
		c, err = readChunk(ctx, chunks.Get, s.ID)
		if err != nil {
			return excerpt{}, err
		}
	}
	if !ok || c.First != s.Frame || frame > c.Last() {
		return excerpt{}, fmt.Errorf("%w: no chunk holds that frame", ErrCorrupt)
	}
	e := excerpt{id: s.ID, chunk: c, last: min(c.Last(), end)}
	for e.last > frame {
		later, _, err := chunks.Floor(ctx, e.last)
		if err != nil {
			return excerpt{}, err
		}
		if later.Frame <= frame {
			break
		}
		e.last = later.Frame - 1
	}
	return e, nil
}

// readLastExcerpts returns the excerpt that a log ends with when it is cut at a frame, and
// those before it back to a whole, full chunk. With an error, it returns the excerpts
// after the one that it could not read.
func readLastExcerpts(ctx context.Context, chunks table, end Frame) ([]excerpt, error) {
	var excerpts []excerpt
	for last := end; last > 0 && last >= inputlog.StretchStart(end); {
		e, err := readExcerpt(ctx, chunks, last, last)
		if err != nil {
			return excerpts, err
		}
		if last < end && e.chunk.Full() && e.chunk.Last() == last {
			break
		}
		excerpts, last = slices.Insert(excerpts, 0, e), e.chunk.First-1
	}
	return excerpts, nil
}
