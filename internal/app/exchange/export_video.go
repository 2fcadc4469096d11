package exchange

import (
	"context"
	"io"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/outfile"
	"github.com/reel/reel/internal/app/video"
	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/replay"
)

func (e *exporter) video(ctx context.Context) error {
	if e.Scale < 0 || e.Scale > video.MaxScale {
		return fault.Usagef("--scale must be from 1 to %d", video.MaxScale)
	}
	h, span, err := e.span(ctx)
	if err != nil {
		return err
	}
	o := video.Options{Format: video.Format(e.result.Format), From: span.From, To: span.To, Scale: e.Scale}
	if err := o.Check(h); err != nil {
		return err
	}
	m, err := e.Machine.OpenFor(h.Recording())
	if err != nil {
		return err
	}
	defer machines.Close(m)
	p, err := e.store.Play(ctx, h.Name(), m, replay.PlayOptions{CacheBytes: replay.NoCache})
	if err != nil {
		return err
	}
	meter := e.listener.Begin(e.Path, notify.Frames)
	o.Progress = meter.Set
	err = outfile.Write(e.Path, func(w io.Writer) error { return video.Write(ctx, w, p, m, o) })
	meter.Stop()
	if err != nil {
		return err
	}
	e.wroteFile(playback.Clock(p.FrameRate(), e.result.Frames))
	at, diverged := p.Diverged()
	switch {
	case diverged && h.Recording().Header.Machine.Inexact:
		e.listener.Warnf("the machine does not replay exactly, so from frame %d on the video may differ from the recording between keyframes", at)
	case diverged:
		e.result.failure = fault.Errorf(fault.Diverged, "the replay diverged at frame %d, so the video differs from what was recorded", at)
	}
	return nil
}
