package journal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/reel/reel/internal/storage/framing"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

// A Loss is what a branch's journals were given and cannot give back. If a writer
// made 2,358 frames durable and the record after frame 100 is damaged, the branch
// ends at 100 and the loss is From 101 To 2,358.
type Loss[F ~int64] struct {
	// Segments are those that are damaged, that a gap cuts off from the branch, or
	// that stop short at such a gap.
	Segments []*Segment[F]
	// To is less than From if the branch has all of the frames anyway.
	From, To F
	// AtLeast says that damage hides how far past To the frames went.
	AtLeast bool
}

// LossAfter returns what is lost of segments whose branch gets as far as end, or nil.
func LossAfter[F ~int64](segments []*Segment[F], end F) *Loss[F] {
	l := &Loss[F]{From: end + 1, To: end}
	for i, g := range segments {
		beforeGap := i+1 < len(segments) && segments[i+1].base > end
		if g.Damage == nil && g.End() <= end && !beforeGap {
			l.AtLeast = false // a journal starts where the one before it ended
			continue
		}
		l.Segments = append(l.Segments, g)
		l.To, l.AtLeast = max(l.To, g.End(), g.written), g.uncounted
	}
	if l.Segments == nil {
		return nil
	}
	if l.AtLeast {
		l.To = max(l.To, l.From)
	}
	return l
}

// Cost says which frames are lost, such as "frames 101 to 2358".
func (l *Loss[F]) Cost() string {
	cost := fmt.Sprintf("frames %d to %d", l.From, l.To)
	switch {
	case l.To < l.From:
		return "no frame"
	case l.To == l.From:
		cost = fmt.Sprintf("frame %d", l.From)
	}
	if l.AtLeast {
		return "at least " + cost
	}
	return cost
}

// Cause says what the first fault is. It wraps pack.ErrCorrupt.
func (l *Loss[F]) Cause() error {
	for _, g := range l.Segments {
		if g.base >= l.From {
			return fmt.Errorf("%w: %s follows frame %d, which the branch did not reach", pack.ErrCorrupt, g.File, g.base)
		}
		if g.Damage != nil {
			return g.Damage
		}
	}
	return fmt.Errorf("%w: %s stops short", pack.ErrCorrupt, l.Segments[0].File)
}

// countWritten reads on past the damage in the segment's file, to learn how far
// its frames went.
func (g *Segment[F]) countWritten(file []byte) {
	g.written, g.uncounted = g.base, false
	for _, record := range framing.Salvage(file) {
		_, err := wire.ReadFields(record, func(tag wire.Tag, r *wire.Reader) bool {
			switch tag {
			case FieldEntry:
				g.written++
			case fieldReached:
				frame := r.Int(schema.LastFrame)
				if r.Err() == nil {
					g.written, g.uncounted = F(frame), false
				}
			}
			r.Rest()
			return true
		})
		g.uncounted = g.uncounted || record == nil || err != nil
	}
}

// HoldsFrames reports whether anything may be lost with the segment's file.
func (g *Segment[F]) HoldsFrames() bool { return len(g.rows) > 0 || g.Damage != nil }

// A journal that is part of a Loss is set aside by renaming it, so that nothing
// takes it for a part of its branch any more. The name gains the frame at which
// the branch ended then: "ID-BASE-SERIAL.log" becomes "ID-BASE-SERIAL.END.damaged".
const (
	activeSuffix = ".log"
	asideSuffix  = ".damaged"
)

// AsideName returns the name under which the segment's file is set aside, if its
// branch ends at end.
func (g *Segment[F]) AsideName(end F) string {
	return fmt.Sprintf("%s.%016x%s", strings.TrimSuffix(g.File, activeSuffix), int64(end), asideSuffix)
}

// AsideOf returns the unread segment of a journal that was set aside, or nil for
// any other file.
func AsideOf[F ~int64](file string) *Segment[F] {
	rest, isAside := strings.CutSuffix(file, asideSuffix)
	stem, endText, _ := strings.Cut(rest, ".")
	end, err := strconv.ParseInt(endText, 16, 64)
	g := SegmentOf[F](stem + activeSuffix)
	if !isAside || err != nil || end < 0 || end > schema.LastFrame || g == nil {
		return nil
	}
	g.File, g.branchEnd = file, F(end)
	return g
}

// LossesAside returns the losses of one branch's segments that were set aside:
// one for each time that this happened.
func LossesAside[F ~int64](segments []*Segment[F]) (losses []*Loss[F]) {
	byEnd := map[F][]*Segment[F]{}
	var ends []F
	for _, g := range segments {
		if byEnd[g.branchEnd] == nil {
			ends = append(ends, g.branchEnd)
		}
		byEnd[g.branchEnd] = append(byEnd[g.branchEnd], g)
	}
	for _, end := range ends {
		// Further damage can leave a file that looks like a sound and short one.
		unknown := &Loss[F]{Segments: byEnd[end], From: end + 1, To: end + 1, AtLeast: true}
		losses = append(losses, cmp.Or(LossAfter(byEnd[end], end), unknown))
	}
	return losses
}
