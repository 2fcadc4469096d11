package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/inspect"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/playback"
)

func init() { register(groupPlay, seekCommand) }

// seekFiles are where seek writes. Each is a path, - for stdout, or empty.
type seekFiles struct{ state, ram, png string }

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
	machine := machineFlags(cmd)
	var to seekFiles
	cmd.Flags().StringVar(&to.state, "state", "", "write the save state to `FILE`")
	cmd.Flags().StringVar(&to.ram, "ram", "", "write the regions of RAM, one after another, to `FILE`")
	cmd.Flags().StringVar(&to.png, "png", "", "write the picture to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.seek(cmd.Context(), args[0], *machine, to) }
	return cmd
}

func (a *app) seek(ctx context.Context, arg string, machine machines.Choice, to seekFiles) error {
	files := []string{to.state, to.ram, to.png}
	for i, file := range files {
		if file != "" && slices.Contains(files[:i], file) || file == "-" && a.json {
			return fault.Usagef("two outputs cannot both go to %s", file)
		}
	}
	at, err := a.opener().OpenSpec(ctx, arg)
	if err != nil {
		return err
	}
	defer at.Store.Close()
	name, rate := at.History.Name(), at.History.Recording().Header.Machine.FrameRate
	o := inspect.SeekOptions{Machine: machine, State: to.state != "", RAM: to.ram != "", PNG: to.png != ""}
	result, err := inspect.Seek(ctx, at, o, a.listener())
	if err != nil {
		return err
	}
	for i, data := range [][]byte{result.State, result.RAM, result.PNG} {
		if files[i] == "" {
			continue
		}
		if err := a.writeFile(files[i], data); err != nil {
			return err
		}
	}
	if slices.Contains(files, "-") {
		return nil
	}
	return a.printf(result, "%s at frame %d (%s)", name, at.Frame, playback.Clock(rate, at.Frame))
}
