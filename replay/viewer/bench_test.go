package viewer_test

import (
	"image/color"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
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

// An hour is the viewer of the recording "hour" in the store $REEL_BENCH_STORE, with a
// machine beside it that does the same emulation without the viewer.
type hour struct {
	page
	alone   *timedMachine
	player  *replay.Player // of alone
	samples map[string][]float64
}

// A press lasts from the mouse event to the frame on the canvas, and then to the end of the
// browser's first rendering after that. The times are in milliseconds.
type press struct {
	Drawn float64      `json:"drawn"`
	Shown float64      `json:"shown"`
	Frame replay.Frame `json:"frame"`
}

func openHour(b *testing.B) hour {
	dir := os.Getenv("REEL_BENCH_STORE")
	if dir == "" {
		b.Skip("set $REEL_BENCH_STORE to a store with an hour of play named hour: see docs/performance.md")
	}
	f := &fixture{TB: b, store: must(replay.Open(b.Context(), objects.Dir(dir), replay.Options{}))}
	b.Cleanup(func() { f.store.Close() })
	f.newMachine = func(r replay.RecordingInfo) (emu.Machine, error) { return must(machines.Choice{}.For(r)).Open() }
	alone := &timedMachine{Machine: must(f.newMachine(f.history("hour").Recording())).(*libretro.Machine)}
	b.Cleanup(func() { alone.Close() })
	player := must(f.store.Play(b.Context(), replay.Name{Recording: "hour"}, alone, replay.PlayOptions{}))

	f.serve(viewer.Options{ReadOnly: true})
	p := f.visit(testbrowser.Start(b), "#hour@1")
	p.shows("root", 1)
	p.At("#ruler", 0, 0)
	f.eventually(func() bool {
		ruler, blank := p.Canvas("#ruler"), color.RGBA{0x1b, 0x1f, 0x27, 0xff}
		return color.RGBAModel.Convert(ruler.At(ruler.Bounds().Dx()-20, 44)) != blank
	}, "the filmstrip has its last picture")
	p.Run(`addEventListener('pointerdown', ({timeStamp}) => window.press = new Promise(done => {
		const watcher = new MutationObserver(() => {
			watcher.disconnect();
			const drawn = performance.now() - timeStamp, {port1, port2} = new MessageChannel();
			port1.onmessage = () => done({drawn, shown: performance.now() - timeStamp, frame: Number($('#picture').dataset.frame)});
			requestAnimationFrame(() => port2.postMessage(0));
		});
		watcher.observe($('#picture'), {attributeFilter: ['data-frame']});
	}), true)`)
	return hour{p, alone, player, map[string][]float64{}}
}

// measure clicks, and then has emulate take the other machine to the frame that was shown.
func (h hour) measure(at testbrowser.Point, emulate func(shown replay.Frame)) {
	h.ClickAt(at)
	p := testbrowser.Eval[press](h.Tab, "await press")
	h.alone.spent = 0
	emulate(p.Frame)
	emulation := h.alone.spent.Seconds() * 1000
	for unit, value := range map[string]float64{
		"emulation-ms": emulation, "on-canvas-ms": p.Drawn, "shown-ms": p.Shown,
		"shown/allowed": p.Shown / (1.5*emulation + displayFrame),
	} {
		h.samples[unit] = append(h.samples[unit], value)
	}
}

func (h hour) reportMedians(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, values := range h.samples {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}

// BenchmarkClick clicks at random on the timeline of an hour. The emulation that a click needs
// is the core's own time in the same seek, made straight afterwards. The target is a median
// ratio of at most 1 between the click, and 1.5 times the emulation plus one display frame.
func BenchmarkClick(b *testing.B) {
	h := openHour(b)
	left, right := h.onRuler(0.001), h.onRuler(1)
	rng := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		h.measure(testbrowser.Point{X: left.X + rng.Float64()*(right.X-left.X), Y: left.Y}, func(shown replay.Frame) {
			h.f.check(h.player.Seek(b.Context(), shown))
		})
	}
	h.reportMedians(b)
}

// BenchmarkPaint paints cells of the roll at random places in an hour, four to a draft, each
// up to 8 rows before the playhead. The emulation that one needs is the core's own time in
// restoring the last keyframe before the painted entry, and stepping to the playhead.
// The target is that of BenchmarkClick.
func BenchmarkPaint(b *testing.B) {
	h, ctx := openHour(b), b.Context()
	history, rng := h.player.History(), rand.New(rand.NewPCG(1, 2))
	buttons := history.Recording().Header.Machine.Buttons
	h.Resize(1280, 800)
	h.Click("#edit-inputs")
	var playhead replay.Frame
	for i := 0; b.Loop(); i++ {
		if i%4 == 0 {
			h.Run("$('#roll-discard').click()")
			h.Wait("$('#roll-discard').disabled")
			playhead = 100 + replay.Frame(rng.Int64N(int64(history.Len()-200)))
			h.Run("location.hash = '#hour@%d'", playhead)
			h.shows("root", playhead)
		}
		painted := playhead - replay.Frame(rng.IntN(9))
		h.measure(h.RollCell(int64(painted), buttons[rng.IntN(len(buttons))]), func(shown replay.Frame) {
			keyframe := painted - 1 - (painted-1)%replay.DefaultKeyframeEvery
			h.f.check(h.alone.Restore(must(history.State(ctx, keyframe))))
			for frame := keyframe + 1; frame <= shown; frame++ {
				h.f.check(must(history.Entry(ctx, frame)).Apply(h.alone))
			}
		})
	}
	h.reportMedians(b)
}

// BenchmarkManyBranches opens a recording of 100,000 branches as the page does, and as a
// program does that asks for no view.
func BenchmarkManyBranches(b *testing.B) {
	f := newFixture(b)
	f.record("game", arena.New(), 50, wander)
	f.forkMany("game", 100_000-1)
	f.serve(viewer.Options{})
	for b.Loop() {
		began := time.Now()
		c := f.dial("game", `{"limit":200,"keep":["root"]}`)
		b.ReportMetric(float64(c.next("tree").size), "first-bytes")
		b.ReportMetric(time.Since(began).Seconds(), "first-s")
		began = time.Now()
		c.send(`{"type":"view","view":{"limit":200,"keep":["root"],"sort":"score"}}`)
		c.next("tree")
		b.ReportMetric(time.Since(began).Seconds(), "sort-s")
		b.ReportMetric(float64(f.dial("game").next("tree").size), "all-bytes")
	}
}
