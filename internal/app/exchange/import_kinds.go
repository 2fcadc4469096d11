package exchange

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/replay"
)

func (im *importer) movie(ctx context.Context, s Source, label string) ([]ImportItem, error) {
	m, err := movie.ReadFile(ctx, s.Path)
	if err != nil {
		return nil, err
	}
	for _, note := range m.Notes {
		im.opener.Listener.Warnf("%s: %s", s.Path, note)
	}
	if err := im.checkShift(m.Frames); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	item := ImportItem{
		Path: s.Path, Kind: s.Kind, Recording: s.Name, Frames: replay.Frame(m.Frames.Len() + im.Shift),
		Format: m.Format, System: m.System, Game: m.Game, Author: m.Author, ROMHash: m.ROM, Unplayable: m.Unplayable,
	}
	if im.DryRun {
		item.Movie = m
		return []ImportItem{item}, nil
	}
	if item.Frames, err = im.play(ctx, s, m, label); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	return []ImportItem{item}, nil
}

// play returns the length of the recording that it made.
func (im *importer) play(ctx context.Context, s Source, m *movie.Movie, label string) (replay.Frame, error) {
	p, err := Prepare(m, im.MovieOptions)
	if err != nil {
		return 0, err
	}
	defer p.Close()
	for _, note := range p.Notes {
		im.opener.Listener.Warnf("%s: %s", s.Path, note)
	}
	store, err := im.destination(ctx)
	if err != nil {
		return 0, err
	}
	meter := im.opener.Listener.Begin(label, notify.Frames)
	defer meter.Stop()
	return replay.Frame(p.Len()), p.Record(ctx, store, s.Name, meter.Set)
}

func (im *importer) states(ctx context.Context, s Source, label string) (items []ImportItem, err error) {
	o := StatesOptions{ROMPath: im.Machine.ROMPath(), Meta: im.Meta}
	if im.Machine.Given() && !im.DryRun {
		m, err := im.Machine.Open()
		if err != nil {
			return nil, err
		}
		o.Machine = emu.Describe(m)
		machines.Close(m)
	}
	// Another update, or a pull, may add to a recording while this one compares.
	const tries = 5
	for range tries {
		items, err = im.statesOnce(ctx, s, label, o)
		if !errors.Is(err, replay.ErrConflict) && (!im.Update || !errors.Is(err, replay.ErrExists)) {
			break
		}
	}
	for _, item := range items {
		im.filled[item.Recording] = true
	}
	return items, err
}

func (im *importer) statesOnce(ctx context.Context, s Source, label string, o StatesOptions) (items []ImportItem, err error) {
	sets := s.Sets
	if im.Update {
		if sets, err = im.planUpdate(ctx, sets, label); err != nil {
			return nil, err
		}
	}
	for _, set := range sets {
		items = append(items, set.item())
	}
	if im.DryRun {
		return items, nil
	}
	store, err := im.destination(ctx)
	if err != nil {
		return nil, err
	}
	meter := im.opener.Listener.Begin(label, notify.Steps)
	defer meter.Stop()
	o.Progress = meter.Set
	return items, ImportStates(ctx, store, sets, o)
}

func (im *importer) planUpdate(ctx context.Context, sets []StateSet, label string) (_ []StateSet, err error) {
	if im.opened == nil {
		im.opened, err = im.opener.Open(ctx)
	}
	if errors.Is(err, replay.ErrNoStore) {
		return sets, nil
	} else if err != nil {
		return nil, err
	}
	meter := im.opener.Listener.Begin("comparing "+label, notify.Steps)
	u := update{store: im.opened, given: im.Name, listener: im.opener.Listener, progress: meter.Set, taken: maps.Clone(im.filled)}
	sets, err = u.plan(ctx, sets)
	meter.Stop()
	if len(u.outdated) > 0 {
		im.opener.Listener.Notef("left out %s, of which the store has later versions; export writes those", firstFew(u.outdated))
	}
	if len(u.stale) > 0 {
		im.opener.Listener.Warnf("the store has a version of %s that was saved later, and export will now write this folder's in its place; log --states lists both", firstFew(u.stale))
	}
	return sets, err
}

func (set StateSet) item() ImportItem {
	item := ImportItem{
		Path: set.Dir, Kind: KindStates, Recording: set.Name, States: len(set.States), Changed: set.changed, Result: string(replay.SyncCreated),
	}
	if len(set.States) == 0 {
		item.Frames, item.Result = set.stored.history.Len(), string(replay.SyncCurrent)
		return item
	}
	item.FirstState, item.Frames = replay.Frame(set.States[0].Frame), replay.Frame(set.States[len(set.States)-1].Frame)
	if set.stored != nil {
		item.Result = string(replay.SyncUpdated)
	}
	return item
}

func (im *importer) bundle(ctx context.Context, s Source, label string) (items []ImportItem, err error) {
	b, err := OpenBundle(ctx, s.Path)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	lengths := map[replay.Name]replay.Frame{}
	for _, l := range b.Listings {
		for _, branch := range l.Branches {
			lengths[branch.Name] = branch.Frames
			items = append(items, ImportItem{
				Path: s.Path, Kind: s.Kind, Recording: l.Name, Branch: branch.Name.Branch, Frames: branch.Frames, System: l.Header.Machine.System,
			})
		}
	}
	if im.DryRun {
		return items, nil
	}
	store, err := im.destination(ctx)
	if err != nil {
		return nil, err
	}
	meter := im.opener.Listener.Begin(label, notify.Frames)
	defer meter.Stop()
	report, err := b.Import(ctx, store, im.Name, func(frames replay.Frame, _ int64) { meter.Set(int64(frames), 0) })
	items = nil
	for _, synced := range report.Branches {
		items = append(items, ImportItem{
			Path: s.Path, Kind: s.Kind, Recording: synced.To.Recording, Branch: synced.To.Branch,
			Frames: lengths[synced.From], Result: string(synced.Result), Synced: synced,
		})
	}
	return items, err
}
