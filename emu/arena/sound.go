package arena

const (
	sampleRate      = 48000
	samplesPerFrame = sampleRate / frameRate
	blipFrames      = 8
)

// A blip is a short square wave that slides in pitch and fades.
type blip uint8

const (
	blipShot blip = iota
	blipCoin
	blipHeart
	blipBlast
	blipOver
	blips
)

// tones holds each blip's first pitch and its change each frame, in hertz.
var tones = [blips]struct{ pitch, slide int }{
	blipShot:  {900, -60},
	blipCoin:  {960, 120},
	blipHeart: {480, 60},
	blipBlast: {180, -15},
	blipOver:  {420, -45},
}

func (w *world) play(b blip) { w.blip, w.blipLeft = b, blipFrames }

// Sound returns the last frame's samples: 800 pairs, at 48,000 a second.
func (m *Machine) Sound() (samples []int16, rate float64) {
	if m.ram.frame() == 0 {
		return nil, sampleRate
	}
	if m.samples == nil {
		m.samples = make([]int16, 2*samplesPerFrame)
	}
	m.world.load(&m.ram)
	tone, left := tones[m.world.blip], int(m.world.blipLeft)
	pitch, phase := tone.pitch, 0
	for range blipFrames - left {
		phase += pitch * samplesPerFrame
		pitch += tone.slide
	}
	for i := range samplesPerFrame {
		level := int16(left * 400)
		if (phase+i*pitch)%sampleRate >= sampleRate/2 {
			level = -level
		}
		m.samples[2*i], m.samples[2*i+1] = level, level
	}
	return m.samples, sampleRate
}
