package main

import (
	"fmt"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/ring"
)

// window covers an input's way over, a hash's way back, and that again after a desync.
const window = 4 * latency

// A packet is what a peer sends on each tick.
type packet struct {
	buttons []pad.Buttons // for the frames after those already sent
	hashes  []frameHash
}

// A frameHash sums up a frame whose inputs are all known.
type frameHash struct {
	attempt
	sum uint64
}

// An attempt names a frame, and tells it from the same frame before a desync.
type attempt struct {
	desyncs int
	frame   int64
}

// A played frame is how it was last simulated.
type played struct {
	guess pad.Buttons // at the other's buttons
	input []byte
	sum   uint64
	check replay.Check
}

// A peer runs ahead on guesses of the other's buttons, and records the frames
// that both have confirmed.
type peer struct {
	game     *arena.Machine
	states   *ring.Rollback
	recorder *replay.Recorder
	// faultAt, if set, is a frame that this peer gets wrong until that is noticed.
	faultAt int64

	mine, theirs []pad.Buttons // for frames 1, 2, 3...
	frames       map[int64]played
	theirHashes  map[attempt]uint64
	// confirmed <= hashed <= frame
	confirmed, hashed, frame int64

	rollbacks int
	desyncs   []int64
	buffer    []byte
}

func newPeer(game *arena.Machine, r *replay.Recorder) (*peer, error) {
	p := &peer{game: game, recorder: r, states: ring.NewRollback(window), frames: map[int64]played{}, theirHashes: map[attempt]uint64{}}
	return p, p.save()
}

// tick takes in a packet, plays a frame for each of the buttons, and returns the packet to send.
func (p *peer) tick(in packet, buttons ...pad.Buttons) (out packet, err error) {
	p.mine = append(p.mine, buttons...)
	for _, held := range in.buttons {
		p.theirs = append(p.theirs, held)
		frame := int64(len(p.theirs))
		if frame <= p.frame && p.frames[frame].guess != held {
			p.rollbacks++
			if err := p.rollBack(frame - 1); err != nil {
				return out, err
			}
		}
	}
	for _, h := range in.hashes {
		p.theirHashes[h.attempt] = h.sum
	}
	if err := p.confirm(); err != nil {
		return out, err
	}
	for p.frame < int64(len(p.mine)) {
		if err := p.simulate(); err != nil {
			return out, err
		}
	}
	out.buttons = buttons
	for p.hashed < min(p.frame, int64(len(p.theirs))) {
		p.hashed++
		out.hashes = append(out.hashes, frameHash{attempt{len(p.desyncs), p.hashed}, p.frames[p.hashed].sum})
	}
	return out, nil
}

// simulate plays the next frame, on the guess that the other holds what it last held.
func (p *peer) simulate() error {
	var f played
	known := min(p.frame+1, int64(len(p.theirs)))
	if known > 0 {
		f.guess = p.theirs[known-1]
	}
	var in pad.Input
	in.Pads[0] = p.mine[p.frame] | f.guess
	f.input = in.Append(nil)
	if err := p.game.Step(f.input); err != nil {
		return err
	}
	p.frame++
	if p.frame == p.faultAt && len(p.desyncs) == 0 {
		p.game.RAM()[0].Data[arena.AtScore]++
	}
	f.sum, f.check = p.game.Checksum(), p.recorder.Check()
	p.frames[p.frame] = f
	return p.save()
}

func (p *peer) save() (err error) {
	p.buffer, err = p.game.Snapshot(p.buffer[:0])
	if err != nil {
		return err
	}
	return p.states.Save(p.frame, p.buffer)
}

func (p *peer) rollBack(to int64) error {
	state, err := p.states.Restore(to)
	if err != nil {
		return fmt.Errorf("roll back to frame %d: %w", to, err)
	}
	p.frame = to
	return p.game.Restore(state)
}

// confirm records the frames whose hashes agree. At one that does not, both peers
// go back to the last good frame and play it all again.
func (p *peer) confirm() error {
	for p.confirmed < p.hashed {
		next := attempt{len(p.desyncs), p.confirmed + 1}
		f := p.frames[next.frame]
		sum, arrived := p.theirHashes[next]
		switch {
		case !arrived:
			return nil
		case sum != f.sum:
			p.desyncs, p.hashed = append(p.desyncs, next.frame), p.confirmed
			return p.rollBack(p.confirmed)
		}
		// The game has run ahead, so the recorder is given the frame as it was.
		state, err := p.states.Restore(next.frame)
		if err != nil {
			return err
		}
		if err := p.recorder.RecordObserved(replay.Entry{Input: f.input}, replay.Observed{State: state, Check: f.check}); err != nil {
			return err
		}
		delete(p.frames, next.frame)
		delete(p.theirHashes, next)
		p.confirmed++
	}
	return nil
}
