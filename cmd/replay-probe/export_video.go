package main

import (
	"context"
	"io"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/app/video"
	"github.com/reel/reel/replay"
)

func (e *exporter) video(ctx context.Context) error {
	if e.scale < 0 || e.scale > video.MaxScale {
		return fault.Usagef("--scale must be from 1 to %d", video.MaxScale)
	}
	h, span, err := e.span(ctx)
	if err != nil {
		return err
	}
	o := video.Options{Format: video.Format(e.result.Format), From: span.From, To: span.To, Scale: e.scale}
	if err := o.Check(h); err != nil {
		return err
	}
	m, err := openMachine(e.machine, h.Recording())
	if err != nil {
		return err
	}
	defer machines.Close(m)
	p, err := e.store.Play(ctx, h.Name(), m, replay.PlayOptions{CacheBytes: replay.NoCache})
	if err != nil {
		return err
	}
	bar := e.progress(e.result.Path, notify.Frames)
	o.Progress = bar.Set
	err = writeFile(e.result.Path, func(w io.Writer) error { return video.Write(ctx, w, p, m, o) })
	if bar.Stop(); err != nil {
		return err
	}
	if err := e.wrote(spec.Clock(p.FrameRate(), e.result.Frames)); err != nil {
		return err
	}
	switch at, diverged := p.Diverged(); {
	case diverged && h.Recording().Header.Machine.Inexact:
		e.warnf("the machine does not replay exactly, so from frame %d on the video may differ from the recording between keyframes", at)
	case diverged:
		return fault.Errorf(fault.Diverged, "the replay diverged at frame %d, so the video differs from what was recorded", at)
	}
	return nil
}
