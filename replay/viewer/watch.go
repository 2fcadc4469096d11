package viewer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/reel/reel/replay"
)

const (
	lookEvery = 200 * time.Millisecond
	// scanFor bounds one round of reading logs, so that a long one holds up no news.
	scanFor  = 100 * time.Millisecond
	maxMarks = 1 << 14 // on one branch
)

// A treeMessage describes the recording. It is sent at first and on each change.
type treeMessage struct {
	Type     string   `json:"type"`
	Machine  string   `json:"machine"`
	Rate     float64  `json:"rate"`
	Buttons  []string `json:"buttons"`
	NoLog    bool     `json:"no_log"`
	Playable bool     `json:"playable"` // by a person
	Bot      bool     `json:"bot"`
	Branches []lane   `json:"branches"`
}

type lane struct {
	Name   string            `json:"name"`
	Parent string            `json:"parent,omitempty"`
	Fork   replay.Frame      `json:"fork"`
	Frames replay.Frame      `json:"frames"`
	Live   bool              `json:"live,omitempty"`
	Meta   map[string]string `json:"meta,omitempty"`
}

// A marksMessage lists frames of a branch that have decisions, or imported
// states. It replaces those that were sent after the frame After.
type marksMessage struct {
	Type   string         `json:"type"`
	Branch string         `json:"branch"`
	After  replay.Frame   `json:"after"`
	Frames []replay.Frame `json:"frames"`
}

// A scan is how far a branch has been searched for marks.
type scan struct {
	fork, through replay.Frame
	marks         []replay.Frame
	gap           replay.Frame // the least distance between marks
}

// watch tells the page of the recording's branches and marks until ctx ends,
// or returns why the recording cannot be read any more.
func (s *session) watch(ctx context.Context, l replay.Listing) error {
	var told treeMessage
	scans := map[string]*scan{}
	for wait := lookEvery; ; {
		tree := s.treeOf(l)
		if !reflect.DeepEqual(tree, told) {
			told = tree
			s.send(ctx, tree)
		}
		s.scanAll(ctx, l, scans)
		select {
		case <-ctx.Done():
			return nil
		case <-s.changed:
		case <-time.After(wait):
		}
		began := time.Now()
		var err error
		l, err = s.list(ctx, s.recording.Name)
		if err == nil && !sameRecording(l.RecordingInfo, s.recording) {
			err = fmt.Errorf("%s was replaced by another recording of that name", l.Name)
		}
		if err != nil {
			return err
		}
		wait = max(lookEvery, min(10*time.Since(began), 2*time.Second))
	}
}

// list reads a recording's branches.
func (h *Handler) list(ctx context.Context, recording string) (replay.Listing, error) {
	listings, err := h.store.List(ctx, recording)
	if err == nil {
		return listings[0], nil
	}
	if errors.Is(err, replay.ErrNotFound) {
		err = h.missing(ctx, recording)
	}
	return replay.Listing{}, err
}

// missing explains why a recording, or a branch, is not found.
func (h *Handler) missing(ctx context.Context, name string) error {
	evictions, _ := h.store.Evictions(ctx) // they only sharpen the message
	for _, e := range slices.Backward(evictions) {
		if e.Recording == name {
			return fmt.Errorf("%s was evicted at %s to keep the store under its cap; pin a recording to keep it",
				name, e.At.Format(time.DateTime))
		}
	}
	return fmt.Errorf("%s is not in the store: it may have been removed or renamed", name)
}

func (s *session) treeOf(l replay.Listing) treeMessage {
	info, noLog := l.Header.Machine, l.Header.NoLog
	t := treeMessage{
		Type: "tree", Machine: cmp.Or(info.System, info.Name), Rate: info.FrameRate.PerSecond(), NoLog: noLog,
		Buttons: s.buttons().Names(), Playable: !noLog && s.buttons() != 0, Bot: !noLog && s.options.Bot != nil,
	}
	for _, b := range l.Branches {
		t.Branches = append(t.Branches, lane{b.Name.Branch, b.Parent, ownsAfter(b), b.Frames, b.Live, b.Meta})
	}
	return t
}

// ownsAfter returns the last frame that a branch shares with a parent in this store.
func ownsAfter(b replay.BranchInfo) replay.Frame {
	if b.Parent == "" {
		return 0
	}
	return b.ForkFrame
}

func (s *session) scanAll(ctx context.Context, l replay.Listing, scans map[string]*scan) {
	deadline := time.Now().Add(scanFor)
	for _, b := range l.Branches {
		sc, fork := scans[b.Name.Branch], ownsAfter(b)
		after := replay.Frame(-1)
		if sc == nil || sc.fork != fork || sc.through > b.Frames && !b.Live {
			sc = &scan{fork: fork, through: fork, gap: 1}
			scans[b.Name.Branch] = sc
			if l.Header.NoLog {
				sc.through = -1
			}
		} else {
			after = sc.through
		}
		if sc.through >= b.Frames {
			continue
		}
		had, gap := len(sc.marks), sc.gap
		h, err := s.store.History(ctx, b.Name)
		if err == nil {
			err = sc.advance(ctx, h, deadline)
		}
		if err != nil {
			sc.through = b.Frames // a seek there will say what is wrong
		}
		if sc.gap != gap {
			had, after = 0, -1
		}
		if len(sc.marks) > had {
			s.send(ctx, marksMessage{"marks", b.Name.Branch, after, sc.marks[had:]})
		}
		if time.Now().After(deadline) {
			return
		}
	}
}

func (sc *scan) advance(ctx context.Context, h *replay.History, deadline time.Time) error {
	if h.Recording().Header.NoLog {
		for frame, err := range h.Keyframes(ctx, sc.through+1) {
			if err != nil {
				return err
			}
			sc.mark(frame)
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
			sc.mark(l.Frame)
		}
		if l.Frame%1024 == 0 && time.Now().After(deadline) {
			break
		}
	}
	return nil
}

// mark adds a frame. When there are too many, those closest together go.
func (sc *scan) mark(frame replay.Frame) {
	n := len(sc.marks)
	if n == 0 || frame-sc.marks[n-1] >= sc.gap {
		sc.marks = append(sc.marks, frame)
	}
	if len(sc.marks) > maxMarks {
		all := sc.marks
		sc.marks, sc.gap = nil, 2*sc.gap
		for _, frame := range all {
			sc.mark(frame)
		}
	}
}
