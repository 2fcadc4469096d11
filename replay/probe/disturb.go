package probe

import (
	"bytes"
	"fmt"
	"time"

	"github.com/reel/reel/emu/pad"
)

// testResets is testRestore with the switches in use, each close to a snapshot.
func (p *prober) testResets() error {
	found := &p.report.Resets
	switch {
	case p.info.InputFormat != pad.Format:
		*found = skipped("the machine does not take pad inputs, so it has no known reset")
		return nil
	case !p.exact():
		*found = skipped("plain play is not exact")
		return nil
	}
	return p.with(func(s *subject) error {
		if err := s.snapshot(); err != nil {
			return err
		}
		k := p.plan(0, snapshotsFor(s, max(p.Trials/5, 14)))
		marks := k.marks()
		for n := 1; 7*n-3 < len(marks); n++ {
			// Just after a snapshot, with it, and just before it, by turns.
			i := marks[7*n-3] + [...]int{1, 1, 1, 0, -1}[n%5]
			in, err := pad.Decode(k.Inputs[i])
			if err != nil {
				return err
			}
			in.Reset, in.Power = n != 2, n == 2 // one power cycle, since it can be slow
			k.Inputs[i] = in.Append(nil)
		}
		if err := k.record(s); err != nil {
			return err
		}
		p.switched = k
		return p.trials(k, s, found, new(offsets), func() { p.progress(stageResets, found.Trials, len(marks)+1) })
	})
}

// fromStart plays a take from its start state on a new machine, and describes
// the first difference. before is called ahead of each frame, and says whether
// the frame ends with a snapshot.
func (p *prober) fromStart(k *take, frames int, before func(i int) (snapshot bool)) (failure string, err error) {
	err = p.with(func(s *subject) error {
		if err := s.restore(k.states[0], k.First); err != nil {
			return err
		}
		for i := 1; i <= frames && failure == ""; i++ {
			got, err := s.frame(k.Inputs[i], before(i))
			if err != nil {
				return err
			}
			failure = k.compare(i, got)
		}
		return nil
	})
	return failure, err
}

// testSnapshots plays again with more snapshots, and with fewer.
func (p *prober) testSnapshots() error {
	found := &p.report.Snapshots
	if p.report.Repeat.Status != Pass {
		*found = skipped("the run does not repeat even with the same snapshots")
		return nil
	}
	for _, k := range []*take{p.opening, p.switched} {
		if k == nil || k == p.switched && p.report.Resets.Status != Pass {
			continue
		}
		last := len(k.Inputs) - 1
		for _, always := range []bool{true, false} {
			failure, err := p.fromStart(k, last, func(i int) bool { return always || i == last })
			if err != nil {
				return err
			}
			how := "with the snapshots left out"
			if always {
				how = "with a snapshot on every frame"
			}
			if k == p.switched {
				how += " and resets in the input"
			}
			found.add(because(how, failure))
		}
	}
	if found.Status == Fail && !p.info.SnapshotDisturbs {
		p.note("Snapshots change the run, and the machine's Info does not say SnapshotDisturbs. Until it does, replays that pass a keyframe may diverge.")
	}
	return nil
}

// testClock plays the opening again with a pause in it.
func (p *prober) testClock() error {
	k := p.opening
	last := len(k.Inputs) - 1
	play := func(k *take, pause time.Duration) (string, error) {
		return p.fromStart(k, last, func(i int) bool {
			if i == (last+2)/3 {
				select {
				case <-time.After(pause):
				case <-p.ctx.Done():
				}
			}
			return k.Marked[i]
		})
	}
	failure, err := play(k, p.Pause)
	// The pause is to blame only if runs without one agree. Those are made
	// back to back, and twice, in case a second ticks over between them.
	for attempt := 0; err == nil && failure != ""; attempt++ {
		if attempt == 2 {
			p.report.Clock = skipped("the run does not repeat even without a pause")
			return nil
		}
		again := &take{Inputs: k.Inputs, Marked: k.Marked}
		err = p.with(func(s *subject) error {
			if err := s.restore(k.states[0], 0); err != nil {
				return err
			}
			s.state = bytes.Clone(k.states[0])
			return again.record(s)
		})
		if err != nil {
			return err
		}
		failure, err = play(again, 0)
		if err == nil && failure == "" {
			failure, err = play(again, p.Pause)
			break
		}
	}
	p.report.Clock.add(because(fmt.Sprintf("after a pause of %v", p.Pause), failure))
	return err
}
