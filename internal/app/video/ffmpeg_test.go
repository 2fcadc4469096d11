package video

import (
	"image"
	"image/color"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/needs"
)

func needFFmpeg(t *testing.T) string { return needs.Program(t, "ffmpeg", "sudo apt install ffmpeg") }

func decode(t *testing.T, data []byte, as string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "video")
	check(t, os.WriteFile(path, data, 0o666))
	out, err := exec.Command(needFFmpeg(t), append([]string{"-v", "error", "-i", path}, strings.Fields(as+" -")...)...).Output()
	check(t, err)
	return out
}

func TestSoundAndPictureKeepInStep(t *testing.T) {
	needFFmpeg(t)
	const from, flash, to, side = 20, 140, 170, 32
	rate := emu.Rate{Num: 262144, Den: 4389}
	picture := func(frame int64) *image.RGBA {
		return paint(side, side, func(x, _ int) color.RGBA {
			return [][]color.RGBA{{{R: 200, G: 40}, {B: 220}}, {{255, 255, 255, 0}, {G: 200}}}[frame/flash][x/7%2]
		})
	}
	// The machine is mute at first, and then changes its rate.
	sound := func(frame int64) ([]int16, float64) {
		perSecond := 32768 * float64(1+frame/90)
		samples := make([]int16, 2*int(math.Round(perSecond/rate.PerSecond())))
		for i := range samples {
			samples[i] = int16(frame/flash) * int16(20000*math.Sin(float64(i/2)/10))
		}
		return samples[:len(samples)*min(int(frame/50), 1)], perSecond
	}
	for _, format := range []Format{MP4, WebM} {
		data := film{rate: rate, draw: picture, sound: sound}.export(t, Options{Format: format, From: from, To: to, Scale: 2})
		frames := slices.Collect(slices.Chunk(decode(t, data, "-vsync passthrough -sws_flags neighbor+accurate_rnd+full_chroma_int -pix_fmt rgba -f rawvideo"), 4*4*side*side))
		if len(frames) != to-from {
			t.Fatalf("%s has %d frames", format, len(frames))
		}
		for _, frame := range []int64{from + 1, flash - 1, flash, to} {
			source := picture(frame)
			want := paint(2*side, 2*side, func(x, y int) color.RGBA { return source.RGBAAt(x/2, y/2) })
			if worst := worstDifference(frames[frame-from-1], want.Pix); worst > 40 {
				t.Errorf("%s: a channel of frame %d is off by %d", format, frame, worst)
			}
		}
		heard := slices.Collect(slices.Chunk(decode(t, data, "-ac 1 -ar 8000 -f s16le"), 2))
		onset := float64(slices.IndexFunc(heard, func(s []byte) bool { return int16(le.Uint16(s)) > 5000 })) / 8000
		if due := (flash - from - 1) / rate.PerSecond(); math.Abs(onset-due) > 0.015 {
			t.Errorf("%s: the tone starts at %.3f s, and its frame at %.3f", format, onset, due)
		}
		if got, want := float64(len(heard))/8000, (to-from)/rate.PerSecond(); math.Abs(got-want) > 0.03 {
			t.Errorf("%s: the sound lasts %.3f s, want %.3f", format, got, want)
		}
	}
}

func TestMuteMachineOfOddAndChangingSize(t *testing.T) {
	needFFmpeg(t)
	draw := func(frame int64) *image.RGBA {
		return paint(15+2*int(frame/3), 9, func(int, int) color.RGBA { return color.RGBA{} })
	}
	for _, format := range []Format{MP4, WebM} {
		data := film{draw: draw}.export(t, Options{Format: format, To: 5, Scale: 1})
		if got := len(decode(t, data, "-vsync passthrough -pix_fmt gray -f rawvideo")); got != 5*18*10 {
			t.Errorf("%s has %d pixels, want 5 frames of 18 by 10", format, got)
		}
	}
}

type byteCount int64

func (c *byteCount) Write(b []byte) (int, error) {
	*c += byteCount(len(b))
	return len(b), nil
}

func TestSoundNeverDrifts(t *testing.T) {
	for _, pairs := range []int{790, 800, 810} {
		var written byteCount
		sound := track{out: &written}
		for frame := 1; frame <= 1000; frame++ {
			check(t, sound.add(make([]int16, 2*pairs), 48000))
			if off := float64(written)/4/48000 - float64(frame)/60; math.Abs(off) > slack+0.001 {
				t.Fatalf("with %d pairs a frame, frame %d is off by %.3f s", pairs, frame, off)
			}
		}
	}
}
