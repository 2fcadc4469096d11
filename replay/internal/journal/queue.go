package journal

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/replay/internal/statetree"
)

const (
	// wakeBytes is how many bytes of entries are worth waking the Writer for.
	wakeBytes = 32 << 10
	// syncEvery is how long an entry waits for others to be synced with.
	syncEvery = 200 * time.Millisecond
	// staleAfter stops the caller while an entry this old is not durable, so
	// that even a stalled disk costs no more than the last second.
	staleAfter   = 800 * time.Millisecond
	spareBuffers = 4
)

// ErrClosed means that an item was pushed after [Queue.Close], and was not taken.
var ErrClosed = errors.New("the journal is closed")

// A Queue carries a recorder's items to its Writer. It is safe for concurrent use.
type Queue struct {
	wake chan struct{}
	// limit bounds the bytes that wait, and so what one write adds to a journal.
	// One item may be larger.
	limit int

	mu      sync.Mutex
	changed *sync.Cond
	waiting load
	taken   time.Time // when the oldest item that was taken and is not durable was pushed
	pushed  int64     // counts items
	durable int64
	wanted  int64 // by a flush
	closed  bool
	err     error
	buffers [][]byte
	// large counts the large keyframes that the Writer has yet to encode.
	large     int
	largeSize int // of the last keyframe, if it was large
}

// A load is the items that the journal's goroutine takes at once.
type load struct {
	fields    wire.Fields
	keyframes []queuedKeyframe
	entries   int64
	lastEntry []byte // within fields
	bytes     int
	since     time.Time // when the first was pushed
	upTo      int64     // the count of the last
}

// A queuedKeyframe belongs after that many bytes of its load's fields.
type queuedKeyframe struct {
	after int
	state []byte
}

func newQueue(limit int) *Queue {
	q := &Queue{limit: limit, wake: make(chan struct{}, 1)}
	q.changed = sync.NewCond(&q.mu)
	return q
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Buffer returns an empty buffer for a snapshot, a used one if there is any. It waits
// for the Writer to encode a large keyframe, so that two buffers are enough for those.
func (q *Queue) Buffer() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.large > 0 && q.err == nil {
		q.changed.Wait()
	}
	n := len(q.buffers)
	if n == 0 {
		return make([]byte, 0, q.largeSize)
	}
	buf := q.buffers[n-1]
	q.buffers = q.buffers[:n-1]
	return buf[:0]
}

func (q *Queue) recycle(buf []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.buffers) < spareBuffers && cap(buf) > 0 {
		q.buffers = append(q.buffers, buf)
	}
}

func (q *Queue) largeEncoded() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.large--
	q.changed.Broadcast()
}

// Push adds a copy of a field and, unless it is nil, takes over a keyframe.
func (q *Queue) Push(tag wire.Tag, value, keyframe []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.err == nil && !q.closed && (q.waiting.bytes >= q.limit || q.stale()) {
		q.changed.Wait()
	}
	if q.err != nil {
		return q.err
	}
	if q.closed {
		return ErrClosed
	}
	w := &q.waiting
	first := w.since.IsZero()
	if first {
		w.since = time.Now()
	}
	w.fields.Raw(tag, value)
	w.bytes += 1 + len(value) + len(keyframe)
	if tag == FieldEntry {
		w.entries++
		w.lastEntry = w.fields[len(w.fields)-len(value):]
	}
	if keyframe != nil {
		w.keyframes = append(w.keyframes, queuedKeyframe{len(w.fields), keyframe})
		q.largeSize = 0
	}
	if statetree.IsLarge(keyframe) {
		q.large++
		q.largeSize = len(keyframe)
	}
	q.pushed++
	// With items taken, the goroutine's own timer is running already.
	if first && q.taken.IsZero() || w.bytes >= min(wakeBytes, q.limit/2) {
		q.signal()
	}
	return nil
}

func (q *Queue) stale() bool {
	oldest := cmp.Or(q.taken, q.waiting.since)
	return !oldest.IsZero() && time.Since(oldest) > staleAfter
}

// take returns what is waiting, in exchange for a used load's memory. It also
// says by when all that was taken must be synced, and whether more can come.
func (q *Queue) take(used load) (l load, due time.Time, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l, q.waiting = q.waiting, load{fields: used.fields[:0]}
	l.upTo, q.taken = q.pushed, cmp.Or(q.taken, l.since)
	q.changed.Broadcast()
	due = q.taken
	if !due.IsZero() && !q.closed && q.wanted <= q.durable {
		due = due.Add(syncEvery)
	}
	return l, due, q.closed
}

// synced says that all the items that were taken are durable.
func (q *Queue) synced(upTo int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.durable, q.taken = upTo, time.Time{}
	q.changed.Broadcast()
}

// Flush returns once all that was pushed is durable.
func (q *Queue) Flush() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wanted = q.pushed
	q.signal()
	for q.err == nil && q.durable < q.wanted {
		q.changed.Wait()
	}
	return q.err
}

// Close lets the Writer end, once all that was pushed is durable.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.signal()
}

// Fail stops the caller from pushing more.
func (q *Queue) Fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.err = cmp.Or(q.err, err)
	q.changed.Broadcast()
}

// Failure returns the first error that was given to Fail.
func (q *Queue) Failure() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}
