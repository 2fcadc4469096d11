package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/outfile"
	"github.com/reel/reel/replay"
)

// crashMark names the last whole frame of a flight recorder whose client died.
const crashMark = "crash"

// report writes the last seconds of a recorder as a bundle, or notes that a crash should.
func (s *session) report(ctx context.Context, q *request) error {
	r, err := s.recorder(q.ID)
	switch {
	case err != nil:
		return err
	case q.Path == "" || q.Seconds <= 0:
		return fault.Usagef("a report needs a path, and a number of seconds above 0")
	case q.OnCrash:
		r.onCrash = q
		if _, err := os.Stat(filepath.Dir(q.Path)); err != nil { // said now, while the client can hear it
			return fmt.Errorf("the report of a crash would have nowhere to go: %w", err)
		}
		return nil
	}
	if err := r.Flush(); err != nil {
		return err
	}
	return s.writeReport(ctx, r.Name(), q)
}

func (s *session) writeReport(ctx context.Context, name replay.Name, q *request) error {
	h, err := s.store.History(ctx, name)
	if err != nil {
		return err
	}
	frames := min(q.Seconds*h.Recording().Header.Machine.FrameRate.PerSecond(), float64(h.Len()))
	clip, err := h.Clip(ctx, h.Len()-replay.Frame(frames), h.Len(), nil)
	if err != nil {
		return err
	}
	return outfile.Write(q.Path, func(w io.Writer) error { return clip.Export(ctx, w, replay.ClipOptions{}) })
}

// keepCrash ends the recording of a client that has died: with the input that was being
// stepped, a mark, and the report if one was asked for.
func (s *session) keepCrash(ctx context.Context, r *recorder) error {
	if r.err != nil {
		return nil
	}
	mark := replay.Mark{Name: crashMark, Frame: r.Frame(), Note: "The program died after this frame."}
	if r.announced != nil {
		mark.Note = "The program died while it stepped the next entry."
		_ = r.RecordObserved(replay.Entry{Input: r.announced}, replay.Observed{Unchecked: true}) // Close reports a failure
	}
	if r.Close(ctx) != nil {
		return nil // and so does closing again
	}
	err := s.store.SetMark(ctx, r.Name(), mark)
	if r.onCrash != nil {
		err = errors.Join(err, s.writeReport(ctx, r.Name(), r.onCrash))
	}
	if err != nil {
		return fmt.Errorf("keep the crash of %s: %w", r.Name(), err)
	}
	return nil
}
