package replay

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// A pendingBranch is a branch that a Batch is making. It is also its Recorder's queue.
type pendingBranch struct {
	batch    *Batch
	identity schema.Identity
	header   *header
	options  RecordOptions
	every    Frame

	// A fork has these.
	from   Name
	parent schema.Identity
	fork   Frame

	// The Batch's lock guards these.
	name Name
	// start is the start state of a new recording, and pendingParent the parent if that
	// was a pending branch too. Both are let go of once the branch is stored.
	start         []byte
	pendingParent *pendingBranch
	begun         bool    // its Recorder has been returned
	stored        bool    // the store has the branch, up to the first of parts
	parts         []*part // handed in, and not durable yet
	end           Frame   // of the parts that have been handed in

	// endLiveness is the committer's. It is set while others are to see the branch as live.
	endLiveness func()

	mu      sync.Mutex
	filling *part // nil once the Recorder is closed
}

// A part is frames of a pending branch that go into one commit: all of them, for a short
// branch. It never changes once it has been handed in.
type part struct {
	branch    *pendingBranch
	base, end Frame
	fields    wire.Fields // entries, saves and metadata, as a journal has them
	keyframes []cachedState
	bytes     int64
	began     time.Time // when it got its first field
	handed    time.Time
	last      bool
}

// partOverhead is about the memory of a part and its pending branch, beside their frames.
const partOverhead = 1024

// segment returns the part as a History reads it.
func (p *part) segment() (*segment, error) {
	g := journal.NewSegment(p.base)
	for _, k := range p.keyframes {
		g.AddKeyframe(k.frame, k.state)
	}
	return g, g.Add(p.fields)
}

// handIn passes what a pending branch has taken so far to the committer, with b.mu held.
func (b *Batch) handIn(pb *pendingBranch, last bool) {
	pb.mu.Lock()
	defer pb.mu.Unlock()
	p := pb.filling
	if p == nil {
		return
	}
	p.handed, p.last = time.Now(), last
	pb.filling = &part{branch: pb, base: p.end, end: p.end, bytes: partOverhead}
	if last {
		pb.filling = nil
		delete(b.open, pb)
	}
	pb.parts, pb.end = append(pb.parts, p), p.end
	b.waiting = append(b.waiting, p)
	b.bytes += p.bytes
	b.handed++
	if len(b.waiting) == 1 || b.bytes >= b.memory/2 {
		b.signal()
	}
}

// Buffer returns memory for a snapshot.
func (pb *pendingBranch) Buffer() []byte { return []byte{} }

// Push adds a field and, unless it is nil, takes over a keyframe.
func (pb *pendingBranch) Push(tag wire.Tag, value, keyframe []byte) error {
	b := pb.batch
	pb.mu.Lock()
	p := pb.filling
	if p == nil {
		pb.mu.Unlock()
		return cmp.Or(b.failure(), errBatchClosed)
	}
	first := p.fields == nil
	if first {
		p.began, p.fields = time.Now(), make(wire.Fields, 0, 2048)
	}
	p.fields.Raw(tag, value)
	p.bytes += int64(2 + len(value) + cap(keyframe))
	if tag == journal.FieldEntry {
		p.end++
	}
	if keyframe != nil {
		p.keyframes = append(p.keyframes, cachedState{p.end, keyframe})
	}
	full, continues := p.bytes >= b.memory/4, first && p.base != pb.fork
	pb.mu.Unlock()
	if !full && !continues {
		return nil
	}
	// A long recording waits for the commits here. A short one has waited before it began.
	b.mu.Lock()
	defer b.mu.Unlock()
	if full {
		b.handIn(pb, false)
	}
	return b.await(context.Background(), b.keepsUp)
}

// Flush makes all that the pending branch has taken durable.
func (pb *pendingBranch) Flush() error {
	pb.batch.mu.Lock()
	pb.batch.handIn(pb, false)
	pb.batch.mu.Unlock()
	return pb.batch.Flush(context.Background())
}

// Close hands in the rest of the pending branch, and waits for nothing.
func (pb *pendingBranch) Close() {
	pb.batch.mu.Lock()
	defer pb.batch.mu.Unlock()
	pb.batch.handIn(pb, true)
}

// Failure returns the error that has stopped the Batch, if one has.
func (pb *pendingBranch) Failure() error { return pb.batch.failure() }

// overdue reports whether the pending branch has held frames back for as long as it may.
func (pb *pendingBranch) overdue() bool {
	pb.mu.Lock()
	defer pb.mu.Unlock()
	return pb.filling.fields != nil && time.Since(pb.filling.began) > gatherFor
}
