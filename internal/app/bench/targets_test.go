package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/reel/reel/internal/app/machines"
)

// eachIn runs a benchmark for each entry of the folder that a variable names.
func eachIn(b *testing.B, variable string, run func(b *testing.B, path string)) {
	dir := os.Getenv(variable)
	if dir == "" {
		b.Skipf("$%s is not set", variable)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		b.Fatal(err)
	}
	for _, entry := range entries {
		b.Run(entry.Name(), func(b *testing.B) { run(b, filepath.Join(dir, entry.Name())) })
	}
}

func BenchmarkCorpora(b *testing.B) {
	eachIn(b, "REEL_BENCH_CORPORA", func(b *testing.B, path string) {
		o := CorporaOptions{Program: filepath.Join(b.TempDir(), "replay-probe.exe"), Peers: []string{"git", "restic", "xz"}}
		if out, err := exec.Command("go", "build", "-o", o.Program, "../../../cmd/replay-probe").CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		for b.Loop() {
			r, err := Corpora(b.Context(), []string{path}, o)
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(r.Corpora[0].ImportedSizeToGit, "imported/git")
			b.ReportMetric(r.Corpora[0].SizeToGit, "repacked/git")
			b.ReportMetric(r.Corpora[0].SizeToXZ, "repacked/xz")
			b.ReportMetric(r.Corpora[0].ImportSpeedup, "restic/import")
			b.ReportMetric(r.Corpora[0].RepackSpeedup, "git/repack")
		}
	})
}

func eachGame(b *testing.B, o MachineOptions, report func(*testing.B, MachineReport)) {
	eachIn(b, "REEL_BENCH_ROMS", func(b *testing.B, path string) {
		for b.Loop() {
			r, err := Machine(b.Context(), machines.Choice{ROM: path}.Open, o)
			if err != nil {
				b.Fatal(err)
			}
			report(b, r)
		}
	})
}

func BenchmarkRecordAndVerify(b *testing.B) {
	eachGame(b, MachineOptions{Rounds: 3, Frames: 6000}, func(b *testing.B, r MachineReport) {
		b.ReportMetric(r.Speed.Record.Ratio, "record/bare")
		b.ReportMetric(r.Speed.Verify.Ratio, "verify/bare")
		b.ReportMetric(r.Speed.KeyframeToPlain, "keyframe/plain")
	})
}

func BenchmarkSeekInAnHour(b *testing.B) {
	eachGame(b, MachineOptions{Lengths: []time.Duration{time.Hour}, Seeks: 1000}, func(b *testing.B, r MachineReport) {
		b.ReportMetric(r.Recordings[0].Recorded.StoreFrames, "recorded-p99-frames")
		b.ReportMetric(r.Recordings[0].Repacked.StoreFrames, "repacked-p99-frames")
		b.ReportMetric(r.Recordings[0].Fresh.StoreFrames, "fresh-p99-frames")
	})
}

// BenchmarkTenHours plays the arena, since a real game takes a quarter of an hour or more.
func BenchmarkTenHours(b *testing.B) {
	for b.Loop() {
		r, err := Machine(b.Context(), openArena, MachineOptions{Lengths: []time.Duration{time.Hour, 10 * time.Hour}, Seeks: 1000})
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(r.Recordings[1].MemoryGrowth, "memory-10h/1h")
		b.ReportMetric(r.Recordings[1].SeekGrowth, "seek-10h/1h")
	}
}
