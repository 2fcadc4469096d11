// Package video turns a stretch of a recording into a GIF, or through ffmpeg
// into an MP4 or a WebM with sound. Its memory does not grow with the length.
package video

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"path/filepath"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// A Format is a kind of video file.
type Format string

// The formats.
const (
	GIF  Format = "gif"
	MP4  Format = "mp4"
	WebM Format = "webm"
)

// MaxScale bounds how many times a picture is enlarged.
const MaxScale = 16

// maxSide bounds a video's width and height, in pixels.
const maxSide = 8192

// Options say what video to make.
type Options struct {
	Format Format
	// From and To are the moments at which the video starts and ends. So it
	// shows what the steps between them drew: frames From+1 to To.
	From, To replay.Frame
	// Scale enlarges each pixel that many times. If it is zero a GIF is not
	// enlarged, and the others are by an even number, which keeps colours sharp.
	Scale int
	// Progress, if set, is told how many frames are done, and of how many.
	Progress func(done, total int64)
}

// Check finds what would stop the video from being made, without a machine.
func (o Options) Check(h *replay.History) error {
	switch {
	case h.Recording().Header.NoLog:
		return fmt.Errorf("%s cannot be played as a video: %w; export it to a folder", h.Name(), replay.ErrNoLog)
	case o.From < 0 || o.To <= o.From || o.To > h.Len():
		return fmt.Errorf("there are no frames to show between frame %d and frame %d of %s", o.From, o.To, h.Name())
	case o.Format == GIF:
		return nil
	}
	_, err := findFFmpeg(o.Format)
	return err
}

// An encoder makes a file of pictures that all have one size.
type encoder interface {
	// add shows a picture for one frame at that rate.
	add(picture *image.RGBA, rate emu.Rate) error
	// finish completes the file. Close must still be called.
	finish() error
	close()
}

// Write plays p, whose machine is m, and writes the video. It is put together in
// the system's folder for temporary files. A frame that fails its check does not
// stop it: see [replay.Player.Diverged].
func Write(ctx context.Context, w io.Writer, p *replay.Player, m emu.Machine, o Options) (err error) {
	if err := o.Check(p.History()); err != nil {
		return err
	}
	display, ok := m.(emu.Display)
	if !ok {
		return fmt.Errorf("the machine of %s has no picture", p.History().Name())
	}
	dir, err := os.MkdirTemp("", "reel-video-")
	if err != nil {
		return fmt.Errorf("make a place to build the video in: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	t := take{Options: o, player: p, machine: m, display: display, path: filepath.Join(dir, "video")}
	t.speaker, _ = m.(emu.Speaker)
	t.screen, _ = m.(emu.Screen)
	// A video has one shape, so it is started again if a picture outgrows it.
	whole, err := t.shoot(ctx)
	if err == nil && !whole {
		t.settled = true
		_, err = t.shoot(ctx)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err) // an interrupt reaches ffmpeg too
	}
	f, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// A take is a run through the frames.
type take struct {
	Options
	player  *replay.Player
	machine emu.Machine
	display emu.Display
	speaker emu.Speaker // nil if there is no sound
	screen  emu.Screen  // nil if pixels are square and the rate is steady
	path    string
	shape   shape // that holds every picture so far
	settled bool  // shape no longer grows
}

// shoot makes the file, and reports whether it is whole. If not, it has
// measured the remaining pictures, and the next try will be.
func (t *take) shoot(ctx context.Context) (whole bool, err error) {
	var enc encoder
	var screen *canvas
	whole = true
	for frame := t.From + 1; frame <= t.To; frame++ {
		if err := t.reach(ctx, frame); err != nil {
			return false, err
		}
		mode, picture := t.mode(), t.display.Picture()
		if err := emu.Err(t.machine); err != nil {
			return false, fmt.Errorf("at frame %d: %w", frame, err)
		}
		if t.grow(shape{picture.Rect.Size(), mode.Aspect}) && enc != nil {
			whole = false
		}
		if enc == nil {
			if enc, err = t.start(ctx, mode.FrameRate); err != nil {
				return false, err
			}
			defer enc.close()
			screen = newCanvas(t.shape)
		}
		if whole {
			if err := enc.add(screen.fit(picture, mode.Aspect), mode.FrameRate); err != nil {
				return false, err
			}
		}
		if t.Progress != nil {
			t.Progress(int64(frame-t.From), int64(t.To-t.From))
		}
	}
	if !whole {
		return false, nil
	}
	return true, enc.finish()
}

// reach goes to the next frame. A replay that has diverged is put right at each keyframe.
func (t *take) reach(ctx context.Context, frame replay.Frame) error {
	if _, diverged := t.player.Diverged(); diverged && frame > 2 {
		for keyframe, err := range t.player.History().Keyframes(ctx, frame-1) {
			if err == nil && keyframe == frame-1 {
				err = t.player.StepBack(ctx)
			}
			if err != nil {
				return err
			}
			break
		}
	}
	return t.player.Seek(ctx, frame)
}

func (t *take) mode() emu.Mode {
	if t.screen == nil {
		return emu.Mode{FrameRate: t.player.FrameRate()}
	}
	return t.screen.Mode()
}

func (t *take) grow(picture shape) bool {
	grown := t.shape.holding(picture.squarer())
	if t.settled || grown == t.shape {
		return false
	}
	t.shape = grown
	return true
}

// start begins the file. One that has a single frame rate gets that of the first frame.
func (t *take) start(ctx context.Context, rate emu.Rate) (encoder, error) {
	const wide = 480
	size, scale := t.shape.size, max(t.Scale, 1)
	if t.Scale == 0 && t.Format != GIF && size.X < wide {
		scale = min((wide+2*size.X-1)/(2*size.X)*2, MaxScale)
	}
	if out := size.Mul(scale); max(out.X, out.Y) > maxSide {
		return nil, fmt.Errorf("the video would be %d by %d pixels, and the limit is %d a side", out.X, out.Y, maxSide)
	}
	if t.Format == GIF {
		return newGIF(t.path, t.shape, scale)
	}
	return newFFmpeg(ctx, t.path, t.Format, t.shape, scale, rate, t.speaker)
}
