package viewer

import (
	"image"
	"image/draw"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// maxSound bounds the samples that wait for a page, which may have stopped asking.
const maxSound = 1 << 16

// A still is a copy of all that the page can show of one frame.
type still struct {
	branch  string
	frame   replay.Frame
	entry   replay.Entry
	picture image.RGBA
	// before is RAM one frame earlier, or empty.
	ram, before []emu.Region
	inspected   bool
	bodies      []emu.Body
	queries     []emu.Query
	// sound is that of the frames since the last one that was sent.
	sound     []int16
	soundRate float64
}

// take copies what m shows. M is nil where no machine could be made.
func (s *still) take(m emu.Machine) {
	var picture *image.RGBA
	display, ok := m.(emu.Display)
	if ok {
		picture = display.Picture()
	}
	s.copyPicture(picture)
	s.ram = copyRAM(s.ram, m)
	s.bodies, s.queries = nil, nil
	var world emu.Inspector
	world, s.inspected = m.(emu.Inspector)
	if s.inspected {
		s.bodies, s.queries = world.Bodies(), world.Queries()
	}
}

func (s *still) copyPicture(src *image.RGBA) {
	if src == nil {
		s.picture = image.RGBA{}
		return
	}
	size := src.Rect.Size()
	if size != s.picture.Rect.Size() {
		s.picture = *image.NewRGBA(image.Rectangle{Max: size})
	}
	draw.Draw(&s.picture, s.picture.Rect, src, src.Rect.Min, draw.Src)
}

// listen adds the sound of m's last step.
func (s *still) listen(m emu.Machine) {
	speaker, ok := m.(emu.Speaker)
	if ok {
		if len(s.sound) > maxSound {
			s.sound = s.sound[:0]
		}
		var samples []int16
		samples, s.soundRate = speaker.Sound()
		s.sound = append(s.sound, samples...)
	}
}

// copyRAM copies m's RAM into dst's buffers.
func copyRAM(dst []emu.Region, m emu.Machine) []emu.Region {
	memory, ok := m.(emu.Memory)
	if !ok {
		return dst[:0]
	}
	regions := memory.RAM()
	dst = slices.Grow(dst[:0], len(regions))[:len(regions)]
	for i, r := range regions {
		r.Data = append(dst[i].Data[:0], r.Data...)
		dst[i] = r
	}
	return dst
}
