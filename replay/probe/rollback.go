package probe

import (
	"bytes"
	"fmt"
)

// rollbackDepth is the furthest that the test rolls back.
const rollbackDepth = 8

// testRollback does what rollback netcode does at its worst. On every frame it
// guesses the input wrongly, goes back a few frames, and runs them again. It
// should see what a peer sees who snapshots every frame and never goes back.
func (p *prober) testRollback() error {
	found := &p.report.Rollback
	start := p.latest.markFrom(len(p.latest.Inputs) / 2)
	frames := max(2*p.Trials/5, 2*rollbackDepth)
	k := &take{First: p.latest.First + start, Inputs: p.inputs(frames + 1), views: make([]view, frames+1)}
	first := p.latest.states[start]
	err := p.with(func(s *subject) error {
		err := s.restore(first, k.First)
		for i := 1; i <= frames && err == nil; i++ {
			k.views[i], err = s.frame(k.Inputs[i], true)
		}
		return err
	})
	if err != nil {
		return err
	}
	return p.with(func(s *subject) error {
		if err := s.restore(first, k.First); err != nil {
			return err
		}
		var ring [rollbackDepth][]byte
		ring[0] = bytes.Clone(first)
		// After one failure the two runs have parted, and more would tell nothing.
		for now := 1; now <= frames && found.Failures == 0; now++ {
			if err := s.step(p.Input(p.rng)); err != nil {
				return err
			}
			from := max(0, now-1-p.rng.IntN(rollbackDepth))
			if err := s.restore(ring[from%rollbackDepth], k.First+from); err != nil {
				return err
			}
			failure := ""
			for i := from + 1; i <= now && failure == ""; i++ {
				got, err := s.frame(k.Inputs[i], true)
				if err != nil {
					return err
				}
				ring[i%rollbackDepth] = append(ring[i%rollbackDepth][:0], s.state...)
				failure = k.compare(i, got)
			}
			found.add(because(fmt.Sprintf("after rolling back from frame %d to %d", k.First+now, k.First+from), failure))
			p.progress(stageRollback, now, frames+1)
		}
		return nil
	})
}
