package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// A Recorder adds frames to a branch. It is not safe for concurrent use, and it
// calls its machine only from within its own methods.
//
// Its methods copy their arguments and return. Hashing, compression and I/O
// happen on other goroutines; if those fall behind, Record waits, and no entry
// is ever dropped. A crash loses at most the last second, and nothing that Flush
// or Close has acknowledged. After an error nothing more is recorded, every call
// returns that error, and Close keeps the frames before it. Closing the Store
// stops a Recorder in the same way. For one that a [Batch] has made, Close
// waits for nothing and acknowledges nothing: see [Batch.Flush].
type Recorder struct {
	store      *Store
	name       Name
	machine    emu.Machine
	check      CheckSource
	disturbs   bool // snapshots may change the run
	startOnly  bool // the machine has no snapshots to keep
	every      Frame
	frame      Frame
	asked      bool // for a keyframe
	err        error
	closed     bool
	closeErr   error  // what Close returned
	release    func() // ends the branch's lease
	scratch    []byte
	values     []byte // of the entry that is being recorded
	valueNames valueNames
	author     schema.Author // of its notes and its take; zero for the branch's maker
	// newTake says that the next entry is the first of a take.
	newTake bool

	queue frameQueue
	// The rest is for a Recorder with a journal, which one of a Batch lacks.
	writer *journal.Writer
	done   chan struct{} // closed when the goroutines have ended
	// stopTidying cuts short the merging and collecting that run beside the Recorder.
	stopTidying context.CancelFunc

	// Store.Close uses these from any goroutine.
	finishOnce  sync.Once
	storeClosed atomic.Bool
}

// A frameQueue takes what a Recorder records: see [journal.Queue].
type frameQueue interface {
	Buffer() []byte
	Push(tag wire.Tag, value, keyframe []byte) error
	Flush() error
	Close()
	Failure() error
}

func newRecorder(s *Store, name Name, id schema.Identity, at Frame, release func()) *Recorder {
	var w *journal.Writer
	w = journal.NewWriter(journal.Options{
		Store: s.local, Location: s.at.String(), Name: schema.Name(name), Branch: id, End: int64(at), Budget: s.budget,
		MakeRoom: func(ctx context.Context, need int64) (int64, error) {
			return s.capPolicy.makeRoomForJournal(ctx, name.Recording, id, need, w.Queue.Failure)
		},
	})
	return &Recorder{store: s, name: name, frame: at, release: release, queue: w.Queue, writer: w, done: make(chan struct{})}
}

// attach gives the Recorder its machine, and what the recording's header says of that.
func (r *Recorder) attach(m emu.Machine, h *Header, every Frame) {
	r.machine, r.check, r.every = m, h.Check, every
	r.disturbs, r.startOnly = h.Machine.SnapshotDisturbs, h.Machine.StartOnly
}

// begin starts the three goroutines: one writes journals, one seals them into
// packs, and one merges and collects. It fails if the store has been closed.
func (r *Recorder) begin(m emu.Machine, h *Header, every Frame) error {
	r.attach(m, h, every)
	if h.Machine.Inexact {
		r.store.warnOfInexact(h.Machine)
	}
	ctx := context.Background()
	tidying, stop := context.WithCancel(ctx)
	r.stopTidying = stop
	untidy := make(chan objects.MergeEffort, 1)
	untidy <- objects.FullMerge
	go r.writer.Run(ctx)
	go func() {
		defer close(untidy)
		r.store.sealAsWritten(ctx, r.name, r.writer, func() {
			select {
			case untidy <- objects.LeanMerge:
			default:
			}
		})
	}()
	go func() {
		defer close(r.done)
		for effort := range untidy {
			// A recording with a journal is spared by the cap, so a dead writer's must go.
			r.store.capPolicy.warnIfTidyFailed(tidying, r.store.sealAbandonedJournals(tidying))
			r.store.capPolicy.tidy(tidying, r.name.Recording, effort)
		}
	}()
	if !r.store.addRecorder(r) {
		r.stopWithStore()
		return r.usable()
	}
	return nil
}

func (s *Store) warnOfInexact(m emu.Info) {
	s.warn("%s does not replay exactly: frames between keyframes may differ when sought, and its keyframes are never thinned", m.Name)
}

// Name returns the name of the branch.
func (r *Recorder) Name() Name { return r.name }

// Frame returns the last frame that was recorded.
func (r *Recorder) Frame() Frame { return r.frame }

// KeyframeDue reports whether the next frame to be recorded gets a keyframe.
func (r *Recorder) KeyframeDue() bool { return !r.startOnly && (r.asked || (r.frame+1)%r.every == 0) }

// KeyframeNext asks for a keyframe at the next frame to be recorded.
func (r *Recorder) KeyframeNext() { r.asked = true }

// Step applies an entry to the machine and records it. An entry that is refused
// before the machine is touched leaves the Recorder usable.
func (r *Recorder) Step(e Entry) error {
	if err := r.usable(); err != nil {
		return err
	}
	row, err := r.encode(e)
	if err == nil {
		err = e.checkWrites(r.machine)
	}
	if err != nil {
		return fmt.Errorf("entry %d: %w", r.frame+1, err)
	}
	if err := e.Apply(r.machine); err != nil {
		return r.fail(fmt.Errorf("entry %d: %w", r.frame+1, err))
	}
	return r.observe(row)
}

// Record records an entry that the machine has just taken. Call it once a frame.
// It takes a snapshot only if a keyframe is due.
func (r *Recorder) Record(e Entry) error {
	row, err := r.accept(e)
	if err != nil {
		return err
	}
	return r.observe(row)
}

// Check returns the check of the frame that the machine is at, taken from the
// source that the recording's header names. Keep it for [Recorder.RecordObserved].
// It is 0 for a recording that is checked by its snapshots.
func (r *Recorder) Check() Check { return r.check.of(r.machine) }

// Observed is what the caller saw of a frame when the machine was at it.
type Observed struct {
	// State is a snapshot, or nil if none was taken. It is kept if a keyframe is
	// due. Give it whenever one was taken, if snapshots may disturb the machine.
	State []byte
	// Check is from [Recorder.Check], after any snapshot.
	Check Check
	// Unchecked says that there is no Check, as when the step crashed the machine.
	Unchecked bool
}

// RecordObserved records an entry without touching the machine, which may have
// run ahead, as that of a rollback engine does. A keyframe that is due but not
// given is taken from the next frame that has a State.
func (r *Recorder) RecordObserved(e Entry, o Observed) error {
	row, err := r.accept(e)
	if err != nil {
		return err
	}
	if err := checkSnapshotSize(o.State, r.frame+1); err != nil {
		return r.fail(err)
	}
	var keyframe []byte
	r.asked = r.KeyframeDue()
	if r.asked && o.State != nil {
		keyframe = append(r.queue.Buffer(), o.State...)
	}
	return r.add(row, o, keyframe, keyframe != nil || r.disturbs && o.State != nil)
}

// encode returns an entry's row, and keeps its values for add.
func (r *Recorder) encode(e Entry) (row inputlog.Row, err error) {
	r.values, err = r.valueNames.appendRow(r.values[:0], e.Values)
	if err != nil {
		return row, err
	}
	return newRow(e)
}

func (r *Recorder) accept(e Entry) (inputlog.Row, error) {
	if err := r.usable(); err != nil {
		return inputlog.Row{}, err
	}
	row, err := r.encode(e)
	if err != nil {
		return row, r.fail(fmt.Errorf("entry %d: %w", r.frame+1, err))
	}
	return row, nil
}

func (r *Recorder) observe(row inputlog.Row) (err error) {
	var keyframe []byte
	if r.KeyframeDue() {
		keyframe, err = snapshot(r.machine, r.queue.Buffer(), r.frame+1)
		if err != nil {
			return r.fail(err)
		}
		if keyframe == nil {
			keyframe = []byte{}
		}
	}
	return r.add(row, Observed{Check: r.check.of(r.machine)}, keyframe, keyframe != nil)
}

// add queues an entry, and gives keyframe to the queue if it is not nil.
func (r *Recorder) add(row inputlog.Row, o Observed, keyframe []byte, snapshotTaken bool) error {
	checked := r.check != CheckSnapshot && !o.Unchecked
	if checked {
		row.Check = uint16(o.Check)
	} else if r.check == CheckSnapshot && keyframe != nil {
		row.Check, checked = inputlog.CheckOfSnapshot(keyframe), true
	}
	row.SetFlags(snapshotTaken, keyframe != nil, checked)
	if r.newTake {
		r.newTake = false
		if err := r.queue.Push(journal.FieldTake, wire.AppendInt(nil, r.author), nil); err != nil {
			return r.fail(err)
		}
	}
	r.scratch = append(row.AppendTo(r.scratch[:0]), r.values...)
	if err := r.queue.Push(journal.FieldEntry, r.scratch, keyframe); err != nil {
		return r.fail(err)
	}
	r.frame++
	r.asked = r.asked && keyframe == nil
	return nil
}

// SetMeta sets metadata on the branch, such as a score, from the last frame that was
// recorded on. An empty value removes the key. Earlier values are kept for forks.
func (r *Recorder) SetMeta(key, value string) error {
	stamp := schema.Stamp{Author: max(r.author, schema.Maker), Time: r.store.timeAfter(0)}
	r.scratch = schema.AppendChange(r.scratch[:0], metaChange(key, value, r.frame, stamp))
	return r.note(journal.FieldNote, "metadata", MaxEntry, r.scratch)
}

// Save keeps a bot's own state with the last frame that was recorded. Forks
// inherit it, and [History.SaveBefore] finds it. Saves are thinned as keyframes are,
// and a second one at a frame replaces the first.
func (r *Recorder) Save(data []byte) error {
	return r.note(journal.FieldSave, "a save", maxSave, data)
}

const maxSave = 128 << 20

func (r *Recorder) note(tag wire.Tag, what string, limit int, data []byte) error {
	if err := r.usable(); err != nil {
		return err
	}
	if len(data) > limit {
		return fmt.Errorf("%s of %d bytes is past the limit of %d MiB", what, len(data), limit>>20)
	}
	return r.fail(r.queue.Push(tag, data, nil))
}

// usable returns the error that has stopped the Recorder, if any has.
func (r *Recorder) usable() error {
	if r.err == nil && r.storeClosed.Load() {
		return r.fail(cmp.Or(r.queue.Failure(), errStoreClosed))
	}
	return r.err
}

// fail stops the Recorder unless err is nil, and returns the first error that did.
func (r *Recorder) fail(err error) error {
	if errors.Is(err, journal.ErrClosed) {
		err = errStoreClosed // nothing else closes the queue of a Recorder in use
	}
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("record %s: %w", r.name, err)
	}
	return r.err
}

// Flush returns once all that was recorded would survive a kill or a power cut.
func (r *Recorder) Flush() error {
	if err := r.fail(r.queue.Flush()); err != nil {
		return err
	}
	return r.usable()
}
