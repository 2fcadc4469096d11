package video

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/needs"
)

// A television is a film on a screen whose mode depends on the frame alone.
type television struct {
	film
	mode func(frame int64) emu.Mode
}

func (tv television) Mode() emu.Mode { return tv.mode(tv.Frame()) }

func (tv television) export(t *testing.T, o Options) []byte {
	t.Helper()
	p, m := tv.player(t, o.To)
	var out bytes.Buffer
	check(t, Write(t.Context(), &out, p, television{m, tv.mode}, o))
	return out.Bytes()
}

func white(width, height int) *image.RGBA {
	return paint(width, height, func(int, int) color.RGBA { return color.RGBA{R: 255, G: 255, B: 255} })
}

func TestAVideoHasTheShapeOfTheScreen(t *testing.T) {
	ffprobe := needs.Program(t, "ffprobe", "sudo apt install ffmpeg")
	tv := television{film{draw: func(int64) *image.RGBA { return white(64, 56) }}, func(int64) emu.Mode { return emu.Mode{Aspect: 4.0 / 3} }}
	for _, format := range []Format{GIF, MP4, WebM} {
		path := filepath.Join(t.TempDir(), "video")
		check(t, os.WriteFile(path, tv.export(t, Options{Format: format, To: 3, Scale: 1}), 0o666))
		out, err := exec.Command(ffprobe, "-v", "error", "-show_entries", "stream=width,height,display_aspect_ratio", "-of", "csv=p=0", path).Output()
		check(t, err)
		var width, height, across, down float64
		_, err = fmt.Sscanf(string(out), "%f,%f,%f:%f", &width, &height, &across, &down)
		if err != nil || width != 64 || height != 56 || math.Abs(across/down-4.0/3) > 0.01 {
			t.Errorf("%s: ffprobe says %s", format, out)
		}
	}
}

func TestEveryModeOfOneScreenFillsIt(t *testing.T) {
	sizes := []image.Point{{32, 28}, {40, 28}, {64, 28}}
	tv := television{
		film{rate: emu.Rate{Num: 10, Den: 1}, draw: func(frame int64) *image.RGBA { return white(sizes[frame%3].X, sizes[frame%3].Y) }},
		func(int64) emu.Mode { return emu.Mode{Aspect: 4.0 / 3, FrameRate: emu.Rate{Num: 10, Den: 1}} },
	}
	watch(t, tv.export(t, Options{Format: GIF, To: 3}), func(screen *image.RGBA, at, _ int) {
		if !bytes.Equal(screen.Pix, white(64, 56).Pix) {
			t.Errorf("the picture at %d does not fill 64 by 56 pixels: the screen is %v", at, screen.Rect)
		}
	})
}

func TestAVideoFollowsAChangeOfFrameRate(t *testing.T) {
	needFFmpeg(t)
	rateOf := func(frame int64) uint32 { return []uint32{60, 50}[min((frame-1)/30, 1)] }
	tv := television{
		film{draw: counter, sound: func(frame int64) ([]int16, float64) { return make([]int16, 2*48000/rateOf(frame)), 48000 }},
		func(frame int64) emu.Mode { return emu.Mode{FrameRate: emu.Rate{Num: rateOf(frame), Den: 1}} },
	}
	const frames, seconds = 30 + 100, 0.5 + 2
	if got := watch(t, tv.export(t, Options{Format: GIF, To: frames}), func(*image.RGBA, int, int) {}); got != 100*seconds {
		t.Errorf("the GIF lasts %d hundredths", got)
	}
	data := tv.export(t, Options{Format: MP4, To: frames, Scale: 2})
	pictures := len(decode(t, data, "-vsync passthrough -pix_fmt gray -f rawvideo")) / (18 * 14)
	heard := float64(len(decode(t, data, "-ac 1 -ar 8000 -f s16le"))) / 2 / 8000
	if pictures != 60*seconds || math.Abs(heard-seconds) > 0.03 {
		t.Errorf("the MP4 has %d pictures and %.3f s of sound", pictures, heard)
	}
}
