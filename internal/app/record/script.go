package record

import (
	"context"

	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// idle is the script of a recording that was given none.
func idle(yield func(movie.Run) bool) { yield(movie.Run{Count: movie.MaxFrames}) }

// scripted is the driver of an input script.
type scripted struct {
	recorder *replay.Recorder
	nextRun  func() (movie.Run, bool)
	stop     func() // ends nextRun
	input    []byte
	left     int64 // frames for which input is still held
}

func (s *scripted) Step(ctx context.Context, _ []byte) error {
	if s.left == 0 {
		run, more := s.nextRun()
		if !more {
			return bot.ErrDone
		}
		s.input, s.left = run.Input.Append(s.input[:0]), run.Count
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.left--
	return s.recorder.Step(replay.Entry{Input: s.input})
}

func (s *scripted) Recorder() *replay.Recorder { return s.recorder }

func (s *scripted) Close(ctx context.Context) error {
	s.stop()
	return s.recorder.Close(ctx)
}
