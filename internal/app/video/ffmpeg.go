package video

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/storage/tail"
)

// codecs holds ffmpeg's arguments for each format. "h264" is whichever encoder it has.
var codecs = map[Format]struct{ picture, sound string }{
	MP4:  {"-c:v h264 -preset veryfast -crf 17", "-c:a aac -b:a 160k -movflags +faststart"},
	WebM: {"-c:v libvpx-vp9 -deadline realtime -cpu-used 7 -row-mt 1 -crf 22 -b:v 0 -g 300", "-c:a libopus -b:a 128k"},
}

// Files beside the result.
const (
	pictureFile = "picture"
	soundFile   = "sound"
)

func findFFmpeg(format Format) (string, error) {
	if _, ok := codecs[format]; !ok {
		return "", fmt.Errorf("unknown video format %q", format)
	}
	path, err := exec.LookPath("ffmpeg")
	if err != nil {
		return "", fmt.Errorf(".%s needs ffmpeg, which is not on the PATH: install it (sudo apt install ffmpeg, or brew install ffmpeg), or export a .gif", format)
	}
	return filepath.Abs(path)
}

// An ffmpegEncoder pipes pictures to ffmpeg and keeps the sound in a file, and
// joins the two in a second run. Two pipes into one run could block each other.
type ffmpegEncoder struct {
	command  func(arguments string) *exec.Cmd
	format   Format
	name     string
	running  *exec.Cmd
	pictures io.WriteCloser
	log      tail.Buffer

	rate    emu.Rate // of the file
	clock   clock
	written int64 // pictures

	speaker   emu.Speaker
	soundFile *os.File
	sound     *bufio.Writer
	track     track
}

func newFFmpeg(ctx context.Context, path string, format Format, s shape, scale int, rate emu.Rate, speaker emu.Speaker) (*ffmpegEncoder, error) {
	program, err := findFFmpeg(format)
	if err != nil {
		return nil, err
	}
	f := &ffmpegEncoder{format: format, name: filepath.Base(path), log: tail.Buffer{Limit: 2000}, rate: rate, speaker: speaker}
	f.command = func(arguments string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, strings.Fields("-nostdin -v error -y "+arguments)...)
		cmd.Dir, cmd.Stderr = filepath.Dir(path), &f.log
		return cmd
	}
	if f.soundFile, err = os.Create(filepath.Join(filepath.Dir(path), soundFile)); err != nil {
		return nil, err
	}
	f.sound = bufio.NewWriter(f.soundFile)
	f.track = track{out: f.sound}
	if rate.Num == 0 || rate.Den == 0 {
		rate = emu.Rate{Num: 60, Den: 1}
	}
	// Colours are converted before the picture is enlarged, so that no edge is blurred.
	filter := fmt.Sprintf("scale=out_color_matrix=bt709:flags=accurate_rnd+full_chroma_int,format=yuv444p,"+
		"scale=iw*%d:ih*%[1]d:flags=neighbor,pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=flags=neighbor,format=yuv420p,setsar=sar=%.6[2]f:max=1000", scale, s.pixelAspect())
	f.running = f.command(fmt.Sprintf("-f rawvideo -pixel_format rgb0 -video_size %dx%d -framerate %d/%d -i pipe:0 -vf %s "+
		"-colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1 -color_range tv %s -f %s %s",
		s.size.X, s.size.Y, rate.Num, rate.Den, filter, codecs[format].picture, format, pictureFile))
	f.pictures, err = f.running.StdinPipe()
	if err == nil {
		err = f.running.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start ffmpeg: %w", err), f.soundFile.Close())
	}
	return f, nil
}

// add repeats or drops the picture where its rate is not the file's.
func (f *ffmpegEncoder) add(picture *image.RGBA, rate emu.Rate) error {
	f.clock.tick(rate)
	for due := int64(math.Round(f.clock.seconds() * f.rate.PerSecond())); f.written < due; f.written++ {
		if _, err := f.pictures.Write(picture.Pix); err != nil {
			return f.failure(cmp.Or(f.running.Wait(), err))
		}
	}
	if f.speaker == nil {
		return nil
	}
	f.track.frameRate = rate
	return f.track.add(f.speaker.Sound())
}

func (f *ffmpegEncoder) finish() error {
	closing := f.pictures.Close()
	if err := cmp.Or(f.running.Wait(), closing); err != nil {
		return f.failure(err)
	}
	if err := cmp.Or(f.track.finish(), f.sound.Flush(), f.soundFile.Close()); err != nil {
		return err
	}
	inputs := "-i " + pictureFile
	if f.track.pairs > 0 {
		inputs += fmt.Sprintf(" -f s16le -ar %.0f -ac 2 -i %s -ar 48000", f.track.rate, soundFile)
	}
	return f.failure(f.command(fmt.Sprintf("%s -c:v copy %s -f %s %s", inputs, codecs[f.format].sound, f.format, f.name)).Run())
}

func (f *ffmpegEncoder) close() {
	if f.running.ProcessState == nil {
		// The file is being given up, so how ffmpeg ends does not matter.
		_, _ = f.running.Process.Kill(), f.running.Wait()
	}
	_ = f.soundFile.Close()
}

func (f *ffmpegEncoder) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ffmpeg failed (%w): %s", err, strings.TrimSpace(f.log.String()))
}
