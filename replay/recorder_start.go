package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
)

// DefaultKeyframeEvery is the spacing of keyframes, in frames, unless one is chosen.
const DefaultKeyframeEvery = 30

// RecordOptions say how to record. When a branch is resumed, zero values keep
// what it had.
type RecordOptions struct {
	// KeyframeEvery puts a keyframe at each multiple of this many frames.
	KeyframeEvery Frame
	// Meta is set on the branch. An empty value removes its key.
	Meta map[string]string
	// Attachments are kept with the branch, under names like those of files.
	Attachments map[string][]byte
	// Run, if set, says who plays from here on. Its From is filled in.
	Run *Run
	// Tiers keep the recording thinned at all times, not just at the cap.
	Tiers Tiers
	// ROMPath is kept as a hint for finding the game again.
	ROMPath string
	// Machine, if set, describes the machine in place of [emu.Describe]. Resume
	// ignores it. [Store.MarkInexact] holds either way.
	Machine *emu.Info
	// NoPicture lets Resume restore a keyframe at the branch's end and replay nothing.
	// The machine then has no picture until its next step, and one that would play the
	// branch differently is not found out. [Batch.Fork] always does so.
	NoPicture bool
	// InPlace tells [Batch.Fork] that the machine is at the frame already, as after a
	// seek, and need not be moved. If it is not, the new branch will not replay.
	InPlace bool
}

func (o *RecordOptions) check() error {
	if o.KeyframeEvery < 0 || o.KeyframeEvery > schema.LastFrame {
		return fmt.Errorf("keyframes cannot be %d frames apart", o.KeyframeEvery)
	}
	return o.Tiers.check()
}

// applyOptions adds to c what the options change, in a branch that is about to be recorded.
func (s *Store) applyOptions(ctx context.Context, tx *objects.Tx, c *change, r recording, b *branch, o *RecordOptions) error {
	b.Written = s.timeAfter(b.Written)
	if err := o.applyToBranch(ctx, tx, b, b.End); err != nil {
		return err
	}
	if o.applyToRecording(&r) || r.object.IsZero() {
		if err := r.put(ctx, tx, c); err != nil {
			return err
		}
	}
	return b.put(ctx, tx, c)
}

// applyToBranch changes a branch that is about to be recorded from a frame on.
func (o *RecordOptions) applyToBranch(ctx context.Context, tx *objects.Tx, b *branch, from Frame) error {
	b.KeyframeEvery = cmp.Or(o.KeyframeEvery, b.KeyframeEvery, DefaultKeyframeEvery)
	b.setMeta(o.Meta, from)
	if o.Run != nil {
		run := schema.Run[Frame](*o.Run)
		run.From = from
		b.Runs = append(slices.DeleteFunc(b.Runs, func(r schema.Run[Frame]) bool { return r.From >= from }), run)
	}
	return b.Attach(ctx, tx, o.Attachments)
}

// applyToRecording changes a recording, and reports whether there was anything to change.
func (o *RecordOptions) applyToRecording(r *recording) bool {
	changed := o.Tiers != nil || o.ROMPath != "" && o.ROMPath != r.ROMPath
	r.ROMPath = cmp.Or(o.ROMPath, r.ROMPath)
	if o.Tiers != nil {
		r.Tiers = o.Tiers.stored()
	}
	return changed
}

// putNewRecording stores a header and its start state. It returns a recording of
// that header and its first branch, which are the caller's to put.
func (s *Store) putNewRecording(ctx context.Context, tx *objects.Tx, name string, head *header, start *statetree.State) (r recording, b *branch, err error) {
	r = s.newRecording(name)
	if err := s.stateWriter(tx, false).Put(ctx, start, objects.ID{}); err != nil {
		return r, nil, err
	}
	r.HeaderID, err = tx.Put(ctx, head.encode(), pack.Hint{})
	if err != nil {
		return r, nil, err
	}
	b, err = s.branchOfKeyframes(ctx, tx, Name{name, Root}, frametable.At(Frame(0), head.start))
	return r, b, err
}

// Create starts a recording whose frame 0 is m as it is now. The recording is
// durable on return. The context bounds Create alone, not the Recorder.
func (s *Store) Create(ctx context.Context, recordingName string, m emu.Machine, o RecordOptions) (*Recorder, error) {
	name, err := Name{Recording: recordingName}.resolve()
	if err = cmp.Or(err, o.check()); err != nil {
		return nil, err
	}
	info, err := s.describeMachine(ctx, s.objects, m, o.Machine)
	if err != nil {
		return nil, err
	}
	head := &header{Header: headerOf(m, info)}
	state, err := snapshot(m, nil, 0)
	if err != nil {
		return nil, err
	}
	start := statetree.Split(state, nil)
	head.start = start.ID
	if err := s.sealAbandonedJournals(ctx); err != nil {
		return nil, err
	}
	id := schema.NewIdentity()
	release, err := s.leaseBranch(ctx, name, id)
	if err != nil {
		return nil, err
	}
	var b *branch
	r, err := s.startRecorder(ctx, name, id, 0, release, func(tx *objects.Tx, root objects.ID, c *change) (err error) {
		if err := requireFree(ctx, tx, root, schema.RecordingRef(recordingName), fmt.Sprintf("recording %q", recordingName)); err != nil {
			return err
		}
		var rec recording
		rec, b, err = s.putNewRecording(ctx, tx, recordingName, head, start)
		if err != nil {
			return err
		}
		b.Identity = id
		return s.applyOptions(ctx, tx, c, rec, b, &o)
	})
	if err != nil {
		return nil, err
	}
	r.writer.StandOn(start)
	if err := r.begin(m, &head.Header, b.KeyframeEvery); err != nil {
		return nil, err
	}
	return r, nil
}

// Resume seeks m to the end of a branch, and records on from there. It fails
// with ErrBusy if the branch has another writer, and with ErrDiverged if m does
// not arrive at the frame that was recorded. The context bounds Resume alone.
func (s *Store) Resume(ctx context.Context, name Name, m emu.Machine, o RecordOptions) (*Recorder, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	h, err := s.History(ctx, name)
	if err != nil {
		return nil, err
	}
	name, id := h.branch.name, h.branch.Identity
	if h.header.NoLog {
		return nil, fmt.Errorf("cannot record on from %s: %w; record a new recording from one of its states", name, ErrNoLog)
	}
	if err := s.sealAbandonedJournals(ctx); err != nil {
		return nil, err
	}
	release, err := s.leaseBranch(ctx, name, id)
	if err != nil {
		return nil, err
	}
	if err := s.reachEnd(ctx, h, m, !o.NoPicture); err != nil {
		release()
		return nil, err
	}
	base, err := h.journalBase(ctx)
	var last inputlog.Row
	if err == nil && h.end > 0 {
		last, err = h.row(ctx, h.end)
	}
	if err != nil {
		release()
		return nil, err
	}
	r, every, err := s.resumeRecorder(ctx, h, release, &o)
	if err != nil {
		return nil, err
	}
	r.writer.StandOn(base)
	if h.end > 0 {
		r.writer.Follow(&last)
	}
	if err := r.begin(m, &h.header.Header, every); err != nil {
		return nil, err
	}
	if h.header.Machine.Inexact {
		r.KeyframeNext() // m may not be quite where the log left off
	}
	return r, nil
}

// reachEnd seals what the branch's last writer left, and seeks m to its end.
// The caller holds the branch's lease.
func (s *Store) reachEnd(ctx context.Context, h *History, m emu.Machine, picture bool) error {
	j, err := s.listJournals(ctx)
	if err != nil {
		return err
	}
	if err := s.sealAbandonedBranch(ctx, j.Of(h.branch.Identity)); err != nil {
		return err
	}
	if err := h.Refresh(ctx); err != nil {
		return err
	}
	return h.reach(ctx, m, h.end, picture)
}

func (s *Store) requireLocal() error {
	if s.local == nil {
		return fmt.Errorf("cannot record into %s: record into a folder on this machine, and push", s.at)
	}
	return nil
}

func (s *Store) leaseBranch(ctx context.Context, name Name, id schema.Identity) (release func(), err error) {
	if err := s.requireLocal(); err != nil {
		return nil, err
	}
	release, err = s.local.Lease(ctx, journal.BranchLease(id.String()))
	if errors.Is(err, ErrBusy) {
		return nil, busyError(name)
	}
	return release, err
}

func busyError(name Name) error {
	return fmt.Errorf("%s is being recorded, so it is %w; stop that recorder, or fork the branch", name, ErrBusy)
}

// startRecorder opens a journal and then commits. In that order, whoever reads
// the committed branch and then lists the journals knows that it is live.
func (s *Store) startRecorder(ctx context.Context, name Name, id schema.Identity, at Frame, release func(), e edit) (*Recorder, error) {
	r := newRecorder(s, name, id, at, release)
	err := r.writer.Open(ctx)
	if err == nil {
		err = s.update(ctx, s.capPolicy.writeOptions(name.Recording), e)
	}
	if err != nil {
		r.writer.Discard(context.WithoutCancel(ctx))
		release()
		return nil, err
	}
	return r, nil
}
