//go:build unix

package bot_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/testkit/testrom"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// BenchmarkPython reports how fast a Python bot plays and records, as a share of
// the speed of the bare core on the same inputs. The example's target is 0.5.
func BenchmarkPython(b *testing.B) {
	folder := os.Getenv("REEL_BENCH_ROMS")
	if folder == "" {
		b.Skip("set REEL_BENCH_ROMS to a folder of ROMs")
	}
	for _, file := range must(os.ReadDir(folder))(b) {
		if ext := filepath.Ext(file.Name()); ext != ".nes" && ext != ".gba" {
			continue
		}
		for _, script := range []string{examplePath, "testdata/eager.py"} {
			b.Run(filepath.Base(script)+"/"+file.Name(), func(b *testing.B) {
				benchmarkBot(b, filepath.Join(folder, file.Name()), script)
			})
		}
	}
}

// listener notes a bot's inputs, for the bare core.
type listener struct {
	*libretro.Machine
	inputs []string
}

func (m *listener) Step(input []byte) error {
	m.inputs = append(m.inputs, string(input))
	return m.Machine.Step(input)
}

func benchmarkBot(b *testing.B, rom, script string) {
	const slice = 100 // frames that each side runs in turn, so that both meet the same load
	ctx := b.Context()
	s := must(replay.Open(ctx, objects.Dir(b.TempDir()), replay.Options{Create: true}))(b)
	defer s.Close()
	played, bare := &listener{Machine: testrom.Open(b, libretro.Options{ROM: rom})}, testrom.Open(b, libretro.Options{ROM: rom})
	d := must(bot.Create(ctx, s, "run", played, python(b, script), seed(1)))(b)
	defer d.Close(ctx)
	var withBot, without time.Duration
	for b.Loop() {
		played.inputs = played.inputs[:0]
		start := time.Now()
		for range slice {
			check(b, d.Step(ctx, nil))
		}
		middle := time.Now()
		for _, input := range played.inputs {
			check(b, bare.Step([]byte(input)))
		}
		withBot, without = withBot+middle.Sub(start), without+time.Since(middle)
	}
	b.ReportMetric(without.Seconds()/withBot.Seconds(), "of-bare")
	b.ReportMetric(float64(slice*b.N)/withBot.Seconds(), "frames/s")
}
