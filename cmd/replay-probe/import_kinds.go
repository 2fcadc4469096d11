package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

func (im *importer) movie(ctx context.Context, s exchange.Source, label string) ([]imported, error) {
	m, err := movie.ReadFile(s.Path)
	if err != nil {
		return nil, err
	}
	for _, note := range m.Notes {
		im.warnf("%s: %s", s.Path, note)
	}
	item := imported{
		Path: s.Path, Kind: s.Kind, Recording: s.Name, Frames: replay.Frame(m.Frames.Len()),
		Format: m.Format, System: m.System, Game: m.Game, Author: m.Author, ROMHash: m.ROM, Unplayable: m.Unplayable,
	}
	if im.dryRun {
		item.line = describeMovie(s.Path, m)
		return []imported{item}, nil
	}
	if err := im.play(ctx, s, m, label); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	item.line = fmt.Sprintf("imported %s: %s", s.Name, spec.Count(item.Frames, "frame"))
	return []imported{item}, nil
}

func (im *importer) play(ctx context.Context, s exchange.Source, m *movie.Movie, label string) error {
	p, err := exchange.Prepare(m, im.options)
	if err != nil {
		return err
	}
	defer p.Close()
	for _, note := range p.Notes {
		im.warnf("%s: %s", s.Path, note)
	}
	store, err := im.destination(ctx)
	if err != nil {
		return err
	}
	bar := im.progress(label, notify.Frames)
	defer bar.Stop()
	return p.Record(ctx, store, s.Name, bar.Set)
}

func describeMovie(path string, m *movie.Movie) string {
	var rate emu.Rate
	if m.PAL {
		rate = emu.Rate{Num: 50, Den: 1}
	}
	const unknown = "not given"
	text := fmt.Sprintf("%s\n  format  %s\n  system  %s\n  game    %s\n  author  %s\n  length  %d frames, about %s",
		path, m.Format, cmp.Or(m.System, unknown), cmp.Or(m.Game, unknown), cmp.Or(m.Author, unknown),
		m.Frames.Len(), spec.Clock(rate, replay.Frame(m.Frames.Len())))
	if m.ROM.Hex != "" {
		text += fmt.Sprintf("\n  ROM     %s %s", m.ROM.Algorithm, m.ROM.Hex)
	}
	if m.Start != nil {
		text += "\n  start   a save state"
	}
	for _, problem := range m.Unplayable {
		text += fmt.Sprintf("\n  cannot play %v", problem)
	}
	return text
}

func (im *importer) states(ctx context.Context, s exchange.Source, label string) (items []imported, err error) {
	verb := "imported"
	if im.dryRun {
		verb = "would import"
	}
	for _, set := range s.Sets {
		first, last := set.States[0].Frame, set.States[len(set.States)-1].Frame
		items = append(items, imported{
			Path: set.Dir, Kind: s.Kind, Recording: set.Name, Frames: replay.Frame(last), States: len(set.States),
			line: fmt.Sprintf("%s %s: %s, at frames %d to %d", verb, set.Name, spec.Count(len(set.States), "state"), first, last),
		})
	}
	if im.dryRun {
		return items, nil
	}
	o := exchange.StatesOptions{ROMPath: im.options.Machine.ROMPath(), Meta: im.options.Meta}
	if im.options.Machine.Given() {
		m, err := im.options.Machine.Open()
		if err != nil {
			return nil, err
		}
		o.Machine = emu.Describe(m)
		machines.Close(m)
	}
	store, err := im.destination(ctx)
	if err != nil {
		return nil, err
	}
	bar := im.progress(label, notify.Steps)
	defer bar.Stop()
	o.Progress = bar.Set
	return items, exchange.ImportStates(ctx, store, s.Sets, o)
}

func (im *importer) bundle(ctx context.Context, s exchange.Source, label string) (items []imported, err error) {
	b, err := exchange.OpenBundle(ctx, s.Path)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	lengths := map[replay.Name]replay.Frame{}
	for _, l := range b.Listings {
		for _, branch := range l.Branches {
			lengths[branch.Name] = branch.Frames
			items = append(items, imported{
				Path: s.Path, Kind: s.Kind, Recording: l.Name, Branch: branch.Name.Branch, Frames: branch.Frames, System: l.Header.Machine.System,
				line: fmt.Sprintf("would import %s: %s", branch.Name, spec.Count(branch.Frames, "frame")),
			})
		}
	}
	if im.dryRun {
		return items, nil
	}
	store, err := im.destination(ctx)
	if err != nil {
		return nil, err
	}
	bar := im.progress(label, notify.Frames)
	defer bar.Stop()
	report, err := b.Import(ctx, store, im.name, func(frames replay.Frame, _ int64) { bar.Set(int64(frames), 0) })
	items = nil
	for _, synced := range report.Branches {
		item := imported{
			Path: s.Path, Kind: s.Kind, Recording: synced.To.Recording, Branch: synced.To.Branch,
			Frames: lengths[synced.From], Result: string(synced.Result),
		}
		item.line = fmt.Sprintf("imported %s: %s", synced.To, spec.Count(item.Frames, "frame"))
		switch synced.Result {
		case replay.SyncCurrent:
			item.line = fmt.Sprintf("%s is here already", synced.To)
		case replay.SyncKeptBoth:
			item.line += fmt.Sprintf("; %s has another future here after frame %d, and both are kept", synced.From, synced.Shared)
		}
		items = append(items, item)
	}
	return items, err
}
