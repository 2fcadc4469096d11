package viewer_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/testkit/testbrowser"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/viewer"
)

const displayFrame = 1000.0 / 60 // in milliseconds

// A timedMachine adds up the time that its core takes.
type timedMachine struct {
	*libretro.Machine
	spent time.Duration
}

func (m *timedMachine) since(began time.Time) { m.spent += time.Since(began) }

func (m *timedMachine) Step(input []byte) error {
	defer m.since(time.Now())
	return m.Machine.Step(input)
}

func (m *timedMachine) Restore(state []byte) error {
	defer m.since(time.Now())
	return m.Machine.Restore(state)
}

// BenchmarkClick clicks at random on the timeline of the recording "hour" in the
// store $REEL_BENCH_STORE. A click lasts from the mouse event to the end of the
// browser's first rendering after the frame is on the canvas. The emulation that
// it needs is the core's own time in the same seek, made straight afterwards on
// another machine without the viewer. The target is a median ratio of at most 1
// between the click, and 1.5 times the emulation plus one display frame.
func BenchmarkClick(b *testing.B) {
	dir := os.Getenv("REEL_BENCH_STORE")
	if dir == "" {
		b.Skip("set $REEL_BENCH_STORE to a store with an hour of play named hour: see docs/viewer.md")
	}
	f := &fixture{TB: b, store: must(replay.Open(b.Context(), objects.Dir(dir), replay.Options{}))}
	b.Cleanup(func() { f.store.Close() })
	f.newMachine = func(r replay.RecordingInfo) (emu.Machine, error) { return must(machines.Choice{}.For(r)).Open() }
	alone := &timedMachine{Machine: must(f.newMachine(f.history("hour").Recording())).(*libretro.Machine)}
	defer alone.Close()
	player := must(f.store.Play(b.Context(), replay.Name{Recording: "hour"}, alone, replay.PlayOptions{}))

	f.serve(viewer.Options{})
	p := f.visit(testbrowser.Start(b), "#hour@1")
	p.shows("root", 1)
	p.Wait("(t => performance.now() - t.at(-1).responseEnd > 1000)(performance.getEntriesByType('resource'))") // the filmstrip is complete
	p.Run(`addEventListener('pointerdown', ({timeStamp}) => window.click = new Promise(done => {
		const watcher = new MutationObserver(() => {
			watcher.disconnect();
			const drawn = performance.now() - timeStamp, {port1, port2} = new MessageChannel();
			port1.onmessage = () => done({drawn, shown: performance.now() - timeStamp, frame: Number($('#picture').dataset.frame)});
			requestAnimationFrame(() => port2.postMessage(0));
		});
		watcher.observe($('#picture'), {attributeFilter: ['data-frame']});
	}), true)`)

	left, right := p.onRuler(0.001), p.onRuler(1)
	rng := rand.New(rand.NewPCG(1, 2))
	samples := map[string][]float64{}
	for b.Loop() {
		p.ClickAt(testbrowser.Point{X: left.X + rng.Float64()*(right.X-left.X), Y: left.Y})
		click := testbrowser.Eval[struct {
			Drawn float64      `json:"drawn"`
			Shown float64      `json:"shown"`
			Frame replay.Frame `json:"frame"`
		}](p.Tab, "await click")
		alone.spent = 0
		f.check(player.Seek(b.Context(), click.Frame))
		emulation := alone.spent.Seconds() * 1000
		for unit, value := range map[string]float64{
			"emulation-ms": emulation, "on-canvas-ms": click.Drawn, "shown-ms": click.Shown,
			"shown/allowed": click.Shown / (1.5*emulation + displayFrame),
		} {
			samples[unit] = append(samples[unit], value)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range samples {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}
