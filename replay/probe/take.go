package probe

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

// A take is a stretch of straight play. Its slices are indexed by frame less
// First; it starts and ends with a snapshot, and Inputs[0] is unused.
type take struct {
	First  int
	Inputs [][]byte
	Marked []bool // a snapshot was taken
	views  []view
	states [][]byte // where marked
}

// maxKept bounds the snapshots of one take, in bytes.
const maxKept = 128 << 20

// plan returns a take of random input with that many snapshots after the
// first. They come at uneven gaps, so that no period in a fault can hide it.
func (p *prober) plan(first, snapshots int) *take {
	k := &take{First: first, Inputs: [][]byte{nil}, Marked: []bool{true}}
	for range snapshots {
		k.Marked = append(append(k.Marked, make([]bool, p.rng.IntN(7))...), true)
	}
	k.Inputs = append(k.Inputs, p.inputs(len(k.Marked)-1)...)
	return k
}

func (p *prober) inputs(frames int) [][]byte {
	inputs := make([][]byte, frames)
	for i := range inputs {
		if i == 0 || p.rng.IntN(6) == 0 {
			inputs[i] = bytes.Clone(p.Input(p.rng))
		} else {
			inputs[i] = inputs[i-1]
		}
	}
	return inputs
}

func noInput(*rand.Rand) []byte { return nil }

// padInput presses a machine's buttons. Start and Select are rare, since they pause most games.
func padInput(info emu.Info) (func(*rand.Rand) []byte, error) {
	buttons, err := pad.Named(info.Buttons...)
	if len(info.Buttons) == 0 {
		buttons = ^pad.Buttons(0)
	}
	return func(rng *rand.Rand) []byte {
		var in pad.Input
		for p := range min(max(info.Players, 1), pad.Players) {
			in.Pads[p] = pad.Buttons(rng.Uint32()&(rng.Uint32()|rng.Uint32())) & buttons
			if rng.IntN(4) > 0 {
				in.Pads[p] &^= pad.Start
			}
			if rng.IntN(16) > 0 {
				in.Pads[p] &^= pad.Select
			}
		}
		return in.Append(nil)
	}, err
}

// marks returns the indexes of the snapshots that have frames after them.
func (k *take) marks() (marks []int) {
	for i, marked := range k.Marked[:len(k.Marked)-1] {
		if marked {
			marks = append(marks, i)
		}
	}
	return marks
}

// markFrom returns the first snapshot at or after index i, or else the last.
func (k *take) markFrom(i int) int {
	i = min(i, len(k.Marked)-1)
	return i + slices.Index(k.Marked[i:], true)
}

// record plays the take on a machine that has just taken its first snapshot.
func (k *take) record(s *subject) (err error) {
	k.views, k.states = make([]view, len(k.Inputs)), make([][]byte, len(k.Inputs))
	k.views[0], k.states[0] = s.look(false, true), bytes.Clone(s.state)
	for i := 1; i < len(k.Inputs); i++ {
		k.views[i], err = s.frame(k.Inputs[i], k.Marked[i])
		if err != nil {
			return err
		}
		if k.Marked[i] {
			k.states[i] = bytes.Clone(s.state)
		}
	}
	return nil
}

// extend adds the take that follows k. Only the first and last snapshots are kept.
func (k *take) extend(next *take) {
	if len(k.Inputs) == 0 {
		*k = take{Inputs: [][]byte{nil}, Marked: []bool{true}, views: []view{next.views[0]}, states: [][]byte{next.states[0]}}
	} else {
		k.states[len(k.states)-1] = nil
	}
	k.Inputs = append(k.Inputs, next.Inputs[1:]...)
	k.Marked = append(k.Marked, next.Marked[1:]...)
	k.views = append(k.views, next.views[1:]...)
	k.states = append(k.states, make([][]byte, len(next.states)-1)...)
	k.states[len(k.states)-1] = next.states[len(next.states)-1]
}

// follow plays from index from to index to, with the take's snapshots, and
// describes the first difference from it.
func (k *take) follow(s *subject, from, to int) (failure string, err error) {
	for i := from + 1; i <= to; i++ {
		got, err := s.frame(k.Inputs[i], k.Marked[i])
		if err != nil {
			return "", err
		}
		failure := k.compare(i, got)
		if failure != "" {
			return failure, nil
		}
	}
	return "", nil
}

func (k *take) compare(i int, got view) (failure string) {
	what := got.differences(k.views[i])
	if what != "" {
		return fmt.Sprintf("%s differed at frame %d", what, k.First+i)
	}
	return ""
}

// replay restores the snapshot at index from, and follows the take.
func (k *take) replay(s *subject, from, to int) (failure string, err error) {
	if err := s.restore(k.states[from], k.First+from); err != nil {
		return "", err
	}
	failure = k.compare(from, s.look(false, false))
	if failure == "" {
		failure, err = k.follow(s, from, to)
	}
	return k.restored(from, failure), err
}

func (k *take) restored(from int, failure string) string {
	return because(fmt.Sprintf("after restoring frame %d", k.First+from), failure)
}

// because puts the circumstances before a failure, if there is one.
func because(circumstances, failure string) string {
	if failure == "" {
		return ""
	}
	return circumstances + ", " + failure
}
