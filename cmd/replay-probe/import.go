package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/replay"
)

func init() { register(groupShare, importCommand) }

func importCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import PATH...",
		Short: "Take in movies, save states and .reel bundles",
		Long: `Make recordings of what other programs saved. Files are told apart by content.

A movie (BizHawk or stable-retro .bk2, FCEUX .fm2, RetroArch .replay, or an input
script) is played on the game given by --rom, on the console that its settings name.
A folder of save states becomes the keyframes of one recording, and a tree of such
folders gives a recording for each.
With --update, new and changed states are added, and the earlier ones are kept.
A .reel bundle is taken in as a pull would.`,
		Example: `  replay-probe import --dry-run run.bk2
  replay-probe import run.fm2 --rom game.nes
  replay-probe import episodes/*.bk2 --rom game.gba
  replay-probe import states/ --name slots
  replay-probe import states/ --name slots --update
  replay-probe import bug.reel`,
		Args: takes(1, -1),
	}
	var o exchange.ImportOptions
	flags, machine := cmd.Flags(), machineFlags(cmd)
	flags.StringVar(&o.Name, "name", "", "the `RECORDING`'s name, or the start of each name if there are several (default from PATH)")
	flags.Int64Var(&o.Shift, "shift", 0, "put `N` idle frames before a movie, or drop its first -N")
	flags.StringVar(&o.Battery, "battery", "", "start a movie with the battery save in `FILE`")
	flags.BoolVar(&o.Update, "update", false, "add new and changed save states to the recordings that an earlier import made")
	flags.BoolVar(&o.DryRun, "dry-run", false, "only say what PATH holds; needs no ROM and no store")
	flags.BoolVar(&o.Force, "force", false, "import a movie although its ROM differs or some of it cannot be played")
	flags.Int64Var((*int64)(&o.KeyframeEvery), "keyframe-every", replay.DefaultKeyframeEvery, "keep a keyframe of a movie every `N` frames")
	flags.Var((*pairs)(&o.Meta), "meta", "metadata for the recording; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if flags.Changed("name") {
			if err := exchange.CheckImportName(o.Name); err != nil {
				return err
			}
		}
		if o.KeyframeEvery < 1 {
			return fault.Usagef("--keyframe-every must be at least 1")
		}
		if flags.Changed("battery") && o.Battery == "" {
			return fault.Usagef("--battery is empty; give a file")
		}
		o.Machine = *machine
		var current []string // a tree may have thousands, so they share a line
		o.Done = func(item exchange.ImportItem) {
			switch {
			case item.Error != "":
				a.notef("%s: %s", program, item.Error)
			case item.Kind == exchange.KindStates && item.States == 0:
				current = append(current, item.Recording)
			case !a.json:
				fmt.Fprintln(a.stdout, printable(describeImported(item, o.DryRun), "\n"))
			}
		}
		result, err := exchange.Import(cmd.Context(), a.opener(), paths, o)
		if err != nil {
			return err
		}
		err = a.print(result, func(w io.Writer) {
			if len(current) == 1 {
				fmt.Fprintf(w, "%s is up to date\n", current[0])
			} else if len(current) > 1 {
				fmt.Fprintf(w, "%s are up to date\n", spec.Count(len(current), "recording"))
			}
		})
		return cmp.Or(err, result.Err())
	}
	return cmd
}

func describeImported(item exchange.ImportItem, dryRun bool) string {
	verb, name := "imported", replay.Name{Recording: item.Recording, Branch: item.Branch}
	if dryRun {
		verb = "would import"
	}
	line := fmt.Sprintf("%s %s: %s", verb, name, spec.Count(item.Frames, "frame"))
	switch {
	case item.Kind == exchange.KindStates && item.Result == string(replay.SyncUpdated):
		verb = cmp.Or(when(dryRun, "would update"), "updated")
		return fmt.Sprintf("%s %s: %s, %d changed, at frames %d to %d", verb, name, spec.Count(item.States-item.Changed, "new state"), item.Changed, item.FirstState, item.Frames)
	case item.Kind == exchange.KindStates:
		return fmt.Sprintf("%s %s: %s, at frames %d to %d", verb, name, spec.Count(item.States, "state"), item.FirstState, item.Frames)
	case item.Movie != nil:
		return describeMovie(item.Path, item.Movie)
	case item.Synced.Result == replay.SyncCurrent:
		return fmt.Sprintf("%s is here already", name)
	case item.Synced.Result == replay.SyncKeptBoth:
		return fmt.Sprintf("%s; %s has another future here after frame %d, and both are kept", line, item.Synced.From, item.Synced.Shared)
	}
	return line
}

func describeMovie(path string, m *movie.Movie) string {
	var rate emu.Rate
	if m.Console.Region == libretro.PAL || m.Console.Region == libretro.Dendy {
		rate = emu.Rate{Num: 50, Den: 1}
	}
	const unknown = "not given"
	text := fmt.Sprintf("%s\n  format  %s\n  system  %s\n  game    %s\n  author  %s\n  length  %d frames, about %s",
		path, m.Format, cmp.Or(m.System, unknown), cmp.Or(m.Game, unknown), cmp.Or(m.Author, unknown),
		m.Frames.Len(), playback.Clock(rate, replay.Frame(m.Frames.Len())))
	if m.ROM.Hex != "" {
		text += fmt.Sprintf("\n  ROM     %s %s", m.ROM.Algorithm, m.ROM.Hex)
	}
	c := m.Console
	if settings := words(string(c.Region), string(c.Model), when(c.FourPads, "four pads"), when(c.RAM != "", "RAM filled with "+string(c.RAM))); len(settings) > 0 {
		text += "\n  console " + strings.Join(settings, ", ")
	}
	if m.Battery != nil {
		text += "\n  start   a battery save"
	}
	if m.Start != nil {
		text += "\n  start   a save state"
	}
	for _, problem := range m.Unplayable {
		text += fmt.Sprintf("\n  cannot play %v", problem)
	}
	return text
}
