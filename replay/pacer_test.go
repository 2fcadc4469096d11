package replay_test

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

func TestAPacerDoesNotDriftInAnHourOfLateWakeUps(t *testing.T) {
	ntsc := emu.Rate{Num: 39375000, Den: 655171}
	for _, speed := range []float64{replay.MinSpeed, 1, 1.7, replay.MaxSpeed} {
		random := rand.New(rand.NewPCG(1, 2))
		var start, now time.Time
		p := must(replay.NewPacer(ntsc, speed, start))(t)
		var played replay.Frame
		for now.Sub(start) < time.Hour {
			now = now.Add(p.Until(now) + time.Duration(random.IntN(2)*random.IntN(30e6)))
			due := p.Due(now)
			if played += due; due == 0 {
				t.Fatalf("at %vx no frame is due when Until said", speed)
			}
		}
		if want := now.Sub(start).Seconds() * ntsc.PerSecond() * speed; math.Abs(float64(played)-want) > 1 {
			t.Errorf("at %vx %d frames were played; want %.1f", speed, played, want)
		}
	}
}

func TestAPacerChangesSpeedWithoutAJump(t *testing.T) {
	var now time.Time
	p := must(replay.NewPacer(emu.Rate{Num: 50, Den: 1}, 1, now))(t)
	var played replay.Frame
	for i := range 1000 { // each stay is less than a frame
		check(t, p.SetSpeed([]float64{0.25, 2}[i%2], now))
		now = now.Add(7 * time.Millisecond)
		played += p.Due(now)
	}
	if played != 393 || p.Speed() != 2 { // 3.5 s at 12.5 a second, and 3.5 s at 100
		t.Errorf("%d frames were played, and the speed is %v; want 393 and 2", played, p.Speed())
	}
	for _, speed := range []float64{0, -1, 0.24, 8.1, math.NaN(), math.Inf(1)} {
		wantError(t, p.SetSpeed(speed, now), nil, "from 0.25 to 8")
	}
}

func TestAPacerLetsAStallOrAPauseGo(t *testing.T) {
	var now time.Time
	p := must(replay.NewPacer(emu.Rate{}, 1, now))(t)
	now = now.Add(time.Hour)
	if due := p.Due(now); due != 61 {
		t.Errorf("%d frames are due after a stall; want this one and a second's", due)
	}
	now = now.Add(time.Hour)
	if p.Reset(now); p.Due(now) != 0 || p.Due(now.Add(-time.Minute)) != 0 {
		t.Error("frames are due straight after a reset")
	}
}

func TestAPacerWaitsForEachFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		p := must(replay.NewPacer(emu.Rate{}, 2, start))(t)
		for range 1200 {
			time.Sleep(3 * time.Millisecond) // the frame's own work
			check(t, p.Wait(t.Context()))
		}
		if took := time.Since(start).Round(time.Millisecond); took != 10*time.Second {
			t.Errorf("1,200 frames at 2x took %v", took)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		wantError(t, p.Wait(ctx), context.DeadlineExceeded, "")
	})
}
