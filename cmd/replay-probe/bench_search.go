package main

import (
	"context"
	"fmt"
	"io"

	"github.com/reel/reel/internal/app/bench"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/spec"
)

func (a *app) benchSearch(ctx context.Context, machine machines.Choice, o bench.SearchOptions) error {
	return a.bench(func(r *bench.Result, progress bench.Progress) error {
		o.Progress = progress
		report, err := bench.Search(ctx, machine.Open, o)
		r.Search = &report
		return err
	})
}

func writeSearch(w io.Writer, r *bench.SearchReport) {
	fmt.Fprintf(w, "%s, %s on %s\treel\tmap\tratio\n", r.Machine, spec.Count(r.Rounds, "round"), spec.Count(r.Workers, "goroutine"))
	fmt.Fprintf(w, "  rounds a second\t%.0f\t%.0f\t%.3f\n", r.Reel.PerSecond, r.Map.PerSecond, r.SpeedToMap)
	fmt.Fprintf(w, "  bytes, with no gc\t%s\t%s\t%.3f\n", spec.Size(r.Reel.Bytes), spec.Size(r.Map.Bytes), r.BytesToMap)
	fmt.Fprintf(w, "  the last tenth's time, against the first's\t%.2f\t%.2f\n", r.Reel.Slowdown, r.Map.Slowdown)
	fmt.Fprintf(w, "  peak memory in the first half\t%s\t%s\n", spec.Size(r.Reel.Memory[0]), spec.Size(r.Map.Memory[0]))
	fmt.Fprintf(w, "  and in the second\t%s\t%s\n\n", spec.Size(r.Reel.Memory[1]), spec.Size(r.Map.Memory[1]))
}
