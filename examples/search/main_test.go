package main

import (
	"encoding/binary"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func TestSearchingBeatsPlayingOnceAndItsBranchReplays(t *testing.T) {
	ctx, at := t.Context(), objects.FS(afero.NewMemMapFs())
	once, err := run(ctx, objects.FS(afero.NewMemMapFs()), stages)
	if err != nil {
		t.Fatal(err)
	}
	best, err := run(ctx, at, 20*stages)
	if err != nil || best.score <= once.score {
		t.Fatalf("the search found %+v, and one try at each stage %+v: %v", best, once, err)
	}
	store, err := replay.Open(ctx, at, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	m := arena.New()
	player, err := store.Play(ctx, best.name, m, replay.PlayOptions{})
	for err == nil && !player.AtEnd() {
		err = player.Step(ctx)
	}
	if score := binary.LittleEndian.Uint32(m.RAM()[0].Data[arena.AtScore:]); err != nil || score != best.score {
		t.Errorf("played from the start, %+v scores %d: %v", best, score, err)
	}
}
