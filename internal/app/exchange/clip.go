package exchange

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/outfile"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// clip writes a bundle of a new recording, which has only the span's frames and a few before.
func (e *exporter) clip(ctx context.Context) error {
	h, span, err := e.span(ctx)
	if err != nil {
		return err
	}
	clip, err := e.findClip(ctx, h, span)
	if err != nil {
		return err
	}
	meter := e.listener.Begin(e.Path, notify.Frames)
	defer meter.Stop()
	o := replay.ClipOptions{Thin: e.Thin, Progress: notify.InFrames(meter)}
	if clip.Start() > 0 && slices.Contains(h.Attachments(), movieAttachment) {
		o.Meta = map[string]string{startKey: "state"} // whatever the imported movie started from
	}
	if err := outfile.Write(e.Path, func(w io.Writer) error { return clip.Export(ctx, w, o) }); err != nil {
		return err
	}
	e.result.Frames, e.result.Clip, e.result.From = clip.Len(), clip.Recording(), new(clip.Start())
	e.wroteFile(fmt.Sprintf("%s, the %s from frame %d", clip.Recording(), spec.Count(clip.Len(), "frame"), clip.Start()))
	return nil
}

// findClip falls back on an earlier keyframe where a machine is not to be had.
func (e *exporter) findClip(ctx context.Context, h *replay.History, span Span) (*replay.Clip, error) {
	var missing error
	clip, err := h.Clip(ctx, span.From, span.To, func() (m emu.Machine, _ error) {
		m, missing = e.Machine.OpenFor(h.Recording())
		return m, missing
	})
	if missing == nil || e.Machine.Given() {
		return clip, err
	}
	e.listener.Warnf("the clip starts at a keyframe well before frame %d, since a nearer start needs the machine: %v", span.From, missing)
	return h.Clip(ctx, span.From, span.To, nil)
}
