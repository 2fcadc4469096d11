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
	d, err := b.newDraft(ctx, o)
	if err != nil {
		return nil, err
	}
	info, err := b.store.describeMachine(ctx, b.get, m, o.Machine)
	if err != nil {
		return nil, err
	}
	d.header, d.every = &header{Header: headerOf(m, info)}, cmp.Or(o.KeyframeEvery, DefaultKeyframeEvery)
	d.start, err = snapshot(m, []byte{}, 0)
	if err != nil {
		return nil, err
	}
	if err := b.reserve(ctx, d, name, schema.RecordingRef(recordingName), fmt.Sprintf("recording %q", recordingName)); err != nil {
		return nil, err
	}
	return b.begin(d, m)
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
	d, err := b.newDraft(ctx, o)
	if err != nil {
		return nil, err
	}
	d.from, d.fork = from, at
	defer b.protect(from.Recording)() // from the cap, while the machine is put in place
	if err := b.placeFork(ctx, d, m); err != nil {
		return nil, err
	}
	if branchName == "" {
		err = b.reserveMadeUp(ctx, d)
	} else {
		name := Name{from.Recording, branchName}
		err = b.reserve(ctx, d, name, name.ref(), fmt.Sprintf("branch %q", name))
	}
	if err != nil {
		return nil, err
	}
	r, err := b.begin(d, m)
	if err == nil && d.header.Machine.Inexact {
		r.KeyframeNext() // m may not be quite where the log left off
	}
	return r, err
}

// newDraft waits until the Batch can take more, and returns a draft with its own copy of the options.
func (b *Batch) newDraft(ctx context.Context, o RecordOptions) (*draft, error) {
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
	return &draft{batch: b, identity: schema.NewIdentity(), options: o}, b.await(ctx, b.keepsUp)
}

// reserve gives a draft a name, unless another draft has it or ref is in use. In
// that order, a draft that is committed meanwhile is seen in one place or the other.
func (b *Batch) reserve(ctx context.Context, d *draft, name Name, ref, what string) error {
	b.mu.Lock()
	taken := b.drafts[name] != nil
	if !taken {
		d.name, d.end, b.drafts[name] = name, d.fork, d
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
		b.forget(d)
	}
	return err
}

func (b *Batch) reserveMadeUp(ctx context.Context, d *draft) error {
	var name Name
	err := b.store.objects.Read(ctx, func(root objects.ID) (err error) {
		name, err = nameFork(ctx, b.get, root, d.from, d.fork, "")
		return err
	})
	if err != nil {
		return err
	}
	stem := strings.TrimRight(name.Branch, "0123456789")
	for count, _ := strconv.Atoi(name.Branch[len(stem):]); ; count++ {
		name.Branch = stem + strconv.Itoa(count)
		b.mu.Lock()
		taken := b.drafts[name] != nil
		b.mu.Unlock()
		if taken {
			continue
		}
		if err := b.reserve(ctx, d, name, name.ref(), "the name"); !errors.Is(err, ErrExists) {
			return err
		}
	}
}

// forget takes a draft out of the Batch, with b.mu held.
func (b *Batch) forget(d *draft) {
	if b.drafts[d.name] == d {
		delete(b.drafts, d.name)
	}
	b.doneWriting(d.name.Recording)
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

// begin opens a draft that has its name, and returns its Recorder.
func (b *Batch) begin(d *draft, m emu.Machine) (*Recorder, error) {
	first := &part{draft: d, base: d.fork, end: d.fork, bytes: partOverhead + int64(len(d.start))}
	for _, data := range d.options.Attachments {
		first.bytes += int64(len(data))
	}
	if d.header.Machine.Inexact {
		b.warnInexact.Do(func() { b.store.warnOfInexact(d.header.Machine) })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || b.err != nil {
		b.forget(d)
		return nil, cmp.Or(b.err, errBatchClosed)
	}
	d.filling, d.begun, b.open[d] = first, true, true
	if len(b.open) == 1 && b.idle {
		b.signal()
	}
	r := &Recorder{store: b.store, name: d.name, frame: d.fork, queue: d}
	r.attach(m, &d.header.Header, d.every)
	return r, nil
}

// placeFork gives a draft what it inherits from its parent, and puts m at its fork frame.
func (b *Batch) placeFork(ctx context.Context, d *draft, m emu.Machine) error {
	b.mu.Lock()
	parent := b.drafts[d.from]
	if parent != nil && !parent.begun {
		parent = nil
	}
	var end Frame
	if parent != nil {
		if d.fork > parent.end || !parent.stored && len(parent.parts) == 0 {
			b.handIn(parent, false) // it is still being recorded
		}
		end = parent.end
	}
	b.mu.Unlock()

	if parent == nil {
		h, err := b.history(ctx, d.from, d.fork)
		if err != nil {
			return err
		}
		d.parent, d.header, d.every = h.branch.Identity, h.header, cmp.Or(d.options.KeyframeEvery, h.branch.KeyframeEvery, DefaultKeyframeEvery)
		if d.options.InPlace {
			return b.store.checkMachine(d.from.Recording, &d.header.Header, m)
		}
		return h.reach(ctx, m, d.fork, false)
	}
	if d.fork < 0 || d.fork > end {
		return (&History{branch: &branch{name: d.from}, end: end}).outside(d.fork)
	}
	d.parentDraft, d.parent, d.header, d.every = parent, parent.identity, parent.header, cmp.Or(d.options.KeyframeEvery, parent.every)
	if err := b.store.checkMachine(d.from.Recording, &d.header.Header, m); err != nil || d.options.InPlace {
		return err
	}
	return b.reachIn(ctx, parent, d.fork, m)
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

// reachIn puts m at a frame of a draft: from the last keyframe among its parts, or
// else by way of the store or of its parent.
func (b *Batch) reachIn(ctx context.Context, d *draft, at Frame, m emu.Machine) error {
	b.mu.Lock()
	name, stored, parent, start := d.name, d.stored, d.parentDraft, d.start
	parts := slices.DeleteFunc(slices.Clone(d.parts), func(p *part) bool { return p.base >= at })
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
	h := b.store.historyOf(b.get, &recording{name: name.Recording}, d.header, &branch{name: name})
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
		err = b.reachStored(ctx, d.from, from.frame, m)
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
