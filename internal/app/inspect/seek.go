// Package inspect looks into recorded branches: at one frame, at their entries, at
// where two part, and at whether one replays as it was recorded.
package inspect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/replay"
)

// SeekOptions say what to fetch of a frame.
type SeekOptions struct {
	// Machine helps to find the recording's game and core.
	Machine         machines.Choice
	State, RAM, PNG bool
}

// A SeekResult is one frame.
type SeekResult struct {
	Recording string       `json:"recording"`
	Branch    string       `json:"branch"`
	Frame     replay.Frame `json:"frame"`
	Seconds   float64      `json:"seconds"`
	// DivergedAt is set only for a machine that was recorded as inexact.
	DivergedAt *replay.Frame `json:"diverged_at"`
	Regions    []RAMRegion   `json:"regions,omitempty"`

	// These are nil unless they were asked for. RAM is the Regions, one after another.
	State []byte `json:"-"`
	RAM   []byte `json:"-"`
	PNG   []byte `json:"-"`
}

// A RAMRegion says where a piece of RAM is in a SeekResult's RAM.
type RAMRegion struct {
	Name    string `json:"name"`
	Address uint64 `json:"address"`
	Offset  int    `json:"offset"`
	Size    int    `json:"size"`
}

// A seeker is one call of Seek.
type seeker struct {
	options  SeekOptions
	listener notify.Listener
	result   SeekResult
}

// Seek takes a machine to a moment, checking each frame on the way, and returns
// all that was asked for or else an error. State alone at a keyframe needs no machine.
func Seek(ctx context.Context, at spec.Moment, o SeekOptions, l notify.Listener) (SeekResult, error) {
	name, rate := at.History.Name(), at.History.Recording().Header.Machine.FrameRate
	s := &seeker{options: o, listener: l}
	s.result = SeekResult{Recording: name.Recording, Branch: name.Branch, Frame: at.Frame, Seconds: rate.Duration(int64(at.Frame)).Seconds()}
	if err := s.gather(ctx, at); err != nil {
		return SeekResult{}, err
	}
	if !o.State {
		s.result.State = nil
	}
	return s.result, nil
}

func (s *seeker) gather(ctx context.Context, at spec.Moment) error {
	recording := at.History.Recording()
	stored, err := s.readKeyframe(ctx, at)
	if err != nil {
		return err
	}
	if stored && !s.options.RAM && !s.options.PNG && !s.options.Machine.Given() {
		return nil
	}
	m, err := s.options.Machine.OpenFor(recording)
	if err != nil {
		return err
	}
	defer machines.Close(m)
	p, err := at.Store.Play(ctx, at.History.Name(), m, replay.PlayOptions{At: at.Frame, CacheBytes: replay.NoCache})
	if err != nil {
		return err
	}
	if recording.Header.NoLog { // its states are the user's, and may be any core's
		for _, warning := range machines.Warnings(m) {
			s.listener.Warnf("%s", warning)
		}
	}
	if s.options.RAM {
		if s.result.Regions, s.result.RAM, err = CopyRAM(m); err != nil {
			return err
		}
	}
	if s.options.PNG {
		if err := s.encodePicture(ctx, at, m); err != nil {
			return err
		}
	}
	if s.options.State && !stored {
		if s.result.State, err = p.State(ctx); err != nil {
			return err
		}
	}
	frame, diverged := p.Diverged()
	switch {
	case diverged && !recording.Header.Machine.Inexact:
		return fmt.Errorf("%w: frame %d of %s is not as it was recorded, so nothing was written; verify finds the first such frame, and probe tests the machine",
			replay.ErrDiverged, frame, at.History.Name())
	case diverged:
		s.result.DivergedAt = &frame
		s.listener.Warnf("%s does not replay exactly, and frame %d is not as it was recorded", recording.Header.Machine.Name, frame)
	}
	return nil
}

// readKeyframe reads the stored state of the frame, if there is one and it is of use.
func (s *seeker) readKeyframe(ctx context.Context, at spec.Moment) (stored bool, err error) {
	imported := at.History.Recording().Header.NoLog
	if !s.options.State && !imported {
		return false, nil
	}
	s.result.State, err = at.History.State(ctx, at.Frame)
	switch {
	case errors.Is(err, replay.ErrNotFound) && imported:
		return false, noImportedState(ctx, at)
	case errors.Is(err, replay.ErrNotFound):
		return false, nil
	case errors.Is(err, replay.ErrCorrupt) && !imported && at.Frame > 0:
		s.listener.Warnf("the keyframe at frame %d of %s is damaged, so an earlier one is used; verify --repair rebuilds it: %v", at.Frame, at.History.Name(), err)
		return false, nil
	}
	return err == nil, err
}

func noImportedState(ctx context.Context, at spec.Moment) error {
	err := fmt.Errorf("%s holds imported states and no log, and has no state at frame %d", at.History.Name(), at.Frame)
	for next, failed := range at.History.Keyframes(ctx, at.Frame) {
		if failed == nil {
			return fmt.Errorf("%w; the next is at frame %d", err, next)
		}
	}
	return err
}

// CopyRAM returns a machine's regions one after another, and where each is in that.
func CopyRAM(m emu.Machine) (regions []RAMRegion, ram []byte, err error) {
	memory, ok := m.(emu.Memory)
	if !ok || len(memory.RAM()) == 0 {
		return nil, nil, errors.New("this machine does not show its RAM")
	}
	for _, r := range memory.RAM() {
		regions = append(regions, RAMRegion{r.Name, r.Address, len(ram), len(r.Data)})
		ram = append(ram, r.Data...)
	}
	return regions, ram, emu.Err(m)
}

// Picture is [replay.History.Picture] for a user who has asked for one.
func Picture(ctx context.Context, h *replay.History, m emu.Machine, frame replay.Frame, l notify.Listener) (*image.RGBA, error) {
	picture, standIn, err := playback.Picture(ctx, h, m, frame)
	switch {
	case err != nil:
		return nil, err
	case picture == nil:
		return nil, errors.New("this machine has no picture")
	case standIn:
		l.Warnf("a save state holds no picture, so this is that of the next frame, with no button held")
	}
	return picture, emu.Err(m)
}

func (s *seeker) encodePicture(ctx context.Context, at spec.Moment, m emu.Machine) error {
	picture, err := Picture(ctx, at.History, m, at.Frame, s.listener)
	if err != nil {
		return err
	}
	var encoded bytes.Buffer
	err = png.Encode(&encoded, picture)
	s.result.PNG = encoded.Bytes()
	return err
}
