package video

import (
	"bytes"
	"context"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A film is a machine whose picture and sound depend on the frame alone.
type film struct {
	*toy.Machine
	rate  emu.Rate
	draw  func(frame int64) *image.RGBA
	sound func(frame int64) ([]int16, float64)
}

func (f film) Info() emu.Info       { return emu.Info{Name: "film", FrameRate: f.rate} }
func (f film) Picture() *image.RGBA { return f.draw(f.Frame()) }
func (f film) Sound() ([]int16, float64) {
	if f.sound == nil {
		return nil, 0
	}
	return f.sound(f.Frame())
}

func (f film) player(t *testing.T, frames replay.Frame) (*replay.Player, film) {
	s, err := replay.Open(t.Context(), objects.Dir(t.TempDir()), replay.Options{Create: true})
	check(t, err)
	t.Cleanup(func() { s.Close() })
	f.Machine = toy.New(32)
	r, err := s.Create(t.Context(), "film", f, replay.RecordOptions{})
	check(t, err)
	for range frames {
		check(t, r.Step(replay.Entry{}))
	}
	check(t, r.Close(t.Context()))
	p, err := s.Play(t.Context(), r.Name(), f, replay.PlayOptions{CacheBytes: replay.NoCache})
	check(t, err)
	return p, f
}

func (f film) export(t *testing.T, o Options) []byte {
	t.Helper()
	p, m := f.player(t, o.To)
	var out bytes.Buffer
	check(t, Write(t.Context(), &out, p, m, o))
	return out.Bytes()
}

func paint(width, height int, at func(x, y int) color.RGBA) *image.RGBA {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range width * height {
		c := at(i%width, i/width)
		c.A = 255
		picture.SetRGBA(i%width, i/width, c)
	}
	return picture
}

// counter shows the frame's number in one pixel, and a dot that moves.
func counter(frame int64) *image.RGBA {
	picture := paint(9, 7, func(x, y int) color.RGBA { return color.RGBA{R: uint8(20 * x), B: uint8(30 * y)} })
	picture.SetRGBA(4, 3, color.RGBA{uint8(frame), uint8(frame >> 8), 1, 255})
	picture.SetRGBA(int(frame%9), 5, color.RGBA{255, 255, 255, 255})
	return picture
}

// watch calls see with what a player shows, from when and for how long, and
// returns the whole length. Times are in hundredths.
func watch(t *testing.T, data []byte, see func(screen *image.RGBA, at, delay int)) (length int) {
	t.Helper()
	g, err := gif.DecodeAll(bytes.NewReader(data))
	check(t, err)
	screen := image.NewRGBA(image.Rect(0, 0, g.Config.Width, g.Config.Height))
	for i, part := range g.Image {
		draw.Draw(screen, part.Rect, part, part.Rect.Min, draw.Over)
		see(screen, length, g.Delay[i])
		length += g.Delay[i]
	}
	return length
}

func TestGIFShowsEachPictureExactlyAndOnTime(t *testing.T) {
	const from, frames, scale = 45, 1500, 3
	for _, rate := range []emu.Rate{{}, {Num: 50, Den: 1}, {Num: 262144, Den: 4389}, {Num: 7, Den: 1}, {Num: 240, Den: 1}} {
		data := film{rate: rate, draw: counter}.export(t, Options{Format: GIF, From: from, To: from + frames, Scale: scale})
		each, pictures := 100/rate.PerSecond(), 0
		length := watch(t, data, func(screen *image.RGBA, at, delay int) {
			c := screen.RGBAAt(4*scale, 3*scale)
			frame := int64(c.R) | int64(c.G)<<8
			source := counter(frame)
			want := paint(9*scale, 7*scale, func(x, y int) color.RGBA { return source.RGBAAt(x/scale, y/scale) })
			if due := float64(frame-from-1) * each; !bytes.Equal(screen.Pix, want.Pix) || math.Abs(due-float64(at)) > 1.01 || delay < tick {
				t.Fatalf("%v: frame %d, due at %.1f, is wrong or is shown at %d for %d", rate, frame, due, at, delay)
			}
			pictures++
		})
		if math.Abs(float64(length)-frames*each) > 1 || pictures < min(frames, length/tick)-1 {
			t.Errorf("%v: %d pictures last %d, want %.1f", rate, pictures, length, frames*each)
		}
	}
}

func TestGIFHoldsAStillPictureForAnyTime(t *testing.T) {
	still := func(int64) *image.RGBA { return counter(0) }
	data, pictures := film{rate: emu.Rate{Num: 1, Den: 10}, draw: still}.export(t, Options{Format: GIF, To: 100}), 0
	if length := watch(t, data, func(*image.RGBA, int, int) { pictures++ }); length != 100_000 || pictures != 2 {
		t.Errorf("%d pictures last %d", pictures, length)
	}
}

func TestGIFOfManyColoursIsClose(t *testing.T) {
	source := paint(128, 128, func(x, y int) color.RGBA { return color.RGBA{R: uint8(2 * x), G: uint8(2 * y), B: uint8(x + y)} })
	data := film{draw: func(int64) *image.RGBA { return source }}.export(t, Options{Format: GIF, To: 1})
	watch(t, data, func(screen *image.RGBA, _, _ int) {
		if worst := worstDifference(screen.Pix, source.Pix); worst > 16 {
			t.Errorf("a channel is off by %d", worst)
		}
	})
}

func worstDifference(a, b []byte) (worst int) {
	for i := range a {
		worst = max(worst, int(a[i])-int(b[i]), int(b[i])-int(a[i]))
	}
	return worst
}

// changing has a picture of 8 by 6, then 16 by 12, then 14 by 12.
func changing(frame int64) *image.RGBA {
	size := []image.Point{{8, 6}, {16, 12}, {14, 12}}[max(frame-1, 0)/2]
	return paint(size.X, size.Y, func(x, y int) color.RGBA { return color.RGBA{R: uint8(10 + 15*x), G: uint8(20 * y), B: uint8(frame)} })
}

func TestPicturesThatChangeSizeLoseNoPixel(t *testing.T) {
	data := film{rate: emu.Rate{Num: 10, Den: 1}, draw: changing}.export(t, Options{Format: GIF, To: 6})
	length := watch(t, data, func(screen *image.RGBA, at, _ int) {
		source := changing(int64(at/10 + 1))
		want := paint(16, 12, func(x, y int) color.RGBA {
			return []color.RGBA{source.RGBAAt(x/2, y/2), source.RGBAAt(x, y), source.RGBAAt(x-1, y)}[at/20]
		})
		if !bytes.Equal(screen.Pix, want.Pix) {
			t.Errorf("the picture at %d is wrong", at)
		}
	})
	if length != 60 {
		t.Errorf("it lasts %d", length)
	}
}

func TestADivergedReplayIsPutRightAtEachKeyframe(t *testing.T) {
	p, m := film{draw: counter}.player(t, 100)
	m.WrongFrom = 10
	recorded := toy.New(32)
	m.draw = func(frame int64) *image.RGBA {
		check(t, recorded.Step(nil))
		if frame == 10 {
			m.WrongFrom = 0
		}
		if right := m.Sum() == recorded.Sum(); right != (frame < 10 || frame > 30) {
			t.Errorf("frame %d: as recorded is %v", frame, right)
		}
		return counter(frame)
	}
	check(t, Write(t.Context(), &bytes.Buffer{}, p, m, Options{Format: GIF, To: 100}))
}

func TestInterruptLeavesNothing(t *testing.T) {
	for _, format := range []Format{GIF, MP4} {
		t.Run(string(format), func(t *testing.T) {
			if format != GIF {
				needFFmpeg(t)
			}
			p, m := film{draw: counter}.player(t, 50)
			temporary := t.TempDir()
			t.Setenv("TMPDIR", temporary)
			ctx, cancel := context.WithCancel(t.Context())
			var out bytes.Buffer
			err := Write(ctx, &out, p, m, Options{Format: format, To: 50, Progress: func(_, _ int64) { cancel() }})
			if left, _ := os.ReadDir(temporary); !errors.Is(err, context.Canceled) || out.Len() > 0 || len(left) > 0 {
				t.Errorf("got %v, %d bytes and the files %v", err, out.Len(), left)
			}
		})
	}
}

func TestMissingFFmpegIsNamed(t *testing.T) {
	p, m := film{draw: counter}.player(t, 1)
	t.Setenv("PATH", t.TempDir())
	err := Write(t.Context(), &bytes.Buffer{}, p, m, Options{Format: WebM, To: 1})
	if err == nil || !strings.Contains(err.Error(), "install ffmpeg") {
		t.Errorf("got %v", err)
	}
}
