package video

import (
	"io"
	"math"

	"github.com/reel/reel/emu"
)

// slack is how far, in seconds, sound may stray from the picture. Cores hand
// over their samples unevenly, and that must not be corrected.
const slack = 0.04

// A track writes a machine's sound as 16-bit stereo at one rate, in step with
// the frames.
type track struct {
	out       io.Writer
	frameRate emu.Rate // of the next frame
	rate      float64  // the first that the machine gave, rounded; 0 until then
	clock     clock
	pairs     int64   // written so far
	phase     float64 // where resampling goes on in the next frame's samples
	buffer    []byte
}

func (t *track) add(samples []int16, rate float64) error {
	t.clock.tick(t.frameRate)
	if t.rate == 0 && (len(samples) == 0 || !(rate >= 1000 && rate <= 1<<22)) {
		return nil
	}
	if t.rate == 0 {
		t.rate = math.Round(rate)
	}
	step := rate / t.rate
	if math.Abs(step-1) < 0.001 || !(step > 0.001) {
		step, t.phase = 1, 0
	}
	t.buffer = t.buffer[:0]
	pairs := len(samples) / 2
	for ; t.phase < float64(pairs); t.phase += step {
		at := int(t.phase)
		for side := range 2 {
			here, next := float64(samples[2*at+side]), float64(samples[2*min(at+1, pairs-1)+side])
			t.buffer = le.AppendUint16(t.buffer, uint16(int16(here+(next-here)*(t.phase-float64(at)))))
		}
	}
	t.phase -= float64(pairs)

	const pairSize = 4
	behind := t.due() - t.pairs - int64(len(t.buffer)/pairSize)
	if limit := int64(slack * t.rate); behind > limit {
		if err := t.silence(behind); err != nil {
			return err
		}
	} else if -behind > limit {
		t.buffer = t.buffer[:max(int64(len(t.buffer))+behind*pairSize, 0)]
	}
	t.pairs += int64(len(t.buffer) / pairSize)
	_, err := t.out.Write(t.buffer)
	return err
}

// due returns how many pairs the frames so far last.
func (t *track) due() int64 {
	return int64(math.Round(t.clock.seconds() * t.rate))
}

func (t *track) silence(pairs int64) error {
	var zeros [4096]byte
	for left := 4 * pairs; left > 0; left -= int64(len(zeros)) {
		if _, err := t.out.Write(zeros[:min(left, int64(len(zeros)))]); err != nil {
			return err
		}
	}
	t.pairs += max(pairs, 0)
	return nil
}

// finish makes the sound last until the last frame ends.
func (t *track) finish() error { return t.silence(t.due() - t.pairs) }
