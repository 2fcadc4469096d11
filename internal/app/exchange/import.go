package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/replay"
)

// An ImportItem is a recording, or a bundle's branch, that was or would be made.
type ImportItem struct {
	Path       string          `json:"path"`
	Kind       Kind            `json:"kind"`
	Recording  string          `json:"recording,omitempty"`
	Branch     string          `json:"branch,omitempty"`
	Frames     replay.Frame    `json:"frames"`
	States     int             `json:"states,omitempty"`
	Changed    int             `json:"changed,omitempty"` // how many of the States replace an earlier version
	Format     movie.Format    `json:"format,omitempty"`
	System     string          `json:"system,omitempty"`
	Game       string          `json:"game,omitempty"`
	Author     string          `json:"author,omitempty"`
	ROMHash    movie.ROMHash   `json:"rom_hash,omitzero"`
	Unplayable []movie.Problem `json:"unplayable,omitempty"`
	Result     string          `json:"result,omitempty"`
	Error      string          `json:"error,omitempty"`

	// Movie is what a movie's file holds, in a dry run only.
	Movie *movie.Movie `json:"-"`
	// FirstState is the frame of the first of the States.
	FirstState replay.Frame `json:"-"`
	// Synced is what became of a bundle's branch.
	Synced replay.SyncedBranch `json:"-"`
}

// An ImportResult adds up what was imported. With one item it has that item's keys too.
type ImportResult struct {
	*ImportItem
	Frames replay.Frame `json:"frames"`
	Failed int          `json:"failed"`
	// Skipped counts what was left out of folders.
	Skipped int          `json:"skipped"`
	Items   []ImportItem `json:"items"`

	failure error
}

// Err returns nil if every source went in, and otherwise an error of the first failure's kind.
func (r ImportResult) Err() error { return r.failure }

// ImportOptions say how to import. Machine and Meta hold for states too.
type ImportOptions struct {
	MovieOptions
	// Name is the recording's, or the start of each name if there are several.
	// By default they are named after their paths.
	Name string
	// Battery is the path of a battery save to start movies with, in place of any of their own.
	Battery string
	// Update adds new and changed states to the recordings that an earlier import made.
	Update bool
	// DryRun only says what the paths hold. It needs no ROM, and makes no store.
	DryRun bool
	// Done, if set, is given each item as soon as it is in the store, or has failed.
	Done func(ImportItem)
}

// An importer is one call of Import.
type importer struct {
	ImportOptions
	opener stores.Opener
	opened *replay.Store // nil until something is ready to go in
	// filled are the recordings that the states of earlier paths went into.
	filled map[string]bool
}

// CheckImportName fails unless name can be that of an imported recording.
func CheckImportName(name string) error {
	parsed, err := replay.ParseName(name)
	if err != nil || parsed.Branch != "" {
		return fault.Usage(errors.Join(err, errors.New("--name takes a recording's name, without a branch")))
	}
	return nil
}

// Import durably takes in the movies, save states and bundles at the paths, and
// makes the store once something is ready to go in. Of several sources, one that
// fails is no error but part of the result, and stops none of the others.
func Import(ctx context.Context, opener stores.Opener, paths []string, o ImportOptions) (ImportResult, error) {
	if o.Name != "" {
		if err := CheckImportName(o.Name); err != nil {
			return ImportResult{}, err
		}
	}
	if o.Machine.Given() && o.Machine.ROM == "" && o.Machine.Command == "" {
		return ImportResult{}, machines.ErrNoROM
	}
	sources := Survey(paths, o.Name)
	if err := o.checkMovieOptions(sources); err != nil {
		return ImportResult{}, err
	}
	if o.Battery != "" {
		var err error
		if o.Machine.Battery, err = machines.ReadBattery(o.Battery); err != nil {
			return ImportResult{}, err
		}
	}
	im := &importer{ImportOptions: o, opener: opener, filled: map[string]bool{}}
	defer func() {
		if im.opened != nil {
			im.opened.Close()
		}
	}()
	return im.all(ctx, sources)
}

func (o ImportOptions) checkMovieOptions(sources []Source) error {
	others := slices.ContainsFunc(sources, func(s Source) bool { return s.Kind != KindMovie && s.Err == nil })
	switch {
	case o.Shift > movie.MaxFrames || o.Shift < -movie.MaxFrames:
		return fault.Usagef("--shift is past the limit of %d frames", int64(movie.MaxFrames))
	case others && (o.Shift != 0 || o.Battery != ""):
		return fault.Usagef("--shift and --battery are for movies, and not for save states or bundles")
	}
	return nil
}

func (im *importer) all(ctx context.Context, sources []Source) (ImportResult, error) {
	var result ImportResult
	var first error
	for i, s := range sources {
		label := s.Path
		if len(sources) > 1 {
			label = fmt.Sprintf("%d/%d %s", i+1, len(sources), s.Path)
		}
		items, err := im.one(ctx, s, label)
		if err != nil && len(sources) == 1 || errors.Is(err, context.Canceled) {
			return ImportResult{}, err
		}
		result.Skipped += s.Skipped
		if err != nil {
			result.Failed++
			first = cmp.Or(first, err)
			items = []ImportItem{{Path: s.Path, Kind: s.Kind, Error: err.Error()}}
		}
		for _, item := range items {
			result.Frames += item.Frames
			if im.Done != nil {
				im.Done(item)
			}
		}
		result.Items = append(result.Items, items...)
	}
	if len(result.Items) == 1 {
		result.ImportItem = &result.Items[0]
	}
	if first != nil {
		result.failure = fault.Errorf(fault.KindOf(first), "%d of %d failed", result.Failed, len(sources))
	}
	return result, nil
}

func (im *importer) one(ctx context.Context, s Source, label string) (items []ImportItem, err error) {
	for _, note := range s.Notes {
		im.opener.Listener.Notef("%s", note)
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case s.Err != nil:
		err = s.Err
	case s.Kind == KindStates:
		items, err = im.states(ctx, s, label)
	case s.Kind == KindBundle:
		items, err = im.bundle(ctx, s, label)
	default:
		items, err = im.movie(ctx, s, label)
	}
	switch {
	case !errors.Is(err, replay.ErrExists):
	case s.Kind == KindStates && !im.Update:
		err = fmt.Errorf("%w; choose another name with --name, or add what is new with --update", err)
	default:
		err = fmt.Errorf("%w; choose another name with --name, or rm the old one", err)
	}
	return items, err
}

func (im *importer) destination(ctx context.Context) (_ *replay.Store, err error) {
	if im.opened == nil {
		im.opened, err = im.opener.Create(ctx)
	}
	return im.opened, err
}
