package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/app/bench"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
)

func init() { register(groupPlay, benchCommand) }

func benchCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench [FOLDER...]",
		Short: "Measure size and speed beside the alternatives",
		Long: `Given folders of save states, store each with import and gc --repack, with the
plain recorder (XOR with the state before, then zstd), and with whichever of git,
restic, borg and xz are installed. A FOLDER may also hold several such folders.

Otherwise measure a machine, played by the random bot: record and verify against
the bare machine, a keyframe against the plain recorder, and seeks.

With --search, return again and again to a random earlier branch, play 100 frames
and keep the result: in a store, and as zstd snapshots in a map.

It works in the system's folder for temporary files, and touches no store of yours.`,
		Example: `  replay-probe bench states/
  replay-probe bench --rom efp.nes
  replay-probe bench --search=20000
  replay-probe bench --rom efp.nes --length 1h,10h --seeks 1000 --keep recordings/`,
	}
	machine, f := machineFlags(cmd), cmd.Flags()
	var o bench.MachineOptions
	f.Int64Var((*int64)(&o.Frames), "frames", 3000, "time record and verify over `N` frames")
	f.IntVar(&o.Rounds, "rounds", 3, "do that `N` times, and report the median; 0 leaves it out")
	f.DurationSliceVar(&o.Lengths, "length", []time.Duration{time.Minute}, "seek in a recording of each playing `TIME`, and compare the others with the first; 0 leaves it out")
	f.IntVar(&o.Seeks, "seeks", 200, "seek `N` random frames in each")
	f.StringVar(&o.Keep, "keep", "", "keep those recordings in `FOLDER`, and use any that are there")
	f.Uint64Var(&o.Seed, "seed", 0, "choose other inputs and frames")
	var search bench.SearchOptions
	f.IntVar(&search.Rounds, "search", 0, "time `N` rounds of a search, beside snapshots in a map")
	f.Lookup("search").NoOptDefVal = "2000"
	f.IntVar(&search.Workers, "workers", 1, "search on `N` goroutines")
	peers := f.StringSlice("peers", bench.Peers(), "store folders with these `PROGRAMS`, or none")
	cmd.RunE = func(cmd *cobra.Command, folders []string) error {
		if f.Changed("search") {
			if len(folders) > 0 || slices.ContainsFunc([]string{"frames", "rounds", "length", "seeks", "keep", "peers"}, f.Changed) {
				return fault.Usagef("--search goes only with a machine, --seed and --workers; give its rounds as --search=N")
			}
			search.Seed = o.Seed
			return a.benchSearch(cmd.Context(), *machine, search)
		}
		if f.Changed("workers") {
			return fault.Usagef("--workers goes with --search")
		}
		if len(folders) == 0 {
			if f.Changed("peers") {
				return fault.Usagef("--peers goes with a FOLDER of states")
			}
			return a.benchMachine(cmd.Context(), *machine, o)
		}
		if machine.Given() || slices.ContainsFunc([]string{"frames", "rounds", "length", "seeks", "keep", "seed"}, f.Changed) {
			return fault.Usagef("give a FOLDER of states or the flags for a machine, not both")
		}
		return a.benchCorpora(cmd.Context(), folders, *peers)
	}
	return cmd
}

// bench shows the stages of a measurement, and prints what it found.
func (a *app) bench(measure func(*bench.Result, bench.Progress) error) error {
	r := bench.NewResult()
	stop := func() {}
	err := measure(&r, func(stage string) {
		stop()
		stop = a.progress(printable(stage, ""), notify.Steps).Stop
	})
	stop()
	if err != nil {
		return err
	}
	return a.print(r, func(out io.Writer) {
		w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		switch {
		case r.CorporaReport != nil:
			writeCorpora(w, r.CorporaReport)
		case r.Search != nil:
			writeSearch(w, r.Search)
		default:
			writeMachine(w, r.MachineReport)
		}
		fmt.Fprintf(w, "%s, %s\n", r.System, spec.Count(r.Processors, "processor"))
		w.Flush()
	})
}

func (a *app) benchCorpora(ctx context.Context, folders, peers []string) error {
	for _, peer := range peers {
		if peer != "none" && !slices.Contains(bench.Peers(), peer) {
			return fault.Usagef("--peers takes %s or none, not %q", strings.Join(bench.Peers(), ", "), peer)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return a.bench(func(r *bench.Result, progress bench.Progress) error {
		report, err := bench.Corpora(ctx, folders, bench.CorporaOptions{Program: self, Peers: peers, Progress: progress})
		r.CorporaReport = &report
		return err
	})
}

func (a *app) benchMachine(ctx context.Context, machine machines.Choice, o bench.MachineOptions) error {
	switch {
	case o.Frames < bench.MinFrames:
		return fault.Usagef("--frames cannot be %d: the least is %d", o.Frames, bench.MinFrames)
	case o.Rounds < 0:
		return fault.Usagef("--rounds cannot be %d", o.Rounds)
	case o.Seeks < 0:
		return fault.Usagef("--seeks cannot be %d", o.Seeks)
	}
	if slices.Equal(o.Lengths, []time.Duration{0}) {
		o.Lengths = nil
	}
	return a.bench(func(r *bench.Result, progress bench.Progress) error {
		o.Progress = progress
		report, err := bench.Machine(ctx, machine.Open, o)
		r.MachineReport = &report
		return err
	})
}

func writeCorpora(w io.Writer, r *bench.CorporaReport) {
	for _, c := range r.Corpora {
		fmt.Fprintf(w, "%s: %s, %s\n", printable(c.Name, ""), spec.Count(c.States, "state"), spec.Size(c.Bytes))
		for _, row := range c.Rows {
			fmt.Fprintf(w, "  %s\t%15s bytes\t%10s\n", row.Name, humanize.Comma(row.Bytes), brief(row.Seconds))
		}
		if c.SizeToGit > 0 {
			fmt.Fprintf(w, "  size: %.3f of git gc --aggressive after import, %.3f after gc --repack\n", c.ImportedSizeToGit, c.SizeToGit)
			fmt.Fprintf(w, "  gc --repack: %.1f times as fast as git gc --aggressive\n", c.RepackSpeedup)
		}
		if c.SizeToXZ > 0 {
			fmt.Fprintf(w, "  size: %.3f of one xz -9 stream after gc --repack\n", c.SizeToXZ)
		}
		if c.ImportSpeedup > 0 {
			fmt.Fprintf(w, "  import: %.1f times as fast as restic backup\n", c.ImportSpeedup)
		}
		fmt.Fprintln(w)
	}
	if len(r.Corpora) > 1 && r.MeanSizeToGit > 0 {
		fmt.Fprintf(w, "geometric mean of the sizes after gc --repack: %.3f of git\n", r.MeanSizeToGit)
	}
	if len(r.Corpora) > 1 && r.MeanSizeToXZ > 0 {
		fmt.Fprintf(w, "geometric mean of the sizes after gc --repack: %.3f of xz\n", r.MeanSizeToXZ)
	}
	fmt.Fprintln(w, "every state came back byte for byte")
	for _, why := range r.Skipped {
		fmt.Fprintln(w, "skipped", printable(why, "\n"))
	}
	for _, version := range r.Versions {
		fmt.Fprintln(w, printable(version, ""))
	}
}

func writeMachine(w io.Writer, r *bench.MachineReport) {
	fmt.Fprintf(w, "%s %s\n\n", r.Machine, r.Version)
	s := r.Speed
	if s != nil {
		fmt.Fprintf(w, "%s, %s\treel\tbaseline\tratio\n", spec.Count(s.Frames, "frame"), spec.Count(s.Rounds, "round"))
		row := func(what string, c bench.Comparison) {
			fmt.Fprintf(w, "  %s\t%s\t%s\t%.3f (%.3f to %.3f)\n", what, brief(c.Reel), brief(c.Bare), c.Ratio, c.Least, c.Most)
		}
		row("record, against the bare machine", s.Record)
		row("record, against the machine's part of it", s.RecordWithin)
		row("verify, against the bare machine", s.Verify)
		fmt.Fprintf(w, "  a keyframe at p99, against the plain recorder\t%s\t%s\t%.3f\n\n", brief(s.Keyframe.P99), brief(s.PlainKeyframe.P99), s.KeyframeToPlain)
	}
	for _, rec := range r.Recordings {
		fmt.Fprintf(w, "a recording of %v, %s: %s, and %s after gc --repack in %s\n", rec.Length.Duration().Round(time.Millisecond),
			spec.Count(rec.Frames, "frame"), spec.Size(rec.Bytes), spec.Size(rec.RepackedBytes), brief(rec.Repack))
		if rec.Memory == 0 {
			fmt.Fprintln(w, "  recorder memory: not measured, since an earlier run made the recording")
		} else {
			fmt.Fprintf(w, "  recorder memory: %s at its peak%s\n", spec.Size(rec.Memory),
				when(rec.MemoryGrowth > 0, fmt.Sprintf(", %.2f of the first recording's", rec.MemoryGrowth)))
		}
		n := rec.Repacked.Whole.Count
		if n > 0 {
			fmt.Fprintf(w, "  %s\twhole, median\tp99\tthe store's part, median\tp99\tp99 in frames\n", spec.Count(n, "seek"))
			row := func(what string, s bench.Seeks) {
				fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\t%.2f of %s\n", what,
					brief(s.Whole.Median), brief(s.Whole.P99), brief(s.Store.Median), brief(s.Store.P99), s.StoreFrames, brief(s.Frame))
			}
			row("as recorded, store kept open", rec.Recorded)
			row("repacked, store kept open", rec.Repacked)
			row("repacked, store opened for each", rec.Fresh)
		}
		if rec.SeekGrowth > 0 {
			fmt.Fprintf(w, "  a repacked seek at p99: %.2f of the first recording's, and the store's part %.2f\n", rec.SeekGrowth, rec.StoreSeekGrowth)
		}
		fmt.Fprintln(w)
	}
}

// brief gives a time to about three figures.
func brief(s bench.Seconds) string {
	switch {
	case s >= 1:
		return fmt.Sprintf("%.2f s", s)
	case s >= 1e-3:
		return fmt.Sprintf("%.3g ms", min(s*1e3, 999))
	}
	return fmt.Sprintf("%.3g µs", min(s*1e6, 999))
}
