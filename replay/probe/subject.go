package probe

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
)

// A subject is a machine under test.
type subject struct {
	ctx context.Context
	emu.Machine
	memory      emu.Memory
	checksummer emu.Checksummer
	display     emu.Display
	state       []byte // the last snapshot
}

func newSubject(ctx context.Context, m emu.Machine) *subject {
	s := &subject{ctx: ctx, Machine: m}
	memory, ok := m.(emu.Memory)
	if ok && len(memory.RAM()) > 0 {
		s.memory = memory
	}
	s.checksummer, _ = m.(emu.Checksummer)
	s.display, _ = m.(emu.Display)
	return s
}

// opaque says that the machine shows nothing but its snapshots.
func (s *subject) opaque() bool { return s.memory == nil && s.checksummer == nil && s.display == nil }

func (s *subject) compared() []string {
	var names []string
	for i, has := range []bool{s.memory != nil, s.checksummer != nil, s.display != nil, s.opaque()} {
		if has {
			names = append(names, aspects[i])
		}
	}
	return names
}

// A view is the hashes of what a machine shows at one frame, by aspect. Zero is "not seen".
type view [4]uint64

var aspects = [len(view{})]string{"ram", "checksum", "picture", "snapshot"}

// differences names the aspects in which two views differ, or is empty.
func (v view) differences(w view) string {
	var names []string
	for i := range v {
		if v[i] != w[i] && v[i] != 0 && w[i] != 0 {
			names = append(names, aspects[i])
		}
	}
	return strings.Join(names, " and ")
}

// look views the machine. There is no picture to see unless it has just stepped.
func (s *subject) look(stepped, snapshotted bool) (v view) {
	if s.memory != nil {
		for _, r := range s.memory.RAM() {
			v[0] = xxh3.HashSeed(r.Data, v[0]) | 1
		}
	}
	if s.checksummer != nil {
		v[1] = cmp.Or(s.checksummer.Checksum(), 0x9e3779b97f4a7c15)
	}
	if s.display != nil && stepped {
		picture := s.display.Picture()
		if picture != nil {
			v[2] = xxh3.HashSeed(picture.Pix, uint64(picture.Rect.Dx())) | 1
		}
	}
	if s.opaque() && snapshotted {
		v[3] = xxh3.Hash(s.state) | 1
	}
	return v
}

func (s *subject) snapshot() (err error) {
	s.state, err = s.Snapshot(s.state[:0])
	if err != nil {
		return fmt.Errorf("the machine failed to snapshot: %w", err)
	}
	return nil
}

func (s *subject) step(input []byte) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if err := s.Step(input); err != nil {
		return fmt.Errorf("the machine failed to step: %w", err)
	}
	return nil
}

// frame plays one frame as a recording does: step, perhaps snapshot, then look.
func (s *subject) frame(input []byte, snapshot bool) (view, error) {
	err := s.step(input)
	if err == nil && snapshot {
		err = s.snapshot()
	}
	if err != nil {
		return view{}, err
	}
	seen := s.look(true, snapshot)
	return seen, emu.Err(s.Machine)
}

// restore returns to the snapshot of a frame as a player does.
func (s *subject) restore(state []byte, frame int) error {
	r, ok := s.Machine.(emu.Restarter)
	if ok && frame == 0 {
		if err := r.Restart(); err != nil {
			return fmt.Errorf("the machine failed to restart: %w", err)
		}
	}
	if err := s.Restore(state); err != nil {
		return fmt.Errorf("the machine failed to restore its own snapshot: %w", err)
	}
	return nil
}
