package exchange

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/outfile"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// ExportOptions say what to export. Spec and Path are needed. A format ignores
// the options that it does not take; see [ExportFormat.Takes].
type ExportOptions struct {
	// Spec is RECORDING[/BRANCH][@WHEN], and Path the file or folder to write.
	Spec, Path string
	// Format is the name of one, if not that which Path implies.
	Format string
	// Machine helps to find the recording's game and core.
	Machine machines.Choice
	// From and To bound the frames, by default at the start and at Spec's moment.
	From, To spec.When
	// Force writes a movie without what it cannot hold.
	Force bool
	// Game is the name that a movie gives its game, if not the recording's.
	Game string
	// Only chooses the states for a folder, by names or patterns.
	Only []string
	// Overwrite replaces files in a folder that hold something else.
	Overwrite bool
	// Thin leaves keyframes that can be rebuilt out of a bundle.
	Thin bool
	// Scale enlarges a video so many times.
	Scale int
}

// An ExportResult says what was written.
type ExportResult struct {
	Path      string       `json:"path"`
	Format    string       `json:"format"`
	Recording string       `json:"recording"`
	Branch    string       `json:"branch,omitempty"`
	Frames    replay.Frame `json:"frames"`
	States    int          `json:"states,omitempty"`
	Bytes     int64        `json:"bytes,omitempty"`
	// Clip is the recording in a bundle of a part of the branch, and From the frame that is its frame 0.
	Clip string        `json:"clip,omitempty"`
	From *replay.Frame `json:"from,omitempty"`

	// Contents is what Path holds, in words such as "120 frames" or "2 branches".
	Contents string `json:"-"`
	// Target is the sort of thing that Path is.
	Target Target `json:"-"`

	failure error
}

// A Target is the sort of thing that an export wrote to.
type Target int

// The targets.
const (
	ToFolder Target = iota
	ToFile
	ToStream // a pipe or a device
)

// Err returns nil unless a video was written from a replay that diverged, or a
// bundle without damaged branches.
func (r ExportResult) Err() error { return r.failure }

// An exporter is one call of Export.
type exporter struct {
	ExportOptions
	listener notify.Listener
	spec     spec.Spec
	store    *replay.Store
	result   ExportResult
}

// Export writes a branch as a movie, a script, a video, a bundle or a folder of
// states. A file at Path is replaced once the new one is whole.
func Export(ctx context.Context, opener stores.Opener, o ExportOptions) (ExportResult, error) {
	wanted, err := spec.Parse(o.Spec)
	if err != nil {
		return ExportResult{}, err
	}
	format, err := ChooseExportFormat(o.Format, o.Path)
	if err != nil {
		return ExportResult{}, err
	}
	if o.To.Given() && wanted.When.Given() {
		return ExportResult{}, fault.Usagef("the end is given twice: drop --to, or the @ from %s", o.Spec)
	}
	store, err := opener.Open(ctx)
	if err != nil {
		return ExportResult{}, err
	}
	defer store.Close()
	e := &exporter{ExportOptions: o, listener: opener.Listener, spec: wanted, store: store}
	e.result = ExportResult{Path: o.Path, Format: format.Name, Recording: wanted.Name.Recording}
	if err := format.write(e, ctx); err != nil {
		return ExportResult{}, err
	}
	return e.result, nil
}

// wroteFile completes the result of a format that is one file.
func (e *exporter) wroteFile(contents string) {
	e.result.Contents, e.result.Target = contents, ToFile
	info, err := os.Stat(e.Path)
	switch {
	case err != nil: // it has been moved already, so its size is not known
	case info.Mode().IsRegular():
		e.result.Bytes = info.Size()
	default:
		e.result.Target = ToStream
	}
}

// A Span is the frames from From to To.
type Span struct{ From, To replay.Frame }

func (s Span) holds(frame replay.Frame) bool { return s.From <= frame && frame <= s.To }

// span finds the branch, and the frames that Spec, From and To leave of it.
func (e *exporter) span(ctx context.Context) (*replay.History, Span, error) {
	at, err := e.spec.Find(ctx, e.store)
	if err != nil {
		return nil, Span{}, err
	}
	var span Span
	span.From, span.To, err = at.Between(e.From, e.To)
	if err != nil {
		return nil, span, err
	}
	e.result.Branch, e.result.Frames = at.History.Name().Branch, span.To-span.From
	return at.History, span, nil
}

func (e *exporter) movie(ctx context.Context) error {
	h, span, err := e.span(ctx)
	if err != nil {
		return err
	}
	var written Written
	o := WriteOptions{Format: movie.Format(e.result.Format), Machine: e.Machine, Force: e.Force, Game: e.Game}
	err = outfile.Write(e.Path, func(w io.Writer) (err error) {
		written, err = WriteMovie(ctx, w, e.store, h, span, o)
		return err
	})
	if err != nil {
		return err
	}
	for _, note := range written.Notes {
		e.listener.Warnf("%s", note)
	}
	e.result.Format = string(written.Format)
	e.wroteFile(spec.Count(e.result.Frames, "frame"))
	return nil
}

func (e *exporter) folder(ctx context.Context) error {
	h, span, err := e.span(ctx)
	if err != nil {
		return err
	}
	meter := e.listener.Begin(e.Path, notify.Steps)
	e.result.States, err = ExportStates(ctx, h, span, e.Path, FolderOptions{Only: e.Only, Overwrite: e.Overwrite, Progress: meter.Set})
	meter.Stop()
	if err != nil {
		return err
	}
	e.result.Contents = spec.Count(e.result.States, "state")
	if h.Recording().Header.NoLog && e.spec.Name.Branch == "" {
		e.noteOtherFutures(ctx, h.Name())
	}
	return nil
}

// noteOtherFutures points to the branches that a pull has kept beside one of imported
// states. They hold what was saved elsewhere, which the user may be waiting for.
func (e *exporter) noteOtherFutures(ctx context.Context, written replay.Name) {
	listings, _, _ := e.store.ListPastDamage(ctx, written.Recording) // the export is done, and this is only advice
	for _, l := range listings {
		for _, b := range l.Branches {
			if b.Name != written {
				e.listener.Notef("%s holds states that were added to another copy of the recording; export it too", b.Name)
			}
		}
	}
}

func (e *exporter) bundle(ctx context.Context) error {
	if e.From.Given() || e.To.Given() {
		return e.clip(ctx)
	}
	name := e.spec.Name
	if e.spec.When.Given() {
		at, err := e.spec.Find(ctx, e.store)
		if err != nil {
			return err
		}
		name = at.History.Name()
		if at.Frame != at.History.Len() {
			return fault.Usagef("a bundle holds whole branches: fork with 'branch %s', and export the fork, or cut a clip with --from", e.Spec)
		}
	}
	listings, _, err := e.store.ListPastDamage(ctx, name.Recording)
	if err != nil {
		return err
	}
	e.result.Branch = name.Branch
	meter := e.listener.Begin(e.Path, notify.Frames)
	o := replay.SyncOptions{Names: []replay.Name{name}, Thin: e.Thin, Progress: func(frames replay.Frame, _ int64) { meter.Set(int64(frames), 0) }}
	var damage replay.LeftOut
	err = outfile.Write(e.Path, func(w io.Writer) error {
		err := e.store.Export(ctx, w, o)
		if errors.As(err, &damage) {
			return nil
		}
		return err
	})
	meter.Stop()
	if err != nil {
		return err
	}
	e.result.failure = damage.Err()
	branches := 0
	for _, l := range listings {
		for _, b := range l.Branches {
			leftOut := slices.ContainsFunc(damage, func(d *replay.DamageError) bool { return d.Name == b.Name })
			if !leftOut && b.Name.Branch == cmp.Or(name.Branch, b.Name.Branch) {
				branches, e.result.Frames = branches+1, max(e.result.Frames, b.Frames)
			}
		}
	}
	e.wroteFile(spec.Count(branches, "branch"))
	return nil
}
