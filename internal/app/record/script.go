package record

import (
	"context"

	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
)

// idle is the script of a recording that was given none.
var idle = []movie.Run{{Count: movie.MaxFrames}}

// scripted is the driver of an input script.
type scripted struct {
	recorder *replay.Recorder
	runs     []movie.Run // those not yet begun
	input    []byte
	left     int64 // frames for which input is still held
}

func (s *scripted) Step(ctx context.Context, _ []byte) error {
	if s.left == 0 {
		if len(s.runs) == 0 {
			return bot.ErrDone
		}
		s.input, s.left, s.runs = s.runs[0].Input.Append(s.input[:0]), s.runs[0].Count, s.runs[1:]
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.left--
	return s.recorder.Step(replay.Entry{Input: s.input})
}

func (s *scripted) Recorder() *replay.Recorder      { return s.recorder }
func (s *scripted) Close(ctx context.Context) error { return s.recorder.Close(ctx) }
