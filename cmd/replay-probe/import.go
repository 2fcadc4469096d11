package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/replay"
)

func init() { register(groupShare, importCommand) }

// An imported is a recording, or a bundle's branch, that was or would be made.
type imported struct {
	Path       string          `json:"path"`
	Kind       exchange.Kind   `json:"kind"`
	Recording  string          `json:"recording,omitempty"`
	Branch     string          `json:"branch,omitempty"`
	Frames     replay.Frame    `json:"frames"`
	States     int             `json:"states,omitempty"`
	Format     movie.Format    `json:"format,omitempty"`
	System     string          `json:"system,omitempty"`
	Game       string          `json:"game,omitempty"`
	Author     string          `json:"author,omitempty"`
	ROMHash    movie.ROMHash   `json:"rom_hash,omitzero"`
	Unplayable []movie.Problem `json:"unplayable,omitempty"`
	Result     string          `json:"result,omitempty"`
	Error      string          `json:"error,omitempty"`

	line string
}

// An importResult adds up what was imported. With one item it has that item's keys too.
type importResult struct {
	*imported
	Frames replay.Frame `json:"frames"`
	Failed int          `json:"failed"`
	Items  []imported   `json:"items"`
}

// An importer is one run of the import command.
type importer struct {
	*app
	name    string
	dryRun  bool
	options exchange.MovieOptions
	opened  *replay.Store // nil until something is ready to go in
}

func importCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import PATH...",
		Short: "Take in movies, save states and .reel bundles",
		Long: `Make recordings of what other programs saved. Files are told apart by content.

A movie (BizHawk or stable-retro .bk2, FCEUX .fm2, RetroArch .replay, or an input
script) is played on the game given by --rom. A folder of save states becomes the
keyframes of one recording, and a folder of such folders gives a recording for each.
A .reel bundle is taken in as a pull would.`,
		Example: `  replay-probe import --dry-run run.bk2
  replay-probe import run.fm2 --rom game.nes
  replay-probe import episodes/*.bk2 --rom game.gba
  replay-probe import states/ --name slots
  replay-probe import bug.reel`,
		Args: takes(1, -1),
	}
	im := &importer{app: a}
	flags, machine := cmd.Flags(), machineFlags(cmd)
	flags.StringVar(&im.name, "name", "", "the `RECORDING`'s name, or the start of each name if there are several (default from PATH)")
	flags.BoolVar(&im.dryRun, "dry-run", false, "only say what PATH holds; needs no ROM and no store")
	flags.BoolVar(&im.options.Force, "force", false, "import a movie although its ROM differs or some of it cannot be played")
	flags.Int64Var((*int64)(&im.options.KeyframeEvery), "keyframe-every", replay.DefaultKeyframeEvery, "keep a keyframe of a movie every `N` frames")
	flags.Var((*pairs)(&im.options.Meta), "meta", "metadata for the recording; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		im.options.Machine = *machine
		if name, err := replay.ParseName(im.name); flags.Changed("name") && (err != nil || name.Branch != "") {
			return fault.Usage(errors.Join(err, errors.New("--name takes a recording's name, without a branch")))
		}
		if im.options.KeyframeEvery < 1 {
			return fault.Usagef("--keyframe-every must be at least 1")
		}
		if machine.Given() && machine.ROM == "" {
			return machines.ErrNoROM
		}
		defer func() {
			if im.opened != nil {
				im.opened.Close()
			}
		}()
		return im.all(cmd.Context(), exchange.Survey(args, im.name))
	}
	return cmd
}

func (im *importer) destination(ctx context.Context) (_ *replay.Store, err error) {
	if im.opened == nil {
		im.opened, err = im.opener().Create(ctx)
	}
	return im.opened, err
}

// all goes on past a source that fails, and then fails as the first one did.
func (im *importer) all(ctx context.Context, sources []exchange.Source) error {
	var result importResult
	var first error
	for i, s := range sources {
		label := s.Path
		if len(sources) > 1 {
			label = fmt.Sprintf("%d/%d %s", i+1, len(sources), s.Path)
		}
		items, err := im.one(ctx, s, printable(label, ""))
		if err != nil && len(sources) == 1 || errors.Is(err, context.Canceled) {
			return err
		}
		if err != nil {
			if result.Failed++; first == nil {
				first = err
			}
			im.notef("%s: %v", program, err)
			items = []imported{{Path: s.Path, Kind: s.Kind, Error: err.Error()}}
		}
		for _, item := range items {
			if result.Frames += item.Frames; !im.json && item.line != "" {
				fmt.Fprintln(im.stdout, printable(item.line, "\n"))
			}
		}
		result.Items = append(result.Items, items...)
	}
	if len(result.Items) == 1 {
		result.imported = &result.Items[0]
	}
	if err := im.print(result, func(io.Writer) {}); err != nil || first == nil {
		return err
	}
	return fault.Errorf(fault.KindOf(first), "%d of %d failed", result.Failed, len(sources))
}

func (im *importer) one(ctx context.Context, s exchange.Source, label string) (items []imported, err error) {
	for _, note := range s.Notes {
		im.notef("%s", note)
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case s.Err != nil:
		err = s.Err
	case s.Kind == exchange.KindStates:
		items, err = im.states(ctx, s, label)
	case s.Kind == exchange.KindBundle:
		items, err = im.bundle(ctx, s, label)
	default:
		items, err = im.movie(ctx, s, label)
	}
	if errors.Is(err, replay.ErrExists) {
		err = fmt.Errorf("%w; choose another name with --name, or rm the old one", err)
	}
	return items, err
}
