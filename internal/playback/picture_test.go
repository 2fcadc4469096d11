package playback_test

import (
	"errors"
	"image"
	"testing"

	"github.com/reel/reel/internal/playback"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A lamp shows how often it has stepped. As with most emulators, its picture is
// black after a restore, and is always drawn in the same buffer.
type lamp struct {
	steps   byte
	picture *image.RGBA
	jammed  error
}

func newLamp() *lamp { return &lamp{picture: image.NewRGBA(image.Rect(0, 0, 1, 1))} }

func (l *lamp) Picture() *image.RGBA                { return l.picture }
func (l *lamp) Snapshot(dst []byte) ([]byte, error) { return append(dst, l.steps), nil }

func (l *lamp) Step([]byte) error {
	l.steps++
	l.picture.Pix[0] = l.steps
	return l.jammed
}

func (l *lamp) Restore(state []byte) error {
	l.steps, l.picture.Pix[0] = state[0], 0
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyABlackImportedStateBorrowsTheNextPicture(t *testing.T) {
	ctx := t.Context()
	s, err := replay.Open(ctx, objects.Dir(t.TempDir()), replay.Options{Create: true})
	check(t, err)
	defer s.Close()
	r, err := s.Create(ctx, "logged", &lamp{steps: 7, picture: newLamp().picture}, replay.RecordOptions{})
	check(t, err)
	check(t, r.Close(ctx))
	check(t, s.Import(ctx, replay.States{
		Recording: "imported", Frames: []replay.Frame{0},
		Load: func(dst []byte, _ int) ([]byte, error) { return append(dst, 7), nil },
	}))
	for _, c := range []struct {
		name, recording string
		shown, want     byte
		jammed          error
		standIn         bool
	}{
		{name: "black and imported", recording: "imported", want: 8, standIn: true},
		{name: "lit and imported", recording: "imported", shown: 3, want: 3},
		{name: "black with a log", recording: "logged"},
		{name: "unable to step", recording: "imported", jammed: errors.New("jammed")},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newLamp()
			p, err := s.Play(ctx, replay.Name{Recording: c.recording}, m, replay.PlayOptions{})
			check(t, err)
			m.picture.Pix[0], m.jammed = c.shown, c.jammed
			picture, standIn, err := playback.Picture(ctx, p.History(), m, 0)
			if picture.Pix[0] != c.want || standIn != c.standIn || !errors.Is(err, c.jammed) {
				t.Errorf("got picture %d, stand-in %v and error %v", picture.Pix[0], standIn, err)
			}
			if m.steps != 7 {
				t.Errorf("the machine is left at step %d, and not at its state", m.steps)
			}
		})
	}
}
