package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// Create starts a recording whose frame 0 is m as it is now, as [Store.Create] does.
// It waits only if the commits have fallen behind.
func (b *Batch) Create(ctx context.Context, recordingName string, m emu.Machine, o RecordOptions) (*Recorder, error) {
	name, err := Name{Recording: recordingName}.resolve()
	if err != nil {
		return nil, err
	}
	pb, err := b.newPending(ctx, o)
	if err != nil {
		return nil, err
	}
	info, err := b.store.describeMachine(ctx, b.get, m, o.Machine)
	if err != nil {
		return nil, err
	}
	pb.header, pb.every = &header{Header: headerOf(m, info)}, cmp.Or(o.KeyframeEvery, DefaultKeyframeEvery)
	pb.start, err = snapshot(m, []byte{}, 0)
	if err != nil {
		return nil, err
	}
	if err := b.reserve(ctx, pb, name, schema.RecordingRef(recordingName), fmt.Sprintf("recording %q", recordingName)); err != nil {
		return nil, err
	}
	return b.begin(pb, m)
}

// Fork puts m at a frame of from, and records on in a new branch, as [Store.Fork] and
// [Store.Resume] do together. From may be any branch of the store or of this Batch.
// An empty branch name is replaced by one like "root-at-500-1".
//
// If the frame has a keyframe nothing is replayed, so m has no picture until its next step.
//
// Should another process take the name before the commit, the branch gets one like
// "NAME-2", with a warning. Should it remove or rename from, the Batch fails.
func (b *Batch) Fork(ctx context.Context, from Name, at Frame, branchName string, m emu.Machine, o RecordOptions) (*Recorder, error) {
	from, err := from.resolve()
	if err == nil && branchName != "" {
		err = schema.CheckName("branch", branchName)
	}
	if err != nil {
		return nil, err
	}
	pb, err := b.newPending(ctx, o)
	if err != nil {
		return nil, err
	}
	pb.from, pb.fork = from, at
	defer b.protect(from.Recording)() // from the cap, while the machine is put in place
	if err := b.placeFork(ctx, pb, m); err != nil {
		return nil, err
	}
	if branchName == "" {
		err = b.reserveMadeUp(ctx, pb)
	} else {
		name := Name{from.Recording, branchName}
		err = b.reserve(ctx, pb, name, name.ref(), fmt.Sprintf("branch %q", name))
	}
	if err != nil {
		return nil, err
	}
	r, err := b.begin(pb, m)
	if err == nil && pb.header.Machine.Inexact {
		r.KeyframeNext() // m may not be quite where the log left off
	}
	return r, err
}

// newPending waits until the Batch can take more, and returns a pending branch with its own copy of the options.
func (b *Batch) newPending(ctx context.Context, o RecordOptions) (*pendingBranch, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	o.Meta, o.Attachments, o.Tiers = maps.Clone(o.Meta), maps.Clone(o.Attachments), slices.Clone(o.Tiers)
	for name, data := range o.Attachments {
		if err := schema.CheckAttachmentName(name); err != nil {
			return nil, err
		}
		o.Attachments[name] = bytes.Clone(data)
	}
	if o.Run != nil {
		o.Run = &Run{Bot: o.Run.Bot, Seed: o.Run.Seed, Options: maps.Clone(o.Run.Options)}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, cmp.Or(b.err, errBatchClosed)
	}
	return &pendingBranch{batch: b, identity: schema.NewIdentity(), options: o}, b.await(ctx, b.keepsUp)
}

// reserve gives a pending branch a name, unless another pending branch has it or ref is in use. In
// that order, a pending branch that is committed meanwhile is seen in one place or the other.
func (b *Batch) reserve(ctx context.Context, pb *pendingBranch, name Name, ref, what string) error {
	b.mu.Lock()
	taken := b.pending[name] != nil
	if !taken {
		pb.name, pb.end, b.pending[name] = name, pb.fork, pb
		b.writing[name.Recording]++
	}
	b.mu.Unlock()
	if taken {
		return fmt.Errorf("%s %w", what, ErrExists)
	}
	err := b.store.objects.Read(ctx, func(root objects.ID) error { return requireFree(ctx, b.get, root, ref, what) })
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.forget(pb)
	}
	return err
}

func (b *Batch) reserveMadeUp(ctx context.Context, pb *pendingBranch) error {
	var name Name
	err := b.store.objects.Read(ctx, func(root objects.ID) (err error) {
		name, err = nameFork(ctx, b.get, root, pb.from, pb.fork, "")
		return err
	})
	if err != nil {
		return err
	}
	stem := strings.TrimRight(name.Branch, "0123456789")
	for count, _ := strconv.Atoi(name.Branch[len(stem):]); ; count++ {
		name.Branch = stem + strconv.Itoa(count)
		b.mu.Lock()
		taken := b.pending[name] != nil
		b.mu.Unlock()
		if taken {
			continue
		}
		if err := b.reserve(ctx, pb, name, name.ref(), "the name"); !errors.Is(err, ErrExists) {
			return err
		}
	}
}

// forget takes a pending branch out of the Batch, with b.mu held.
func (b *Batch) forget(pb *pendingBranch) {
	if b.pending[pb.name] == pb {
		delete(b.pending, pb.name)
	}
	b.doneWriting(pb.name.Recording)
}

// protect counts a recording as one that is being written, until release is called.
func (b *Batch) protect(recording string) (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writing[recording]++
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.doneWriting(recording)
	}
}

func (b *Batch) doneWriting(recording string) {
	b.writing[recording]--
	if b.writing[recording] <= 0 {
		delete(b.writing, recording)
	}
}

// begin opens a pending branch that has its name, and returns its Recorder.
func (b *Batch) begin(pb *pendingBranch, m emu.Machine) (*Recorder, error) {
	first := &part{branch: pb, base: pb.fork, end: pb.fork, bytes: partOverhead + int64(len(pb.start))}
	for _, data := range pb.options.Attachments {
		first.bytes += int64(len(data))
	}
	if pb.header.Machine.Inexact {
		b.warnInexact.Do(func() { b.store.warnOfInexact(pb.header.Machine) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || b.err != nil {
		b.forget(pb)
		return nil, cmp.Or(b.err, errBatchClosed)
	}
	pb.filling, pb.begun, b.open[pb] = first, true, true
	if len(b.open) == 1 && b.idle {
		b.signal()
	}
	r := &Recorder{store: b.store, name: pb.name, frame: pb.fork, queue: pb}
	r.attach(m, &pb.header.Header, pb.every)
	return r, nil
}

// placeFork gives a pending branch what it inherits from its parent, and puts m at its fork frame.
func (b *Batch) placeFork(ctx context.Context, pb *pendingBranch, m emu.Machine) error {
	b.mu.Lock()
	parent := b.pending[pb.from]
	if parent != nil && !parent.begun {
		parent = nil
	}
	var end Frame
	if parent != nil {
		if pb.fork > parent.end || !parent.stored && len(parent.parts) == 0 {
			b.handIn(parent, false) // it is still being recorded
		}
		end = parent.end
	}
	b.mu.Unlock()

	if parent == nil {
		h, err := b.history(ctx, pb.from, pb.fork)
		if err != nil {
			return err
		}
		pb.parent, pb.header, pb.every = h.branch.Identity, h.header, cmp.Or(pb.options.KeyframeEvery, h.branch.KeyframeEvery, DefaultKeyframeEvery)
		if pb.options.InPlace {
			return b.store.checkMachine(pb.from.Recording, &pb.header.Header, m)
		}
		return h.reach(ctx, m, pb.fork, false)
	}
	if pb.fork < 0 || pb.fork > end {
		return (&History{branch: &branch{name: pb.from}, end: end}).outside(pb.fork)
	}
	pb.pendingParent, pb.parent, pb.header, pb.every = parent, parent.identity, parent.header, cmp.Or(pb.options.KeyframeEvery, parent.every)
	if err := b.store.checkMachine(pb.from.Recording, &pb.header.Header, m); err != nil || pb.options.InPlace {
		return err
	}
	return b.reachIn(ctx, parent, pb.fork, m)
}

// history reads a stored branch that is to be forked at a frame.
func (b *Batch) history(ctx context.Context, name Name, at Frame) (h *History, err error) {
	err = b.store.objects.Read(ctx, func(root objects.ID) (err error) {
		h, err = b.store.historyAt(ctx, b.get, root, nil, name, nil)
		return err
	})
	if err == nil && at > h.end {
		err = h.Refresh(ctx) // which takes in its journals
	}
	if err != nil {
		return nil, err
	}
	return h, h.requireForkable(at)
}

// reachIn puts m at a frame of a pending branch: from the last keyframe among its parts, or
// else by way of the store or of its parent.
func (b *Batch) reachIn(ctx context.Context, pb *pendingBranch, at Frame, m emu.Machine) error {
	b.mu.Lock()
	name, stored, parent, start := pb.name, pb.stored, pb.pendingParent, pb.start
	parts := slices.DeleteFunc(slices.Clone(pb.parts), func(p *part) bool { return p.base >= at })
	b.mu.Unlock()

	from := cachedState{frame: at}
	if len(parts) > 0 {
		from.frame = parts[0].base
	}
	for _, p := range parts {
		for _, k := range p.keyframes {
			if k.frame <= at {
				from = k
			}
		}
	}
	h := b.store.historyOf(b.get, &recording{name: name.Recording}, pb.header, &branch{name: name})
	player := &Player{history: h, machine: m, cache: newSnapshotCache(PlayOptions{CacheBytes: NoCache})}
	var err error
	switch {
	case from.state != nil:
		err = player.restore(from.frame, from.state)
	case start != nil:
		err = player.restore(0, start)
	case parent != nil:
		err = b.reachIn(ctx, parent, from.frame, m)
	case stored:
		err = b.reachStored(ctx, name, from.frame, m)
	default:
		err = b.reachStored(ctx, pb.from, from.frame, m)
	}
	if err != nil || from.frame == at {
		return err
	}
	player.frame, h.branch.End, h.end = from.frame, parts[0].base, at
	for _, p := range parts {
		g, err := p.segment()
		if err != nil {
			return err
		}
		h.tail = append(h.tail, g)
	}
	for player.frame < at {
		if err := player.stepUnlessDone(ctx); err != nil {
			return err
		}
	}
	return player.requireAsRecorded()
}

func (b *Batch) reachStored(ctx context.Context, name Name, at Frame, m emu.Machine) error {
	h, err := b.history(ctx, name, at)
	if err != nil {
		return err
	}
	return h.reach(ctx, m, at, false)
}
