package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func init() { register(groupShare, exportCommand) }

const (
	formatFolder = "folder"
	formatBundle = "reel"
)

// An exportFormat is a value of --format. The first one with an extension is chosen by it.
type exportFormat struct {
	name, extension string
	flags           string // those that mean something to it
	write           func(*exporter, context.Context) error
}

const (
	movieFlags = "from to force"
	videoFlags = "from to scale"
)

var exportFormats = []exportFormat{
	{string(exchange.AnyBK2), ".bk2", movieFlags, (*exporter).movie},
	{string(movie.BizHawk), ".bk2", movieFlags, (*exporter).movie},
	{string(movie.StableRetro), ".bk2", movieFlags, (*exporter).movie},
	{string(movie.FCEUX), ".fm2", movieFlags, (*exporter).movie},
	{string(movie.Script), ".txt", movieFlags, (*exporter).movie},
	{"gif", ".gif", videoFlags, (*exporter).video},
	{"mp4", ".mp4", videoFlags, (*exporter).video},
	{"webm", ".webm", videoFlags, (*exporter).video},
	{formatBundle, ".reel", "thin", (*exporter).bundle},
	{formatFolder, "", "from to overwrite", (*exporter).folder},
}

type exportResult struct {
	Path      string       `json:"path"`
	Format    string       `json:"format"`
	Recording string       `json:"recording"`
	Branch    string       `json:"branch,omitempty"`
	Frames    replay.Frame `json:"frames"`
	States    int          `json:"states,omitempty"`
	Bytes     int64        `json:"bytes,omitempty"`
}

// An exporter is one run of the export command.
type exporter struct {
	*app
	machine                *machines.Choice
	from, to               spec.When
	force, overwrite, thin bool
	scale                  int

	arg    string
	spec   spec.Spec
	store  *replay.Store
	result exportResult
}

func exportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export SPEC PATH",
		Short: "Write a movie, a script, a video, a .reel bundle or the keyframes",
		Long: `Write a branch, up to SPEC's spec.Moment, in the form that PATH's extension names:

  .bk2 .fm2        a movie for BizHawk or stable-retro, or for FCEUX
  .txt             an input script
  .gif             a video, with no other program needed
  .mp4 .webm       a video with sound, through ffmpeg
  .reel            a bundle of the recording, or of the one branch that SPEC names
  a folder         the keyframes; imported states get their own names and wrappers

A file at PATH is replaced once the new one is whole.`,
		Example: `  replay-probe export pong run.fm2
  replay-probe export pong clip.gif --from -10s
  replay-probe export pong/retry clip.mp4 --from 1m --to 1m30s
  replay-probe export pong bug.reel
  replay-probe export slots states/`,
		Args:              takes(2, 2),
		ValidArgsFunction: a.completeNames(0),
	}
	e := &exporter{app: a, machine: machineFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&e.result.Format, "format", "", "the `FORMAT`, if not PATH's: "+exportFormatNames())
	flags.Var(&e.from, "from", "where to start (default the start)")
	flags.Var(&e.to, "to", "where to stop (default SPEC's spec.Moment)")
	flags.BoolVar(&e.force, "force", false, "write a movie without what it cannot hold")
	flags.BoolVar(&e.overwrite, "overwrite", false, "replace files in the folder that hold something else")
	flags.BoolVar(&e.thin, "thin", false, "leave keyframes that can be rebuilt out of a bundle")
	flags.IntVar(&e.scale, "scale", 0, "enlarge a video `N` times (default 1 for a GIF, else to at least 480 pixels across)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		e.arg, e.result.Path = args[0], args[1]
		if e.spec, err = spec.Parse(e.arg); err != nil {
			return fault.Usage(err)
		}
		format, err := chooseExportFormat(e.result.Format, e.result.Path)
		if err != nil {
			return err
		}
		for _, flag := range strings.Fields("from to scale thin overwrite") {
			if flags.Changed(flag) && !slices.Contains(strings.Fields(format.flags), flag) {
				return fault.Usagef("--%s does not apply to the format %s", flag, format.name)
			}
		}
		if e.to.Given() && e.spec.When.Given() {
			return fault.Usagef("the end is given twice: drop --to, or the @ from %s", e.arg)
		}
		if e.store, err = a.opener().Open(cmd.Context()); err != nil {
			return err
		}
		defer e.store.Close()
		e.result.Format, e.result.Recording = format.name, e.spec.Name.Recording
		return format.write(e, cmd.Context())
	}
	return cmd
}

func exportFormatNames() string {
	var names []string
	for _, f := range exportFormats {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

func chooseExportFormat(name, path string) (exportFormat, error) {
	if path == "" {
		return exportFormat{}, fault.Usagef("PATH is empty")
	}
	extension := strings.ToLower(filepath.Ext(path))
	if info, err := os.Stat(path); err == nil && info.IsDir() || os.IsPathSeparator(path[len(path)-1]) {
		extension = ""
	}
	for _, f := range exportFormats {
		if name == "" && f.extension == extension || name != "" && (strings.EqualFold(name, f.name) || strings.EqualFold("."+name, f.extension)) {
			return f, nil
		}
	}
	if name != "" {
		return exportFormat{}, fault.Usagef("unknown format %q (the formats are %s)", name, exportFormatNames())
	}
	return exportFormat{}, fault.Usagef("cannot export as %s: the extensions are .bk2 .fm2 .txt .gif .mp4 .webm and .reel. For a folder write %s/, and for one state or picture use seek", extension, path)
}

// span finds the branch, and the frames that SPEC, --from and --to leave of it.
func (e *exporter) span(ctx context.Context) (*replay.History, exchange.Span, error) {
	at, err := spec.Find(ctx, e.store, e.arg)
	span := exchange.Span{To: at.Frame}
	if err == nil && e.to.Given() {
		span.To, err = e.to.In(at.History)
	}
	if err == nil && e.from.Given() {
		span.From, err = e.from.In(at.History)
	}
	if err != nil {
		return nil, span, err
	}
	if span.From > span.To {
		return nil, span, fault.Usagef("--from is frame %d, which is after the end at frame %d", span.From, span.To)
	}
	e.result.Branch, e.result.Frames = at.History.Name().Branch, span.To-span.From
	return at.History, span, nil
}

// wrote reports a file that holds what.
func (e *exporter) wrote(what string) error {
	if info, err := os.Stat(e.result.Path); err == nil && !info.Mode().IsRegular() {
		return nil // it may be stdout itself
	} else if err == nil {
		e.result.Bytes = info.Size()
	}
	return e.printf(e.result, "wrote %s: %s, %s", e.result.Path, what, spec.Size(e.result.Bytes))
}

func (e *exporter) movie(ctx context.Context) error {
	h, span, err := e.span(ctx)
	if err != nil {
		return err
	}
	var written exchange.Written
	o := exchange.WriteOptions{Format: movie.Format(e.result.Format), Machine: *e.machine, Force: e.force}
	err = writeFile(e.result.Path, func(w io.Writer) (err error) {
		written, err = exchange.WriteMovie(ctx, w, e.store, h, span, o)
		return err
	})
	if err != nil {
		return err
	}
	for _, note := range written.Notes {
		e.warnf("%s", note)
	}
	e.result.Format = string(written.Format)
	return e.wrote(spec.Count(e.result.Frames, "frame"))
}

func (e *exporter) folder(ctx context.Context) error {
	h, span, err := e.span(ctx)
	if err != nil {
		return err
	}
	bar := e.progress(e.result.Path, notify.Steps)
	e.result.States, err = exchange.ExportStates(ctx, h, span, e.result.Path, exchange.FolderOptions{Overwrite: e.overwrite, Progress: bar.Set})
	if bar.Stop(); err != nil {
		return err
	}
	return e.printf(e.result, "wrote %s: %s", e.result.Path, spec.Count(e.result.States, "state"))
}

func (e *exporter) bundle(ctx context.Context) error {
	name := e.spec.Name
	if e.spec.When.Given() {
		at, err := spec.Find(ctx, e.store, e.arg)
		if err != nil {
			return err
		}
		if name = at.History.Name(); at.Frame != at.History.Len() {
			return fault.Usagef("a bundle holds whole branches: fork with 'branch %s', and export the fork", e.arg)
		}
	}
	listings, err := e.store.List(ctx, name.Recording)
	if err != nil {
		return err
	}
	branches := 0
	for _, b := range listings[0].Branches {
		if b.Name.Branch == cmp.Or(name.Branch, b.Name.Branch) {
			branches, e.result.Frames = branches+1, max(e.result.Frames, b.Frames)
		}
	}
	e.result.Branch = name.Branch
	bar := e.progress(e.result.Path, notify.Frames)
	o := replay.SyncOptions{Names: []replay.Name{name}, Thin: e.thin, Progress: func(frames replay.Frame, _ int64) { bar.Set(int64(frames), 0) }}
	err = writeFile(e.result.Path, func(w io.Writer) error { return e.store.Export(ctx, w, o) })
	if bar.Stop(); err != nil {
		return err
	}
	return e.wrote(spec.Count(branches, "branch"))
}
