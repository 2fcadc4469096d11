package replay

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/framing"
	"github.com/reel/reel/internal/storage/wire"
)

// A journal is sealed when its file outgrows its part of the cap, or at these
// sizes, which bound the memory of whoever reads it.
const (
	journalFrames   = 1 << 16
	journalRawBytes = 8 << 20
)

// A journalWriter moves a Recorder's items from its queue into journal files.
type journalWriter struct {
	store    *Store
	name     Name
	identity identity
	queue    *queue
	opened   chan *liveJournal // to the goroutine that seals them
	frame    Frame
	count    uint32 // of journals

	current       *liveJournal
	file          backend.Appender
	size, granted int64
	firstSize     int64 // of the file once it held a whole state
	rawSize       int
	record        wire.Fields // not written yet
	keyframes     int
	first, last   []byte // keyframes of this journal, as bases for deltas
	scratch       []byte
}

// A liveJournal hands a journal's durable records to the goroutine that seals it.
type liveJournal struct {
	file string
	base Frame

	mu      sync.Mutex
	changed *sync.Cond
	records [][]byte
	ended   bool
	last    bool // no journal follows
}

func (j *liveJournal) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	j.changed.Broadcast()
}

// record waits for the nth record, and returns false if there will be none.
func (j *liveJournal) record(n int) ([]byte, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for n >= len(j.records) && !j.ended {
		j.changed.Wait()
	}
	if n < len(j.records) {
		return j.records[n], true
	}
	return nil, false
}

// open starts a journal. The file stays empty until there is something to sync.
func (w *journalWriter) open(ctx context.Context, base Frame) error {
	j := &liveJournal{file: newSegment(w.identity, base, w.count).file, base: base}
	w.count++
	j.changed = sync.NewCond(&j.mu)
	file, err := w.store.backend.(backend.Local).Create(ctx, j.file)
	if err != nil {
		return fmt.Errorf("start a journal: %w", err)
	}
	w.end(false)
	w.current, w.file = j, file
	w.size, w.granted, w.firstSize, w.rawSize, w.keyframes = 0, 0, 0, 0, 0
	w.record.Text(journalBranch, w.name.String())
	w.opened <- j
	return nil
}

// end closes the current journal, which lets it be sealed.
func (w *journalWriter) end(last bool) {
	j := w.current
	if j != nil {
		_ = w.file.Close() // all that counts has been synced
		j.update(func() { j.ended, j.last = true, last })
		w.current = nil
	}
}

// discard removes a journal that was opened for a recorder that never started.
func (w *journalWriter) discard(ctx context.Context) {
	j := w.current
	if j != nil {
		w.end(true)
		_ = w.store.backend.Remove(ctx, j.file) // or else the next writer does
	}
}

func (w *journalWriter) run(ctx context.Context) {
	defer close(w.opened)
	defer w.end(true)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var l load
	for {
		var due time.Time
		var closed bool
		l, due, closed = w.queue.take(l)
		w.encode(l)
		// Small records keep a journal near its part of a small cap.
		large := int64(len(w.record)) > w.store.budget().Journal()/2
		if !due.IsZero() && (large || !time.Now().Before(due)) {
			if err := w.sync(ctx, l.upTo, closed); err != nil {
				w.queue.fail(err)
				return
			}
			continue
		}
		if closed {
			return
		}
		timer.Stop()
		if !due.IsZero() {
			timer.Reset(time.Until(due))
		}
		select {
		case <-w.queue.wake:
		case <-timer.C:
		}
	}
}

// encode adds a load to the record, with each keyframe as a delta.
func (w *journalWriter) encode(l load) {
	done := 0
	for _, k := range l.keyframes {
		w.record, done = append(w.record, l.fields[done:k.after]...), k.after
		var base []byte
		switch deltaBase(w.keyframes) {
		case -1:
			w.first = append(w.first[:0], k.state...)
		case 0:
			base = w.first
		default:
			base = w.last
		}
		w.scratch = delta.Append(w.scratch[:0], base, k.state)
		w.record.Raw(journalKeyframe, w.scratch)
		w.queue.recycle(w.last)
		w.last = k.state
		w.keyframes++
	}
	w.record = append(w.record, l.fields[done:]...)
	w.frame += l.entries
}

// sync makes the record durable, and starts the next journal if this one is full.
func (w *journalWriter) sync(ctx context.Context, upTo int64, closing bool) (err error) {
	w.scratch, err = framing.Append(w.scratch[:0], w.size, w.record)
	if err != nil {
		return err
	}
	if err := w.write(ctx, w.scratch); err != nil {
		return fmt.Errorf("write its journal in %s: %w", w.store.at, err)
	}
	record, j := bytes.Clone(w.record), w.current
	j.update(func() { j.records = append(j.records, record) })
	w.queue.synced(upTo)
	w.rawSize += len(record)
	w.record = w.record[:0]
	if w.firstSize == 0 && w.keyframes > 0 {
		w.firstSize = w.size / int64(min(w.keyframes, 2))
		w.rawSize -= min(len(record), len(w.first))
	}
	// Every journal starts with a whole state, so it should hold more than that.
	full := w.size >= w.store.budget().Journal()+w.firstSize || w.rawSize >= max(journalRawBytes, 2*len(w.first)) ||
		w.frame-j.base >= journalFrames
	if closing || !full {
		return nil
	}
	return w.open(ctx, w.frame)
}

func (w *journalWriter) write(ctx context.Context, data []byte) error {
	short := w.size + int64(len(data)) - w.granted
	if short > 0 {
		b := w.store.budget()
		grant := short + min(b.Journal()/8, 2*w.size+4096)
		err := w.file.Grow(ctx, grant, b.Journals())
		for backend.IsOverLimit(err) {
			var limit int64
			limit, err = w.store.makeRoom(ctx, w.name.Recording, grant, journalLimit)
			if err == nil {
				err = w.file.Grow(ctx, grant, limit)
			}
		}
		if err != nil {
			return err
		}
		w.granted += grant
	}
	if _, err := w.file.Write(data); err != nil {
		return err
	}
	w.size += int64(len(data))
	return w.file.Sync()
}
