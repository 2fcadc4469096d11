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

// A draft is a branch that a Batch is making. It is also its Recorder's queue.
type draft struct {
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
	// start is the start state of a new recording, and parentDraft the parent if that
	// was a draft too. Both are let go of once the branch is stored.
	start       []byte
	parentDraft *draft
	begun       bool    // its Recorder has been returned
	stored      bool    // the store has the branch, up to the first of parts
	parts       []*part // handed in, and not durable yet
	end         Frame   // of the parts that have been handed in

	// endLiveness is the committer's. It is set while others are to see the branch as live.
	endLiveness func()

	mu      sync.Mutex
	filling *part // nil once the Recorder is closed
}

// A part is frames of a draft that go into one commit: all of them, for a short
// branch. It never changes once it has been handed in.
type part struct {
	draft     *draft
	base, end Frame
	fields    wire.Fields // entries, saves and metadata, as a journal has them
	keyframes []cachedState
	bytes     int64
	began     time.Time // when it got its first field
	handed    time.Time
	last      bool
}

// partOverhead is about the memory of a part and its draft, beside their frames.
const partOverhead = 1024

// segment returns the part as a History reads it.
func (p *part) segment() (*segment, error) {
	g := journal.NewSegment(p.base)
	for _, k := range p.keyframes {
		g.AddKeyframe(k.frame, k.state)
	}
	return g, g.Add(p.fields)
}

// handIn passes what a draft has taken so far to the committer, with b.mu held.
func (b *Batch) handIn(d *draft, last bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.filling
	if p == nil {
		return
	}
	p.handed, p.last = time.Now(), last
	d.filling = &part{draft: d, base: p.end, end: p.end, bytes: partOverhead}
	if last {
		d.filling = nil
		delete(b.open, d)
	}
	d.parts, d.end = append(d.parts, p), p.end
	b.waiting = append(b.waiting, p)
	b.bytes += p.bytes
	b.handed++
	if len(b.waiting) == 1 || b.bytes >= b.memory/2 {
		b.signal()
	}
}

// Buffer returns memory for a snapshot.
func (d *draft) Buffer() []byte { return []byte{} }

// Push adds a field and, unless it is nil, takes over a keyframe.
func (d *draft) Push(tag wire.Tag, value, keyframe []byte) error {
	b := d.batch
	d.mu.Lock()
	p := d.filling
	if p == nil {
		d.mu.Unlock()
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
	full, continues := p.bytes >= b.memory/4, first && p.base != d.fork
	d.mu.Unlock()
	if !full && !continues {
		return nil
	}
	// A long recording waits for the commits here. A short one has waited before it began.
	b.mu.Lock()
	defer b.mu.Unlock()
	if full {
		b.handIn(d, false)
	}
	return b.await(context.Background(), b.keepsUp)
}

// Flush makes all that the draft has taken durable.
func (d *draft) Flush() error {
	d.batch.mu.Lock()
	d.batch.handIn(d, false)
	d.batch.mu.Unlock()
	return d.batch.Flush(context.Background())
}

// Close hands in the rest of the draft, and waits for nothing.
func (d *draft) Close() {
	d.batch.mu.Lock()
	defer d.batch.mu.Unlock()
	d.batch.handIn(d, true)
}

// Failure returns the error that has stopped the Batch, if one has.
func (d *draft) Failure() error { return d.batch.failure() }

// overdue reports whether the draft has held frames back for as long as it may.
func (d *draft) overdue() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.filling.fields != nil && time.Since(d.filling.began) > gatherFor
}
