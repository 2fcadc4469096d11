package viewer

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"net/http"
	"sync"
	"time"

	"github.com/reel/reel/replay"
)

const (
	// Thumbnails are asked for in bursts, so their machine is kept this long.
	thumbnailLinger = time.Second
	thumbnailWidth  = 320 // at most
)

// A thumbnailer draws small pictures, one at a time, on a machine of its own.
type thumbnailer struct {
	store *replay.Store
	pool  pool

	mu     sync.Mutex
	cursor *cursor
	idle   *time.Timer
}

func (t *thumbnailer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	frames, err := parseRange(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	picture := t.draw(r.Context(), frames.Branch, frames.From, frames.To)
	if picture == nil {
		// The page says why when the recording is opened.
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "image/png")
	encoder := png.Encoder{CompressionLevel: png.BestSpeed}
	if fromLoopback(r) {
		encoder.CompressionLevel = png.NoCompression
	}
	_ = encoder.Encode(w, picture) // fails only if the browser has left
}

// draw returns a picture of a frame between frame and last, or nil if there is none.
func (t *thumbnailer) draw(ctx context.Context, name replay.Name, frame, last replay.Frame) *image.RGBA {
	t.mu.Lock()
	defer t.mu.Unlock()
	h, err := t.store.History(ctx, name)
	if err != nil {
		return nil
	}
	info := h.Recording()
	if t.cursor == nil || !sameRecording(t.cursor.recording, info) {
		t.release()
		t.cursor = &cursor{store: t.store, pool: t.pool, recording: info, options: replay.PlayOptions{CacheBytes: replay.NoCache}}
	}
	if t.idle == nil {
		t.idle = time.AfterFunc(thumbnailLinger, t.close)
	}
	t.idle.Stop() // a machine may take longer than that to start
	defer t.idle.Reset(thumbnailLinger)

	// The frame after a keyframe takes one step, however thin the keyframes are.
	for k, err := range h.Keyframes(ctx, max(frame, 1)) {
		if err == nil && k < last && !h.Recording().Header.NoLog {
			frame = k + 1
		}
		break
	}
	t.cursor.read = time.Time{} // requests come from any tab, about any branch that has had the name
	err = t.cursor.seek(ctx, request{Branch: h.Name().Branch, Frame: frame})
	if err != nil || t.cursor.still.picture.Rect.Empty() {
		return nil
	}
	return shrink(&t.cursor.still.picture)
}

func (t *thumbnailer) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release()
}

func (t *thumbnailer) release() {
	if t.cursor != nil {
		t.cursor.close()
		t.cursor = nil
	}
}

// shrink keeps every nth pixel, in a new image.
func shrink(src *image.RGBA) *image.RGBA {
	n := (src.Rect.Dx() + thumbnailWidth - 1) / thumbnailWidth
	if n == 1 {
		return &image.RGBA{Pix: bytes.Clone(src.Pix), Stride: src.Stride, Rect: src.Rect}
	}
	dst := image.NewRGBA(image.Rect(0, 0, src.Rect.Dx()/n, max(src.Rect.Dy()/n, 1)))
	for y := range dst.Rect.Dy() {
		for x := range dst.Rect.Dx() {
			dst.SetRGBA(x, y, src.RGBAAt(x*n, y*n))
		}
	}
	return dst
}

func sameRecording(a, b replay.RecordingInfo) bool {
	return a.Name == b.Name && a.Created.Equal(b.Created)
}
