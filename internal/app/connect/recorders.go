package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/programs/protocol"
	"github.com/reel/reel/replay"
)

// A recorder takes the frames that the client's own loop has stepped.
type recorder struct {
	*replay.Recorder // nil if it could not be started
	machine          *protocol.Machine
	// err has stopped it. The client has been told, and its later frames are dropped.
	err error
	// flushed is the frame up to which readers are known to see it.
	flushed replay.Frame
	// journaled says that it is not one of the batch.
	journaled bool
	values    map[string]float64

	// announced is the input of the last I, and nil once its frame has come.
	announced []byte
	flight    bool
	onCrash   *request // the report to write then
}

func (r *recorder) position() position {
	return position{r.Name().Recording, r.Name().Branch, r.Frame(), r.Frame()}
}

// A starter gives a recorder its machine, and returns its Recorder.
type starter func(ctx context.Context, q *request, r *recorder, o replay.RecordOptions) (*replay.Recorder, error)

func (s *session) startRecorder(ctx context.Context, q *request, start starter) (*answer, error) {
	if err := s.requireFreeID(q.ID); err != nil {
		return nil, err
	}
	if d := q.Machine; d != nil {
		// Frames bring no picture or RAM, so the recording must not be checked by those.
		d.Picture = false
		if !d.Checksum {
			d.RAM = nil
		}
	}
	r := &recorder{flushed: -1, values: map[string]float64{}, flight: q.Flight}
	r.Recorder, r.err = start(ctx, q, r, replay.RecordOptions{KeyframeEvery: q.KeyframeEvery, Meta: q.Meta, InPlace: q.InPlace})
	if r.err == nil || !s.driving || q.Flight { // frames may be on their way if the client has not waited
		s.recorders[q.ID] = r
	}
	s.unflushed = true
	if r.err != nil {
		return nil, r.err
	}
	return s.position(q.ID)
}

func (s *session) create(ctx context.Context, q *request, r *recorder, o replay.RecordOptions) (_ *replay.Recorder, err error) {
	if len(q.parts) != 1 {
		return nil, fault.Usagef("record takes the start state as its second part")
	}
	r.machine, err = newMachine(starting{q.parts[0]}, q.Machine)
	if err != nil {
		return nil, err
	}
	r.journaled = !q.Batch
	create := s.store.Create
	if q.Batch {
		if err := s.startBatch(ctx); err != nil {
			return nil, err
		}
		create = s.batch.Create
	}
	named := func(name string) (*replay.Recorder, error) { return create(ctx, name, r.machine.Declared(), o) }
	switch q.Naming {
	case "":
		return named(q.Name)
	case "free":
		return s.freelyNamed(ctx, q.Name, named)
	case "numbered":
		return s.numbered(ctx, q.Name, func(n int64) (*replay.Recorder, error) { return named(fmt.Sprintf("%s-%06d", q.Name, n)) })
	}
	return nil, fault.Usagef(`the naming is "numbered" or "free", and not %q`, q.Naming)
}

func (s *session) startBatch(ctx context.Context) (err error) {
	if s.batch == nil {
		s.batch, err = s.store.Batch(ctx, replay.BatchOptions{})
	}
	return err
}

func (s *session) fork(ctx context.Context, q *request, r *recorder, o replay.RecordOptions) (_ *replay.Recorder, err error) {
	r.machine, err = newMachine(driving{s}, q.Machine)
	if err != nil {
		return nil, err
	}
	from, at, err := s.findFork(ctx, q.Spec)
	if err == nil {
		err = s.startBatch(ctx)
	}
	if err != nil {
		return nil, err
	}
	named := func(name string) (*replay.Recorder, error) {
		return s.batch.Fork(ctx, from, at, name, r.machine.Declared(), o)
	}
	if q.Name != "" {
		return named(q.Name)
	}
	return s.numbered(ctx, forkSeries, func(n int64) (*replay.Recorder, error) {
		forked, err := named(fmt.Sprintf("fork-at-%d-%d", at, n))
		o.InPlace = true // a name is found to be taken only after the machine has been moved
		return forked, err
	})
}

// findFork returns the branch and the frame of a SPEC. Given those plainly it needs no
// flush of the batch, which can fork what it has not committed.
func (s *session) findFork(ctx context.Context, text string) (from replay.Name, at replay.Frame, err error) {
	branch, when, _ := strings.Cut(text, "@")
	frame, notFrame := strconv.ParseUint(when, 10, 62)
	from, notName := replay.ParseName(branch)
	if notFrame != nil || notName != nil {
		moment, err := s.find(ctx, text)
		if err != nil {
			return from, 0, err
		}
		return moment.History.Name(), moment.Frame, nil
	}
	for _, r := range s.recorders {
		if r.err == nil && r.journaled && r.Name().Recording == from.Recording && r.flushed < replay.Frame(frame) {
			r.flushed = r.Frame()
			err = errors.Join(err, r.Flush())
		}
	}
	return from, replay.Frame(frame), err
}

func (s *session) resume(ctx context.Context, q *request, r *recorder, o replay.RecordOptions) (_ *replay.Recorder, err error) {
	r.machine, err = newMachine(driving{s}, q.Machine)
	if err != nil {
		return nil, err
	}
	name, err := replay.ParseName(q.Spec)
	if err == nil {
		err = s.flush(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.journaled = true
	return s.store.Resume(ctx, name, r.machine.Declared(), o)
}

// recorder returns an open recorder, or the error that has stopped it.
func (s *session) recorder(id uint32) (*recorder, error) {
	r := s.recorders[id]
	if r == nil {
		return nil, fault.Usagef("no recorder is open with the id %d", id)
	}
	return r, r.err
}

// announce takes the body of an I.
func (s *session) announce(body []byte) error {
	id, input, err := protocol.ParseInput(body)
	if err != nil {
		return err
	}
	r := s.recorders[id]
	if r == nil {
		return protocol.Brokenf("it sent an input for the id %d, which is no recorder's", id)
	}
	r.announced = input
	return nil
}

// recordFrame takes the body of an F.
func (s *session) recordFrame(ctx context.Context, body []byte) error {
	f, err := protocol.ParseFrame(body)
	if err != nil {
		return err
	}
	r := s.recorders[f.ID]
	switch {
	case r == nil:
		return protocol.Brokenf("it sent a frame for the id %d, which is no recorder's", f.ID)
	case f.Announced && r.announced == nil:
		return protocol.Brokenf("it sent a frame for an input that it has not sent")
	case f.Announced:
		f.Input = r.announced
	}
	r.announced, s.unflushed = nil, true
	s.urgent = s.urgent || r.flight || len(body) > 2*pauseBytes
	s.pace.wanted.Store(!s.urgent)
	if r.err != nil {
		return nil
	}
	r.err = r.record(&f)
	if r.err != nil {
		_ = r.Close(ctx) // which keeps the frames before, and fails for the same reason if at all
		s.out.trouble(f.ID, s.failure(r.err))
	}
	return nil
}

func (r *recorder) record(f *protocol.FrameBody) error {
	clear(r.values)
	for name, value := range f.Values {
		if !math.IsNaN(value) {
			r.values[string(name)] = value
		}
	}
	r.machine.Stepped(f.Checksum)
	check := r.Check()
	if r.machine.Err() != nil {
		return fmt.Errorf("%w: %s is not checked by a checksum, so only --machine can record on in it", replay.ErrWrongMachine, r.Name())
	}
	if f.State != nil {
		r.KeyframeNext()
	}
	return r.RecordObserved(replay.Entry{Input: f.Input, Values: r.values}, replay.Observed{State: f.State, Check: check})
}

func (s *session) setMeta(q *request) error {
	r, err := s.recorder(q.ID)
	if err != nil {
		return err
	}
	s.unflushed, r.flushed = true, -1
	for _, key := range slices.Sorted(maps.Keys(q.Meta)) {
		if err := r.SetMeta(key, q.Meta[key]); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) mark(ctx context.Context, q *request) error {
	r, err := s.recorder(q.ID)
	if err == nil {
		err = r.Flush()
	}
	if err != nil {
		return err
	}
	return s.store.SetMark(ctx, r.Name(), replay.Mark{Name: q.Name, Frame: r.Frame(), Note: q.Note})
}
