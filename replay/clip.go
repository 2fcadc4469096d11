package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
	"github.com/reel/reel/replay/internal/valuepage"
)

// clipLeadIn is how far before the wanted frame a clip may start, to need no machine.
const clipLeadIn = 2 * DefaultKeyframeEvery

// A Clip is a part of a branch, to be written as a recording of its own. One with the Start
// 1,770 has that frame as its frame 0, and the branch's entry 1,771 as its first. It
// reads through its History, so it is not safe for concurrent use with that.
type Clip struct {
	history    *History
	future     int // of history
	start, end Frame
	state      []byte // at start
}

// Clip returns the frames from one to another, and a few before: it starts at the keyframe at or
// before from. If that is over 60 frames earlier, as after thinning, a machine from newMachine
// replays to a nearer start, and is closed if it is an [io.Closer]. NewMachine may be nil.
func (h *History) Clip(ctx context.Context, from, to Frame, newMachine func() (emu.Machine, error)) (*Clip, error) {
	switch {
	case h.header.NoLog:
		return nil, fmt.Errorf("cannot clip %s: %w", h.branch.name, ErrNoLog)
	case from < 0:
		return nil, h.outside(from)
	case to > h.end:
		return nil, h.outside(to)
	case from > to:
		return nil, fmt.Errorf("a clip cannot start at frame %d and end at frame %d", from, to)
	}
	c := &Clip{history: h, future: h.future, end: to}
	var err error
	c.start, c.state, err = h.StateBefore(ctx, from)
	if err == nil && from-c.start > clipLeadIn && newMachine != nil && h.header.rebuildable() && !h.header.Machine.StartOnly {
		err = c.startByReplaying(ctx, from, newMachine)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// startByReplaying moves the start on to a frame. Where snapshots disturb the machine, that
// is to the last frame up to there at which the log has one.
func (c *Clip) startByReplaying(ctx context.Context, frame Frame, newMachine func() (emu.Machine, error)) (err error) {
	h := c.history
	for ; frame > c.start && h.header.Machine.SnapshotDisturbs; frame-- {
		row, err := h.row(ctx, frame)
		if err != nil {
			return err
		}
		if row.Has(inputlog.FlagSnapshot) {
			break
		}
	}
	if frame == c.start {
		return nil
	}
	m, err := newMachine()
	if err != nil {
		return err
	}
	defer closeMachine(m, &err)
	p, err := newPlayer(h, m, PlayOptions{CacheBytes: NoCache})
	if err == nil {
		err = p.Seek(ctx, frame)
	}
	if err != nil {
		return err
	}
	if at, diverged := p.Diverged(); diverged {
		return fmt.Errorf("%w at frame %d of %s, on the way to the clip's start", ErrDiverged, at, h.branch.name)
	}
	c.start = frame
	c.state, err = p.State(ctx)
	return err
}

// Start returns the frame of the branch that is the clip's frame 0.
func (c *Clip) Start() Frame { return c.start }

// Len returns the clip's last frame.
func (c *Clip) Len() Frame { return c.end - c.start }

// Recording returns the name of the clip's recording, which is like "run-clip-1770".
func (c *Clip) Recording() string {
	return schema.WithSuffix(c.history.recording.name, fmt.Sprint("-clip-", c.start))
}

// ClipOptions say how to write a [Clip].
type ClipOptions struct {
	// Meta is set on the clip, over the branch's own.
	Meta map[string]string
	// Thin leaves out the keyframes that can be rebuilt.
	Thin bool
	// Progress, if set, is told how many frames have been copied, and of how many.
	Progress func(done, total Frame)
}

// Export writes the clip as a .reel file, as [Store.Export] does. It has the entries, checks,
// keyframes, values, marks and metadata of its frames, and the branch's attachments. It has
// none of a bot's runs and saves, which count frames as the branch does.
func (c *Clip) Export(ctx context.Context, w io.Writer, o ClipOptions) error {
	if c.Len() > maxStaged {
		return fmt.Errorf("a clip of %d frames is past the limit of %d", c.Len(), maxStaged)
	}
	return c.history.store.writeBundle(ctx, w, func(staged *Store) error {
		return staged.update(ctx, objects.TxOptions{}, func(tx *objects.Tx, _ objects.ID, change *change) error {
			return c.put(ctx, staged.newStaging(ctx, tx, 0), change, o)
		})
	})
}

// put adds the clip to a change, as a new recording in the staging's store.
func (c *Clip) put(ctx context.Context, frames *staging, change *change, o ClipOptions) error {
	h, tx := c.history, frames.tx
	start := statetree.Split(c.state, nil)
	head := &header{h.header.Header, start.ID}
	r, b, err := frames.store.putNewRecording(ctx, tx, c.Recording(), head, start)
	if err != nil {
		return err
	}
	r.ROMPath, b.KeyframeEvery = h.recording.ROMPath, h.branch.KeyframeEvery
	if err := c.copyDescription(ctx, tx, b); err != nil {
		return err
	}
	b.setMeta(o.Meta, 0)
	if err := c.copyFrames(ctx, frames, o); err != nil {
		return err
	}
	if h.future != c.future {
		return h.replacedError()
	}
	if err := frames.onto(ctx, &r, head, b); err != nil {
		return err
	}
	if err := r.put(ctx, tx, change); err != nil {
		return err
	}
	return b.put(ctx, tx, change)
}

// copyDescription gives b the attachments, and the metadata and marks of the clip's frames.
func (c *Clip) copyDescription(ctx context.Context, tx *objects.Tx, b *branch) error {
	h := c.history
	for _, name := range h.Attachments() {
		data, err := h.Attachment(ctx, name)
		if err == nil {
			err = b.Attach(ctx, tx, map[string][]byte{name: data})
		}
		if err != nil {
			return err
		}
	}
	for _, m := range h.Marks() {
		if c.start <= m.Frame && m.Frame <= c.end {
			b.setMark(m.Name, schema.MarkValue(m.Frame-c.start, m.Note), schema.Maker)
		}
	}
	meta, err := retryIfCollected(ctx, h, func() ([]pastNote, error) { return c.metaInOrder(ctx) })
	for _, n := range meta {
		b.setMeta(map[string]string{n.Name: n.Value}, max(0, min(n.Frame, c.end)-c.start))
	}
	return err
}

// metaInOrder returns each value that a key of the metadata had during the clip, in the
// order of their frames. Values that are lost to damage are left out.
func (c *Clip) metaInOrder(ctx context.Context) ([]pastNote, error) {
	h := c.history
	own := h.noted().Notes
	all := own.Past
	for key, n := range own.Current {
		all = append(all, pastNote{Key: key, Value: n.Value, Frame: min(n.Frame, h.end), Until: math.MaxInt64})
	}
	for past, err := range h.pastNotesAfter(ctx, c.start) {
		if unlessDamage(err) != nil {
			return nil, err
		}
		if err != nil {
			h.store.warn("the clip goes without some of the earlier metadata of %s: %v", h.branch.name, err)
		}
		all = append(all, past...)
	}
	all = slices.DeleteFunc(all, func(n pastNote) bool {
		return n.Space != schema.SpaceMeta || n.Until <= c.start || n.Frame > c.end
	})
	slices.SortFunc(all, func(a, b pastNote) int { return cmp.Or(cmp.Compare(a.Frame, b.Frame), cmp.Compare(a.Until, b.Until)) })
	return all, nil
}

// copyFrames stages the clip's rows as they are, each with its values and its keyframe.
func (c *Clip) copyFrames(ctx context.Context, frames *staging, o ClipOptions) error {
	h := c.history
	var field []byte
	for span, err := range h.valueSpans(ctx, c.start+1, c.end) {
		if err != nil {
			return err
		}
		values, err := c.valuesIn(ctx, span)
		if err != nil {
			return err
		}
		for frame := span.from; frame <= span.to; frame++ {
			row, err := h.row(ctx, frame)
			var keyframe []byte
			if err == nil && row.Has(inputlog.FlagKeyframe) {
				keyframe, err = c.keyframe(ctx, frame, o.Thin)
			}
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			field = append(row.AppendTo(field[:0]), values[frame-span.from]...)
			if err := frames.Push(journal.FieldEntry, field, keyframe); err != nil {
				return err
			}
			if o.Progress != nil {
				o.Progress(frame-c.start, c.Len())
			}
		}
	}
	return nil
}

// valuesIn returns the values of each frame of a span, as a journal has them.
func (c *Clip) valuesIn(ctx context.Context, span *valueSpan) ([][]byte, error) {
	rows := make([][]byte, span.to-span.from+1)
	if span.page == nil {
		return rows, nil
	}
	for _, column := range span.page.Columns {
		values, err := span.Values(ctx, column.Name)
		if err != nil {
			return nil, err
		}
		for i, v := range values {
			if !math.IsNaN(v) {
				rows[i] = valuepage.AppendValue(rows[i], column.Name, v)
			}
		}
	}
	return rows, nil
}

// keyframe returns the keyframe of a frame, or nil if the clip can and must do without it.
func (c *Clip) keyframe(ctx context.Context, frame Frame, thin bool) ([]byte, error) {
	h := c.history
	if thin && h.header.rebuildable() {
		return nil, nil
	}
	state, err := h.State(ctx, frame)
	switch {
	case errors.Is(err, ErrCorrupt) && h.header.rebuildable():
		h.store.warn("the clip goes without the damaged keyframe at frame %d of %s; verify --repair rebuilds it", frame, h.branch.name)
		return nil, nil
	case errors.Is(err, ErrNotFound): // it has been thinned
		return nil, nil
	}
	return state, err
}
