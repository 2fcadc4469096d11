package viewer

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/reel/reel/replay"
)

const (
	lookEvery = 200 * time.Millisecond
	// scanFor bounds one round of reading logs, so that a long one holds up no news.
	scanFor  = 100 * time.Millisecond
	maxTicks = 1 << 14 // on one branch
)

// A ticksMessage lists a branch's ticks: the frames that have decisions, or imported states.
// It replaces those that were sent after the frame After. The protocol calls them marks,
// though they are not the named ones of a [detailsMessage].
type ticksMessage struct {
	Type   string         `json:"type"`
	Branch string         `json:"branch"`
	After  replay.Frame   `json:"after"`
	Frames []replay.Frame `json:"frames"`
}

// A scan is how far a branch has been searched for ticks, of the frames after from.
type scan struct {
	identity      string
	from, through replay.Frame
	ticks         []replay.Frame
	gap           replay.Frame // the least distance between ticks
}

// watch tells the page of the branches in its view, and of their ticks, until ctx ends,
// or returns why the recording cannot be read any more.
func (s *session) watch(ctx context.Context, v *view, l *replay.Listing) error {
	var told treeMessage
	var details detailsMessage
	var seen sight
	var viewed *view
	scans := map[string]*scan{}
	for listing := time.Duration(0); ; {
		began := time.Now()
		if v != viewed || l != seen.listing {
			viewed, seen = v, v.of(l)
		}
		if tree := s.treeOf(seen); !reflect.DeepEqual(tree, told) {
			told = tree
			s.send(ctx, tree)
		}
		details = s.tellDetails(ctx, seen.open, details)
		wait := max(lookEvery, min(10*(listing+time.Since(began)), 2*time.Second)) // a large tree is looked at less often
		s.scanAll(ctx, seen, scans)
		select {
		case <-ctx.Done():
			return nil
		case <-s.changed:
		case <-time.After(wait):
		}
		began, v = time.Now(), s.view.Load() // first, so that no view is answered with an older listing
		var err error
		l, err = s.list(ctx)
		if err == nil && !sameRecording(l.RecordingInfo, s.recording) {
			err = fmt.Errorf("%s was replaced by another recording of that name", l.Name)
		}
		if err != nil {
			return err
		}
		listing = time.Since(began)
	}
}

func (s *session) scanAll(ctx context.Context, seen sight, scans map[string]*scan) {
	deadline := time.Now().Add(scanFor)
	shown := map[string]bool{}
	for _, b := range seen.branches {
		shown[b.Name.Branch] = true
	}
	maps.DeleteFunc(scans, func(name string, _ *scan) bool { return !shown[name] }) // as the page does
	for i, b := range seen.branches {
		from := ownsAfter(b)
		if s.recording.Header.NoLog {
			from = -1
		} else if i < seen.kept && !shown[b.Parent] {
			from = 0 // it stands for the ancestors that are out of view
		}
		sc := scans[b.Name.Branch]
		if sc == nil || sc.identity != b.Identity || sc.from != from || sc.through > b.Frames && !b.Live {
			if sc != nil && len(sc.ticks) > 0 {
				s.send(ctx, ticksMessage{"marks", b.Name.Branch, -1, []replay.Frame{}})
			}
			sc = &scan{identity: b.Identity, from: from, through: from, gap: 1}
			scans[b.Name.Branch] = sc
		}
		if sc.through < b.Frames && time.Now().Before(deadline) {
			s.scanOn(ctx, b, sc, deadline)
		}
	}
}

func (s *session) scanOn(ctx context.Context, b *replay.BranchInfo, sc *scan, deadline time.Time) {
	had, gap, after := len(sc.ticks), sc.gap, sc.through
	h, err := s.history(ctx, b.Name.Branch, b.Identity)
	if err == nil {
		err = sc.advance(ctx, h, deadline)
	}
	if err != nil {
		sc.through = b.Frames // a seek there will say what is wrong
	}
	if sc.gap != gap || had == 0 {
		had, after = 0, -1
	}
	if len(sc.ticks) > had {
		s.send(ctx, ticksMessage{"marks", b.Name.Branch, after, sc.ticks[had:]})
	}
}

func (sc *scan) advance(ctx context.Context, h *replay.History, deadline time.Time) error {
	if h.Recording().Header.NoLog {
		for frame, err := range h.Keyframes(ctx, sc.through+1) {
			if err != nil {
				return err
			}
			sc.addTick(frame)
		}
		sc.through = h.Len()
		return nil
	}
	for l, err := range h.Entries(ctx, sc.through+1) {
		if err != nil {
			return err
		}
		sc.through = l.Frame
		if len(l.Decisions) > 0 {
			sc.addTick(l.Frame)
		}
		if l.Frame%1024 == 0 && time.Now().After(deadline) {
			break
		}
	}
	return nil
}

// addTick adds a frame. When there are too many, those closest together go.
func (sc *scan) addTick(frame replay.Frame) {
	n := len(sc.ticks)
	if n == 0 || frame-sc.ticks[n-1] >= sc.gap {
		sc.ticks = append(sc.ticks, frame)
	}
	if len(sc.ticks) > maxTicks {
		all := sc.ticks
		sc.ticks, sc.gap = nil, 2*sc.gap
		for _, frame := range all {
			sc.addTick(frame)
		}
	}
}
