package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// timeAgainst reports the median ratio of one command's time to another's, over some rounds.
func timeAgainst(b *testing.B, unit, store string, rounds int, command, yardstick []string) {
	b.Helper()
	timed := func(args []string) float64 {
		start := time.Now()
		if out, err := exec.CommandContext(b.Context(), program, slices.Concat(args, []string{"--store", store})...).CombinedOutput(); err != nil {
			b.Fatalf("%v: %v: %.500s", args, err, out)
		}
		return time.Since(start).Seconds()
	}
	ratios := make([]float64, rounds)
	for i := range ratios {
		ratios[i] = timed(command) / timed(yardstick)
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[rounds/2], unit)
}

// storeOf makes a store with what fill records in a Batch.
func storeOf(b *testing.B, fill func(*replay.Batch) error) string {
	dir := b.TempDir()
	s, err := replay.Open(b.Context(), objects.Dir(dir), replay.Options{Create: true})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	batch, err := s.Batch(b.Context(), replay.BatchOptions{})
	if err == nil {
		err = fill(batch)
	}
	if err == nil {
		err = batch.Close(b.Context())
	}
	if err != nil {
		b.Fatal(err)
	}
	return dir
}

func BenchmarkQuestions(b *testing.B) {
	ctx, random, m := b.Context(), rand.New(rand.NewPCG(1, 1)), toy.New(64)
	// play records frames that have a value of noise, and one that rises once a second.
	play := func(r *replay.Recorder, err error, frames int) error {
		for i := 0; i < frames && err == nil; i++ {
			err = r.Step(replay.Entry{Values: map[string]float64{"noise": random.Float64(), "score": float64(r.Frame() / 60)}})
		}
		if err != nil {
			return err
		}
		return r.Close(ctx)
	}
	b.Run("TenHours", func(b *testing.B) {
		store := storeOf(b, func(batch *replay.Batch) error {
			r, err := batch.Create(ctx, "run", m, replay.RecordOptions{})
			return play(r, err, 10*60*60*60)
		})
		timeAgainst(b, "slow/ls", store, 21, []string{"find", "run", "--where", "score == 35000"}, []string{"ls"})
		timeAgainst(b, "noise/ls", store, 21, []string{"find", "run", "--all", "--where", "noise > 0.999998"}, []string{"ls"})
		timeAgainst(b, "unskipped/ls", store, 5, []string{"find", "run", "--where", "floor(noise * 2) == 7"}, []string{"ls"})
	})
	b.Run("ManyBranches", func(b *testing.B) {
		store := storeOf(b, func(batch *replay.Batch) error {
			r, err := batch.Create(ctx, "run", m, replay.RecordOptions{})
			err = play(r, err, 0)
			for i := 1; i < 100_000 && err == nil; i++ {
				r, err = batch.Fork(ctx, replay.Name{Recording: "run"}, 0, fmt.Sprint("try-", i), m, replay.RecordOptions{})
				err = play(r, err, 10)
			}
			return err
		})
		timeAgainst(b, "top/ls", store, 5, []string{"ls", "--sort", "noise", "--top", "10"}, []string{"ls"})
	})
	roms, _ := filepath.Glob(filepath.Join(os.Getenv("REEL_BENCH_ROMS"), "*.nes"))
	for _, rom := range roms {
		b.Run(filepath.Base(rom), func(b *testing.B) {
			store := b.TempDir()
			record := exec.CommandContext(ctx, program, "record", "run", "--store", store, "--rom", rom, "--bot", "random", "--frames", "6000")
			if out, err := record.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			timeAgainst(b, "trace/verify", store, 5, []string{"trace", "run", "--watch", "u8(0x30)"}, []string{"verify", "run"})
		})
	}
}
