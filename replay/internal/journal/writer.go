package journal

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/framing"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
)

// A journal is sealed when its file outgrows its part of the cap, or at these
// sizes, which bound the memory of whoever reads it.
const (
	journalFrames   = 1 << 16
	journalRawBytes = 8 << 20
)

// Options say where a Writer writes.
type Options struct {
	Store    backend.Local
	Location string // of the store, for messages
	Name     schema.Name
	Branch   schema.Identity
	End      int64 // the branch's last frame so far
	// Budget returns how the store's cap is shared out at present.
	Budget func() budget.Budget
	// MakeRoom frees need bytes, and returns the size that the store may then reach.
	MakeRoom func(ctx context.Context, need int64) (int64, error)
}

// NewWriter returns a Writer that has written nothing. Call Open, and then
// either Run on a goroutine of its own or Discard.
func NewWriter(o Options) *Writer {
	return &Writer{options: o, Queue: newQueue(int(o.Budget().Journal())), Opened: make(chan *Feed, 1), frame: o.End}
}

// A Writer moves a recorder's items from its Queue into journal files.
type Writer struct {
	Queue *Queue
	// Opened gives each journal, as it starts, to the goroutine that seals them.
	// It is closed when Run returns.
	Opened chan *Feed
	// BeforeFirstWrite, if set before Run, is called before the first byte goes to a
	// journal. If it fails, none does.
	BeforeFirstWrite func(ctx context.Context) error

	options Options
	frame   int64
	count   uint32 // of journals
	follows []byte // the mark of the entry that led to frame, if there is one

	current       *Feed
	file          backend.Appender
	size, granted int64
	firstSize     int64 // of the file once it held a whole state
	rawSize       int
	record        wire.Fields      // not written yet
	keyframes     int              // the small ones in this journal
	first, last   []byte           // of those, as bases for deltas
	tree          *statetree.State // the branch's last keyframe, if that is large
	scratch       []byte
}

// StandOn tells the Writer, before Run, of the branch's last keyframe, which is in a
// pack. If that is large, the Writer takes it over and journals only what differs from it.
func (w *Writer) StandOn(last *statetree.State) {
	if last != nil && statetree.IsLarge(last.Bytes) {
		w.tree, w.Queue.largeSize = last, len(last.Bytes)
	}
}

// Follow tells the Writer, after Open and before Run, of the entry that led to the branch's end.
func (w *Writer) Follow(last *inputlog.Row) {
	w.follows = markOf(last)
	w.record.Raw(fieldFollows, w.follows)
}

// Open starts a journal. The file stays empty until there is something to sync.
func (w *Writer) Open(ctx context.Context) error {
	j := &Feed{File: fileName(w.options.Branch, w.frame, w.count), base: w.frame}
	w.count++
	j.changed, j.sealerDone = sync.NewCond(&j.mu), make(chan struct{})
	file, err := w.options.Store.Create(ctx, j.File)
	if err != nil {
		return fmt.Errorf("start a journal: %w", err)
	}
	w.end(false)
	w.current, w.file = j, file
	w.size, w.granted, w.firstSize, w.rawSize, w.keyframes = 0, 0, 0, 0, 0
	w.record.Text(fieldBranch, w.options.Name.String())
	if w.follows != nil {
		w.record.Raw(fieldFollows, w.follows)
	}
	w.Opened <- j
	return nil
}

// end closes the current journal, which lets it be sealed.
func (w *Writer) end(last bool) {
	j := w.current
	if j != nil {
		_ = w.file.Close() // all that counts has been synced
		j.update(func() { j.ended, j.closed, j.last = true, true, last })
		w.current = nil
	}
}

// Discard removes a journal that was opened for a recorder that never started.
func (w *Writer) Discard(ctx context.Context) {
	j := w.current
	if j != nil {
		w.end(true)
		_ = w.options.Store.Remove(ctx, j.File) // or else the next writer does
	}
}

// Run writes until the Queue is closed and empty. A failure goes to [Queue.Fail].
func (w *Writer) Run(ctx context.Context) {
	defer close(w.Opened)
	defer w.end(true)
	defer func() { w.tree = nil }()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var l load
	for {
		var due time.Time
		var closed bool
		l, due, closed = w.Queue.take(l)
		if err := w.encode(ctx, l); err != nil {
			w.Queue.Fail(err)
			return
		}
		if closed && !due.IsZero() && w.isUnwritten() {
			w.finishUnwritten(ctx, l.upTo, due.Add(syncEvery))
			return
		}
		// Small records keep a journal near its part of a small cap.
		large := int64(len(w.record)) > w.options.Budget().Journal()/2
		if !due.IsZero() && (large || !time.Now().Before(due)) {
			if err := w.sync(ctx, l.upTo, closed); err != nil {
				w.Queue.Fail(err)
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
		case <-w.Queue.wake:
		case <-timer.C:
		}
	}
}

// encode adds a load to the record, with each keyframe as what has changed.
func (w *Writer) encode(ctx context.Context, l load) error {
	done := 0
	for _, k := range l.keyframes {
		w.record, done = append(w.record, l.fields[done:k.after]...), k.after
		if !statetree.IsLarge(k.state) {
			w.encodeSmall(k.state)
		} else if err := w.encodeLarge(ctx, k.state); err != nil {
			return err
		}
	}
	w.record = append(w.record, l.fields[done:]...)
	w.frame += l.entries
	if l.entries > 0 {
		w.follows = markOf(new(inputlog.ReadRow(wire.NewReader(l.lastEntry))))
	}
	return nil
}

func (w *Writer) encodeSmall(state []byte) {
	var base []byte
	switch deltaBase(w.keyframes) {
	case -1:
		w.first = append(w.first[:0], state...)
	case 0:
		base = w.first
	default:
		base = w.last
	}
	w.scratch = delta.Append(w.scratch[:0], base, state)
	w.record.Raw(fieldKeyframe, w.scratch)
	w.Queue.recycle(w.last)
	w.last, w.tree = state, nil
	w.keyframes++
}

func (w *Writer) encodeLarge(ctx context.Context, state []byte) (err error) {
	tree := statetree.Split(state, w.tree)
	w.scratch, err = appendTree(ctx, w.scratch[:0], tree, w.tree)
	if err != nil {
		return err
	}
	w.record.Raw(fieldTree, w.scratch)
	if w.tree != nil {
		w.Queue.recycle(w.tree.Bytes)
	}
	w.tree = tree
	w.Queue.largeEncoded()
	return nil
}

// isUnwritten reports whether nothing has gone to any journal yet.
func (w *Writer) isUnwritten() bool { return w.count == 1 && w.size == 0 }

// finishUnwritten ends a recording so short that its first sync was not due. The
// record goes straight to the sealer. It is written to the journal only if the
// sealer fails, or has not committed it by the time that the sync is due.
func (w *Writer) finishUnwritten(ctx context.Context, upTo int64, due time.Time) {
	w.record.Int(fieldReached, w.frame)
	j := w.current
	j.update(func() { j.records, j.ended, j.last = append(j.records, w.record), true, true })
	select {
	case <-j.sealerDone:
	case <-time.After(time.Until(due)):
	}
	if !j.isSealed() {
		if err := w.writeRecord(ctx); err != nil {
			<-j.sealerDone
			if !j.isSealed() {
				w.Queue.Fail(err)
				return
			}
		}
	}
	w.Queue.synced(upTo)
}

// writeRecord makes the record durable in the journal.
func (w *Writer) writeRecord(ctx context.Context) (err error) {
	if w.isUnwritten() && w.BeforeFirstWrite != nil {
		if err := w.BeforeFirstWrite(ctx); err != nil {
			return err
		}
	}
	w.scratch, err = framing.Append(w.scratch[:0], w.size, w.record)
	if err != nil {
		return err
	}
	if err := w.write(ctx, w.scratch); err != nil {
		return fmt.Errorf("write its journal in %s: %w", w.options.Location, err)
	}
	return nil
}

// sync makes the record durable, and starts the next journal if this one is full.
func (w *Writer) sync(ctx context.Context, upTo int64, closing bool) error {
	w.record.Int(fieldReached, w.frame)
	if err := w.writeRecord(ctx); err != nil {
		return err
	}
	record, j := bytes.Clone(w.record), w.current
	j.update(func() { j.records = append(j.records, record) })
	w.Queue.synced(upTo)
	w.rawSize += len(record)
	w.record = w.record[:0]
	if w.firstSize == 0 && w.keyframes > 0 {
		w.firstSize = w.size / int64(min(w.keyframes, 2))
		w.rawSize -= min(len(record), len(w.first))
	}
	// A journal of small keyframes starts with a whole state, so it should hold more than that.
	full := w.size >= w.options.Budget().Journal()+w.firstSize || w.rawSize >= max(journalRawBytes, 2*len(w.first)) ||
		w.frame-j.base >= journalFrames
	if closing || !full {
		return nil
	}
	return w.Open(ctx)
}

func (w *Writer) write(ctx context.Context, data []byte) error {
	short := w.size + int64(len(data)) - w.granted
	if short > 0 {
		b := w.options.Budget()
		grant := short + min(b.Journal()/8, 2*w.size+4096)
		err := w.file.Grow(ctx, grant, b.Journals())
		for backend.IsOverLimit(err) {
			var limit int64
			limit, err = w.options.MakeRoom(ctx, grant)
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
