package libretro

import (
	"cmp"
	"math"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

// Mode returns the shape of the screen and the frame rate, as the core last gave them.
func (m *Machine) Mode() emu.Mode {
	mode := emu.Mode{FrameRate: cmp.Or(m.trailer.rate, m.info.FrameRate)}
	if m.core != nil {
		mode.Aspect = m.core.timing().aspect
	}
	return mode
}

// followRate takes note of a frame rate that the core has announced since it was last called.
func (m *Machine) followRate() {
	if !m.core.retimed() {
		return
	}
	rate := m.core.timing().frameRate
	m.trailer.rate = emu.Rate{}
	if math.Abs(rate/m.info.FrameRate.PerSecond()-1) > 0.001 {
		m.trailer.rate = fraction(rate)
	}
}

// scout corrects the machine's Info by what the core says in its first frames,
// which is when many find out a game's region. A recording's header cannot wait
// for that, so a spare copy runs ahead. If that fails, so will the machine, in its own time.
func (m *Machine) scout() {
	const frames, budget = 32, 300 * time.Millisecond
	spare, err := m.spare(min(m.patience, 2*shortPatience))
	if err != nil {
		return
	}
	type report struct {
		rate     float64
		declared declaredQuirks
	}
	reports, enough := make(chan report, frames), make(chan struct{})
	defer close(enough)
	m.scouts.Go(func() {
		defer close(reports)
		defer spare.shutDown()
		for range frames {
			spare.core.run([pad.Players]pad.Buttons{})
			select {
			case <-enough:
				return
			default:
				reports <- report{spare.core.timing().frameRate, spare.core.declared()}
			}
		}
	})
	// The first frame is waited for. After it, a core that is slow or hangs is left behind.
	r, more := <-reports
	for timeUp := time.After(budget); more; {
		m.info.FrameRate = cmp.Or(fraction(r.rate), m.info.FrameRate)
		m.info.Inexact = m.info.Inexact || r.declared&unreliable != 0
		select {
		case r, more = <-reports:
		case <-timeUp:
			return
		}
	}
}

// fraction returns the simplest fraction that is as good as rate, by continued fractions.
func fraction(rate float64) emu.Rate {
	if !(rate >= 0.01 && rate <= 1e6) {
		return emu.Rate{}
	}
	num, den, lastNum, lastDen := 1.0, 0.0, 0.0, 1.0
	for x := rate; ; x = 1 / (x - math.Floor(x)) {
		n, d := math.Floor(x)*num+lastNum, math.Floor(x)*den+lastDen
		if n > math.MaxInt32 || d > math.MaxInt32 {
			break
		}
		num, den, lastNum, lastDen = n, d, num, den
		if math.Abs(num/den-rate) < rate*1e-12 {
			break
		}
	}
	return emu.Rate{Num: uint32(num), Den: uint32(den)}
}
