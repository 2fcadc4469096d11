package replay

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay/internal/frametable"
)

// NoCache turns the Player's cache off, as PlayOptions.CacheBytes.
const NoCache = -1

// PlayOptions say where a Player starts, and how much it remembers of what it has played.
type PlayOptions struct {
	// At is sought first. A used machine is then spared the restart that frame 0 needs.
	At Frame
	// CacheBytes bounds the snapshots kept in memory: 64 MiB if zero, or NoCache.
	CacheBytes int64
	// CacheSpacing is the least distance between them: 30 frames if zero.
	CacheSpacing Frame
}

// nowhere is a Player's frame while its machine is in no known state.
const nowhere Frame = -1

var errNowhere = errors.New("the player is at no frame after an error; seek first")

// A Player moves a machine to any frame of a branch. It never runs a bot. It is
// not safe for concurrent use, and nothing else may change its machine.
//
// A frame that fails its check is not an error: see [Player.Diverged]. An entry
// that cannot be applied is.
//
// If its History comes to read another future of the branch, the Player forgets
// what it has played, and its next call finds the same frame in the new future.
type Player struct {
	history *History
	machine emu.Machine
	future  int // of the History, to which all that follows belongs
	frame   Frame
	cache   snapshotCache
	state   []byte // the last keyframe read, or snapshot taken
	// snapped says that state is a snapshot of the current frame.
	snapped bool

	diverged Frame // the earliest frame seen to fail its check, or 0
	sound    Frame // all frames up to this one have passed, in one run from frame 0
	unbroken bool  // the machine has come from frame 0 without a restore
	astray   bool  // a check has failed since the last restore
	restored Frame // the frame of the last restore
	goal     Frame // where the seek that is under way ends, or 0
	furthest Frame // the highest frame that has been played
	survey   boundsSurvey
	// rebuild, if set, is given each recorded keyframe again, if its frame passes.
	rebuild func(Frame, []byte) error
}

// Play returns a Player of a branch, with m at o.At: by default frame 0, or the
// first of a recording's imported states. It fails with ErrWrongMachine if m is
// not what the recording was made on.
func (s *Store) Play(ctx context.Context, name Name, m emu.Machine, o PlayOptions) (*Player, error) {
	h, err := s.History(ctx, name)
	if err != nil {
		return nil, err
	}
	p, err := newPlayer(h, m, o)
	if err != nil {
		return nil, err
	}
	if err := p.Seek(ctx, o.At); err != nil {
		return nil, err
	}
	return p, nil
}

func newPlayer(h *History, m emu.Machine, o PlayOptions) (*Player, error) {
	if err := h.store.checkMachine(h.recording.name, &h.header.Header, m); err != nil {
		return nil, err
	}
	return &Player{history: h, machine: m, future: h.future, frame: nowhere, cache: newSnapshotCache(o)}, nil
}

// History returns the branch that is played. Refresh it to follow a recorder.
func (p *Player) History() *History { return p.history }

// Frame returns the frame that the machine is at. After an error it may be -1,
// until the next Seek.
func (p *Player) Frame() Frame { return p.frame }

// Len returns the last frame.
func (p *Player) Len() Frame { return p.history.end }

// AtEnd reports whether the machine is at the last frame.
func (p *Player) AtEnd() bool { return p.frame >= p.history.end }

// FrameRate returns the recording's frame rate.
func (p *Player) FrameRate() emu.Rate { return p.history.header.Machine.FrameRate }

// Step goes one frame on, or to the next imported state. At the end it does nothing.
func (p *Player) Step(ctx context.Context) error {
	if p.outdated() && p.frame != nowhere {
		return p.Seek(ctx, p.frame+1)
	}
	next := p.frame + 1
	err := p.advance(ctx)
	if p.outdated() && next > 0 {
		return p.Seek(ctx, next)
	}
	return err
}

// advance is Step within one future.
func (p *Player) advance(ctx context.Context) error {
	switch {
	case p.AtEnd():
		return nil
	case p.history.header.NoLog:
		for frame, err := range p.history.Keyframes(ctx, p.frame+1) {
			if err != nil {
				return err
			}
			return p.Seek(ctx, frame)
		}
		return nil
	case p.frame == nowhere:
		return errNowhere
	case p.astray && p.history.header.Machine.Inexact && p.isStored(ctx, p.frame):
		// For such a machine the keyframes are the truth.
		next := p.frame + 1
		p.frame = nowhere
		return p.playTo(ctx, next)
	}
	return p.step(ctx)
}

// StepBack goes one frame back, or to the imported state before. At the start it does nothing.
func (p *Player) StepBack(ctx context.Context) error { return p.Seek(ctx, p.frame-1) }

// Restart goes to the start.
func (p *Player) Restart(ctx context.Context) error { return p.Seek(ctx, 0) }

// Seek goes to a frame, clamped to the branch. It restores the nearest keyframe
// before the frame and runs the rest, so that the picture is right too, or goes
// on from the current frame if that is nearer. A damaged keyframe is passed over
// with a warning. Among imported states it goes to the last one at or before the frame.
func (p *Player) Seek(ctx context.Context, to Frame) error {
	for {
		if p.outdated() {
			p.forget()
		}
		err := p.seek(ctx, to)
		if !p.outdated() { // a read may have refreshed the History
			return err
		}
	}
}

// outdated reports whether the History has moved to another future than the Player has played.
func (p *Player) outdated() bool { return p.future != p.history.future }

// forget drops all that the Player knows of the frames.
func (p *Player) forget() {
	*p = Player{history: p.history, machine: p.machine, future: p.history.future, frame: nowhere, cache: p.cache.emptied(), rebuild: p.rebuild}
}

// catchUp finds the present frame again if the Player is outdated.
func (p *Player) catchUp(ctx context.Context) error {
	switch {
	case !p.outdated():
		return nil
	case p.frame == nowhere:
		p.forget()
		return nil
	}
	return p.Seek(ctx, p.frame)
}

// seek is Seek within one future.
func (p *Player) seek(ctx context.Context, to Frame) error {
	to = max(0, min(to, p.history.end))
	if to == p.frame {
		return nil
	}
	if p.history.header.NoLog {
		return p.seekImported(ctx, to)
	}
	known := p.diverged
	err := p.playTo(ctx, to)
	if err == nil && p.diverged != known && p.restored > p.sound && !p.history.header.Machine.Inexact {
		err = p.traceDivergence(ctx)
		if err == nil {
			err = p.playTo(ctx, to)
		}
	}
	return err
}

// playTo takes the machine to a frame of the log.
func (p *Player) playTo(ctx context.Context, to Frame) error {
	if err := p.approach(ctx, to); err != nil {
		return err
	}
	p.goal = to
	defer func() { p.goal = 0 }()
	for p.frame < to {
		if err := p.stepUnlessDone(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Player) stepUnlessDone(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.step(ctx)
}

func (p *Player) seekImported(ctx context.Context, to Frame) error {
	h := p.history
	p.snapped = false
	k, err := retryIfCollected(ctx, h, func() (frameItem, error) {
		k, ok, err := h.itemAtOrBefore(ctx, keyframeRole, to)
		if err == nil && !ok {
			for k, err = range h.itemsFrom(ctx, keyframeRole, 0) {
				break
			}
		}
		if err == nil {
			p.state, err = h.readKeyframe(ctx, k, p.state)
		}
		return k, err
	})
	if err != nil {
		return fmt.Errorf("read frame %d of %s: %w", k.frame, h.branch.name, err)
	}
	return p.restoreKeyframe(k.frame)
}

// approach puts the machine as near before a frame as it can without stepping.
func (p *Player) approach(ctx context.Context, to Frame) error {
	h := p.history
	// A machine that has gone astray is not a good place to go on from.
	here := p.frame
	if here > to || p.astray && to > here+1 {
		here = nowhere
	}
	cached, inCache := p.cache.before(to)
	for limit, warned := max(to-1, 0), false; ; {
		k, err := retryIfCollected(ctx, h, func() (frameItem, error) {
			k, err := h.keyframeOrStart(ctx, limit)
			if err == nil && k.frame > here && (!inCache || k.frame > cached.frame) {
				p.snapped = false
				p.state, err = h.readKeyframe(ctx, k, p.state)
			}
			return k, err
		})
		first, ok := frametable.DamagedFrom[Frame](err)
		if ok {
			k.frame = max(first, 1)
		}
		switch {
		case errors.Is(err, ErrCorrupt) && k.frame > 0:
			if !warned { // damage to one block takes many keyframes with it
				h.store.warn("the keyframe at frame %d of %s is damaged, so an earlier one is used; verify --repair rebuilds it: %v", k.frame, h.branch.name, err)
			}
			limit, warned = k.frame-1, true
		case err != nil:
			return fmt.Errorf("read the keyframe at frame %d of %s: %w", k.frame, h.branch.name, err)
		case inCache && cached.frame > here && cached.frame >= k.frame:
			return p.restore(cached.frame, cached.state)
		case k.frame > here:
			return p.restoreKeyframe(k.frame)
		default:
			return nil
		}
	}
}

// restoreKeyframe restores the keyframe that has been read into p.state.
func (p *Player) restoreKeyframe(frame Frame) error {
	err := p.restore(frame, p.state)
	p.snapped = err == nil
	return err
}

func (p *Player) restore(frame Frame, state []byte) error {
	p.frame, p.snapped = nowhere, false
	r, ok := p.machine.(emu.Restarter)
	if ok && frame == 0 {
		if err := r.Restart(); err != nil {
			return fmt.Errorf("restart the machine: %w", err)
		}
	}
	if err := p.machine.Restore(state); err != nil {
		return fmt.Errorf("restore frame %d of %s: %w", frame, p.history.branch.name, err)
	}
	p.frame, p.restored, p.unbroken, p.astray = frame, frame, frame == 0, false
	return nil
}

// step plays the next entry, with the snapshot that followed it if that matters.
func (p *Player) step(ctx context.Context) error {
	h, frame := p.history, p.frame+1
	l, err := h.Entry(ctx, frame)
	if p.outdated() {
		return h.replacedError()
	}
	if err != nil {
		return err
	}
	p.frame, p.snapped = nowhere, false
	if err := l.Apply(p.machine); err != nil {
		return fmt.Errorf("entry %d of %s cannot be applied, so frame %[1]d is not reached: %[3]w", frame, h.branch.name, err)
	}
	// A machine that snapshots disturb takes those of the log, and no others.
	disturbs, source := h.header.Machine.SnapshotDisturbs, h.header.Check
	allowed := !p.astray && (l.Snapshot || !disturbs)
	lasting := allowed && p.cache.wants(frame, l.Snapshot)
	keep := (lasting || allowed && p.cache.wantsNear(frame, p.goal, disturbs)) && !p.isStored(ctx, frame)
	rebuild := l.Keyframe && p.rebuild != nil
	if keep || rebuild || l.Snapshot && disturbs || l.Checked && source == CheckSnapshot {
		p.state, err = snapshot(p.machine, p.state, frame)
		if err != nil {
			return err
		}
		p.snapped = true
	}
	p.frame = frame
	if l.Checked && l.Check != p.check(source) {
		p.astray = true
		if p.diverged == 0 || frame < p.diverged {
			p.diverged = frame
		}
	}
	p.furthest = max(p.furthest, frame)
	if p.unbroken && !p.astray {
		p.sound = max(p.sound, frame)
	}
	if keep && !p.astray {
		p.cache.add(frame, p.state, lasting)
	}
	if rebuild && !p.astray {
		return p.rebuild(frame, p.state)
	}
	return nil
}

func (p *Player) check(source CheckSource) Check {
	if source == CheckSnapshot {
		return checkOfSnapshot(p.state)
	}
	return source.of(p.machine)
}

// isStored reports whether the branch has a keyframe at a frame.
func (p *Player) isStored(ctx context.Context, frame Frame) bool {
	k, ok, _ := p.history.itemAtOrBefore(ctx, keyframeRole, frame)
	return ok && k.frame == frame
}

// State returns a snapshot of the current frame. Where taking one may disturb
// the machine, the Player then finds the frame again before it goes on.
func (p *Player) State(ctx context.Context) ([]byte, error) {
	if err := p.catchUp(ctx); err != nil {
		return nil, err
	}
	if p.snapped {
		return append([]byte(nil), p.state...), nil
	}
	at := p.frame
	if at == nowhere {
		return nil, errNowhere
	}
	state, err := snapshot(p.machine, nil, at)
	if err == nil && p.history.header.Machine.SnapshotDisturbs {
		p.frame = nowhere
		err = p.Seek(ctx, at)
	}
	return state, err
}

// CacheSpacing returns the present distance between cached snapshots. It
// doubles whenever they outgrow their budget.
func (p *Player) CacheSpacing() Frame { return p.cache.spacing }

// CacheBytes returns the size of the cached snapshots.
func (p *Player) CacheBytes() int64 { return p.cache.bytes }

// closeMachine closes a machine that this package has had made, if it is an [io.Closer],
// and adds a failure to err.
func closeMachine(m emu.Machine, err *error) {
	if c, ok := m.(io.Closer); ok {
		*err = errors.Join(*err, c.Close())
	}
}
