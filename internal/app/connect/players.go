package connect

import (
	"context"
	"fmt"
	"image"
	"image/draw"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/inspect"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/replay"
)

// A player moves the client's machine, or one of reel's own, through a branch.
type player struct {
	*replay.Player
	machine emu.Machine
}

func (s *session) play(ctx context.Context, q *request) (*answer, error) {
	if err := s.requireFreeID(q.ID); err != nil {
		return nil, err
	}
	at, err := s.find(ctx, q.Spec)
	if err != nil {
		return nil, err
	}
	p, o := &player{}, replay.PlayOptions{At: at.Frame}
	if q.Machine != nil {
		o.CacheBytes = replay.NoCache
	}
	p.machine, err = s.machineToPlay(ctx, q, at.History.Recording())
	if err != nil {
		return nil, err
	}
	p.Player, err = s.store.Play(ctx, at.History.Name(), p.machine, o)
	if err == nil {
		err = p.requireAsRecorded()
	}
	if err != nil {
		machines.Close(p.machine)
		return nil, err
	}
	s.players[q.ID] = p
	return s.position(q.ID)
}

func (s *session) machineToPlay(ctx context.Context, q *request, r replay.RecordingInfo) (emu.Machine, error) {
	if q.Machine == nil {
		located := func(hash string) []string { return s.opener.ROMPaths(ctx, hash) }
		return machines.Choice{ROM: q.ROM, Core: q.Core, CoreOptions: q.CoreOptions, Located: located}.OpenFor(r)
	}
	m, err := newMachine(driving{s}, q.Machine)
	if err != nil {
		return nil, err
	}
	return m.Declared(), nil
}

// requireAsRecorded fails if the player is at or past a frame that has failed its check.
func (p *player) requireAsRecorded() error {
	h := p.History()
	at, diverged := p.Diverged()
	if diverged && at <= p.Frame() && !h.Recording().Header.Machine.Inexact {
		return fmt.Errorf("%w: frame %d of %s is not as it was recorded", replay.ErrDiverged, at, h.Name())
	}
	return emu.Err(p.machine)
}

// moved returns a request's player, at the request's frame if it has one.
func (s *session) moved(ctx context.Context, q *request) (*player, error) {
	p := s.players[q.ID]
	switch {
	case p == nil:
		return nil, fault.Usagef("no player is open with the id %d", q.ID)
	case q.Frame == nil:
		return p, nil
	}
	frame, h := *q.Frame, p.History()
	if frame > h.Len() { // it may have grown
		if err := s.flush(ctx); err != nil {
			return nil, err
		}
		if err := h.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	if frame < 0 || frame > h.Len() {
		return nil, fault.Usagef("%s has the frames 0 to %d, and no frame %d", h.Name(), h.Len(), frame)
	}
	if err := p.Seek(ctx, frame); err != nil {
		return nil, err
	}
	return p, p.requireAsRecorded()
}

func (s *session) seek(ctx context.Context, q *request) (*answer, error) {
	if _, err := s.moved(ctx, q); err != nil {
		return nil, err
	}
	return s.position(q.ID)
}

// A sight says what the parts of the answer to look are.
type sight struct {
	Frame   replay.Frame        `json:"frame"`
	Regions []inspect.RAMRegion `json:"regions"`
	Width   int                 `json:"width"`
	Height  int                 `json:"height"`
}

func (s *session) look(ctx context.Context, q *request) (*answer, error) {
	p, err := s.moved(ctx, q)
	if err != nil {
		return nil, err
	}
	var ram, pixels, state []byte
	seen := sight{Frame: p.Frame()}
	if q.RAM {
		seen.Regions, ram, err = inspect.CopyRAM(p.machine)
	}
	if q.Picture && err == nil {
		var picture *image.RGBA
		picture, err = inspect.Picture(ctx, p.History(), p.machine, p.Frame(), s.opener.Listener)
		if err == nil {
			seen.Width, seen.Height, pixels = picture.Rect.Dx(), picture.Rect.Dy(), packed(picture)
		}
	}
	if q.State && err == nil {
		state, err = p.State(ctx)
	}
	return &answer{seen, [][]byte{ram, pixels, state}}, err
}

// packed returns a copy of a picture's pixels, with nothing between its rows.
func packed(picture *image.RGBA) []byte {
	copied := image.NewRGBA(picture.Rect)
	draw.Draw(copied, picture.Rect, picture, picture.Rect.Min, draw.Src)
	return copied.Pix
}
