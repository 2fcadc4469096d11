package bench

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// BenchmarkCapThatCannotBeHeld runs commands under a cap that is too small for what
// they write, and with none. It reports the ratios of bytes and of CPU time, and fails
// past 1.5 and 3.
func BenchmarkCapThatCannotBeHeld(b *testing.B) {
	program := filepath.Join(b.TempDir(), "replay-probe.exe")
	if out, err := exec.Command("go", "build", "-o", program, "../../../cmd/replay-probe").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	b.Run("arena", func(b *testing.B) {
		compareWithNoCap(b, program, "250kB", "record", "run", "--bot", "arena", "--frames", "160000")
	})
	b.Run("import", func(b *testing.B) {
		eachIn(b, "REEL_BENCH_CORPORA", func(b *testing.B, path string) { compareWithNoCap(b, program, "100kB", "import", path) })
	})
}

func compareWithNoCap(b *testing.B, program, limit string, command ...string) {
	const rounds = 3
	for b.Loop() {
		var bytes, cpu []float64
		for range rounds {
			freeBytes, freeCPU := costUnder(b, program, "none", command)
			cappedBytes, cappedCPU := costUnder(b, program, limit, command)
			bytes, cpu = append(bytes, cappedBytes/freeBytes), append(cpu, cappedCPU/freeCPU)
		}
		slices.Sort(cpu)
		worstBytes, medianCPU := slices.Max(bytes), cpu[rounds/2]
		b.ReportMetric(worstBytes, "bytes/uncapped")
		b.ReportMetric(medianCPU, "cpu/uncapped")
		if worstBytes > 1.5 || medianCPU > 3 {
			b.Errorf("the cap costs %.2f times the bytes and %.2f times the CPU", worstBytes, medianCPU)
		}
	}
}

// costUnder runs a command in a new store. It returns the size of the store's packs
// afterwards, and the command's user and system time in seconds.
func costUnder(b *testing.B, program, limit string, command []string) (bytes, cpu float64) {
	store := filepath.Join(b.TempDir(), "store")
	for _, args := range [][]string{{"config", "cap", limit}, command} {
		cmd := exec.Command(program, append([]string{"--store", store}, args...)...)
		out, err := cmd.CombinedOutput()
		if err != nil || strings.Count(string(out), "warning:") > 1 || strings.Contains(string(out), "another process") {
			b.Fatalf("%v ended with the error %v, and printed: %s", args, err, out)
		}
		cpu = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	size, err := folderBytes(filepath.Join(store, "packs"))
	if err != nil {
		b.Fatal(err)
	}
	return float64(size), cpu
}
