package exchange

import (
	"bytes"
	"context"
	"errors"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/app/machines"
)

// isFirstState reports whether a new machine is at a state. It uses the machine up,
// and may open another like it.
//
// Cores save bytes that they never set: pointers, padding, whole caches. So a state
// that differs is still the first if the game goes on from it as from power-on.
func isFirstState(ctx context.Context, m emu.Machine, open func() (emu.Machine, error), state []byte) (bool, error) {
	fresh, err := m.Snapshot(nil)
	same := err == nil && bytes.Equal(fresh, state)
	if same || err != nil || emu.Describe(m).Name == arena.Name {
		return same, err
	}
	other, err := open()
	if err != nil {
		return false, err
	}
	defer machines.Close(other)
	// Both are restored, since that alone can change what follows.
	if err := errors.Join(m.Restore(fresh), other.Restore(state)); err != nil {
		return false, err
	}
	// A game may show nothing for a while, and then its timing tells the two apart.
	const mostFrames, enoughChanges = 600, 10
	var before []byte
	for frame, changes := 0, 0; frame < mostFrames && changes < enoughChanges; frame++ {
		seen := outwardly(m)
		if !bytes.Equal(seen, outwardly(other)) {
			return false, nil
		}
		if !bytes.Equal(seen, before) {
			changes++
		}
		before = seen
		if err := errors.Join(ctx.Err(), m.Step(nil), other.Step(nil)); err != nil {
			return false, err
		}
	}
	return true, nil
}

// outwardly returns a machine's RAM, or if it shows none its picture.
func outwardly(m emu.Machine) (all []byte) {
	if memory, ok := m.(emu.Memory); ok {
		for _, region := range memory.RAM() {
			all = append(all, region.Data...)
		}
	}
	if display, ok := m.(emu.Display); ok && len(all) == 0 {
		all = bytes.Clone(display.Picture().Pix)
	}
	return all
}
