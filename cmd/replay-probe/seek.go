package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupPlay, seekCommand) }

type seekResult struct {
	Recording string       `json:"recording"`
	Branch    string       `json:"branch"`
	Frame     replay.Frame `json:"frame"`
	Seconds   float64      `json:"seconds"`
	// DivergedAt is set only for a machine that was recorded as inexact.
	DivergedAt *replay.Frame `json:"diverged_at"`
	Regions    []ramRegion   `json:"regions,omitempty"`
}

// A ramRegion says where a piece of RAM is in the file that --ram writes.
type ramRegion struct {
	Name    string `json:"name"`
	Address uint64 `json:"address"`
	Offset  int    `json:"offset"`
	Size    int    `json:"size"`
}

// A seeker gathers all that was asked for, so that nothing is written unless all is right.
type seeker struct {
	*app
	machine                     *machines.Choice
	stateFile, ramFile, pngFile string

	state, ram, png []byte
	result          seekResult
}

func seekCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "seek SPEC",
		Short: "Save the picture, RAM or state of a frame",
		Long: `Take the machine to a frame, checking each frame on the way, and save what is
asked for. A FILE of - is stdout. --state alone at a keyframe needs no machine.`,
		Example: `  replay-probe seek pong@30m --png at.png
  replay-probe seek pong/retry@-1 --ram last.bin --state last.state`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames(0),
	}
	s := &seeker{app: a, machine: machineFlags(cmd)}
	cmd.Flags().StringVar(&s.stateFile, "state", "", "write the save state to `FILE`")
	cmd.Flags().StringVar(&s.ramFile, "ram", "", "write the regions of RAM, one after another, to `FILE`")
	cmd.Flags().StringVar(&s.pngFile, "png", "", "write the picture to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return s.run(cmd.Context(), args[0]) }
	return cmd
}

func (s *seeker) run(ctx context.Context, arg string) error {
	files := []string{s.stateFile, s.ramFile, s.pngFile}
	for i, file := range files {
		if file != "" && slices.Contains(files[:i], file) || file == "-" && s.json {
			return fault.Usagef("two outputs cannot both go to %s", file)
		}
	}
	at, err := s.opener().OpenSpec(ctx, arg)
	if err != nil {
		return err
	}
	defer at.Store.Close()
	name, rate := at.History.Name(), at.History.Recording().Header.Machine.FrameRate
	s.result = seekResult{Recording: name.Recording, Branch: name.Branch, Frame: at.Frame, Seconds: rate.Duration(int64(at.Frame)).Seconds()}
	if err := s.gather(ctx, at); err != nil {
		return err
	}
	for i, data := range [][]byte{s.state, s.ram, s.png} {
		write := func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		}
		switch files[i] {
		case "":
		case "-":
			err = write(s.stdout)
		default:
			err = writeFile(files[i], write)
		}
		if err != nil {
			return err
		}
	}
	if slices.Contains(files, "-") {
		return nil
	}
	return s.printf(s.result, "%s at frame %d (%s)", name, at.Frame, spec.Clock(rate, at.Frame))
}

func (s *seeker) gather(ctx context.Context, at spec.Moment) error {
	recording := at.History.Recording()
	stored, err := s.readKeyframe(ctx, at)
	if err != nil {
		return err
	}
	if stored && s.ramFile == "" && s.pngFile == "" && !s.machine.Given() {
		return nil
	}
	m, err := openMachine(s.machine, recording)
	if err != nil {
		return err
	}
	defer machines.Close(m)
	p, err := at.Store.Play(ctx, at.History.Name(), m, replay.PlayOptions{At: at.Frame, CacheBytes: replay.NoCache})
	if err != nil {
		return err
	}
	if err := s.look(m, recording.Header.NoLog); err != nil {
		return err
	}
	if s.stateFile != "" && !stored {
		if s.state, err = p.State(ctx); err != nil {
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
		s.warnf("%s does not replay exactly, and frame %d is not as it was recorded", recording.Header.Machine.Name, frame)
	}
	return nil
}

// readKeyframe reads the stored state of the frame, if there is one and it is of use.
func (s *seeker) readKeyframe(ctx context.Context, at spec.Moment) (stored bool, err error) {
	imported := at.History.Recording().Header.NoLog
	if s.stateFile == "" && !imported {
		return false, nil
	}
	s.state, err = at.History.State(ctx, at.Frame)
	switch {
	case errors.Is(err, replay.ErrNotFound) && imported:
		return false, noImportedState(ctx, at)
	case errors.Is(err, replay.ErrNotFound):
		return false, nil
	case errors.Is(err, replay.ErrCorrupt) && !imported && at.Frame > 0:
		s.warnf("the keyframe at frame %d of %s is damaged, so an earlier one is used; verify --repair rebuilds it: %v", at.Frame, at.History.Name(), err)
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

// look copies the machine's RAM and picture, if they were asked for.
func (s *seeker) look(m emu.Machine, imported bool) error {
	if s.ramFile != "" {
		memory, ok := m.(emu.Memory)
		if !ok || len(memory.RAM()) == 0 {
			return errors.New("this machine does not show its RAM")
		}
		for _, r := range memory.RAM() {
			s.result.Regions = append(s.result.Regions, ramRegion{r.Name, r.Address, len(s.ram), len(r.Data)})
			s.ram = append(s.ram, r.Data...)
		}
	}
	if s.pngFile == "" {
		return nil
	}
	display, ok := m.(emu.Display)
	if !ok {
		return errors.New("this machine has no picture")
	}
	if imported && isBlack(display.Picture()) {
		s.warnf("a save state holds no picture, so this is that of the next frame, with no button held")
		if err := m.Step(nil); err != nil {
			return err
		}
	}
	var encoded bytes.Buffer
	err := png.Encode(&encoded, display.Picture())
	s.png = encoded.Bytes()
	return err
}

func isBlack(picture *image.RGBA) bool {
	for pixel := range slices.Chunk(picture.Pix, 4) {
		if pixel[0]|pixel[1]|pixel[2] != 0 {
			return false
		}
	}
	return true
}
