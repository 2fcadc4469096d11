package viewer

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
)

const (
	maxRows   = 4096 // that one request reads or paints
	maxUndos  = 1000
	maxDrafts = 64 // in one tab, each of another branch
)

// A draftSteps is what a tab has done to the inputs of one branch. Undo and redo move along the steps.
type draftSteps struct {
	steps []replay.EditDraft
	at    int
}

// A draftState answers each change to a draft.
type draftState struct {
	Edited bool         `json:"edited"`
	Fork   replay.Frame `json:"fork"`
	Frames replay.Frame `json:"frames"`
	Undo   bool         `json:"undo"`
	Redo   bool         `json:"redo"`
}

// A row is an entry as the roll shows it.
type row struct {
	held
	Edited bool `json:"edited,omitempty"`
	Writes bool `json:"writes,omitempty"`
}

// editablePads returns how many pads the roll offers.
func editablePads(h replay.Header) int {
	if h.NoLog || !takesPads(h.Machine) {
		return 0
	}
	return min(max(h.Machine.Players, 1), pad.Players)
}

// draftOf returns the tab's draft of the branch with an identity, which may have no edits.
func (s *session) draftOf(identity string) replay.EditDraft {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d, ok := s.drafts[identity]; ok {
		return d.steps[d.at]
	}
	return replay.EditDraft{}
}

func (s *session) readRows(ctx context.Context, h *replay.History, r request) (any, error) {
	draft, rows := s.draftOf(h.Identity()), []row{}
	for frame := r.First; frame <= min(r.Last, draft.Len(h)) && len(rows) < maxRows; frame++ {
		e, edited, err := draft.Entry(ctx, h, frame)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{heldOf(e.Input, s.recording.Header.Machine), edited, len(e.Writes) > 0})
	}
	return rows, nil
}

// editDraft takes a step, or goes back or on by one. Discarding is a step too, so it can be undone.
func (s *session) editDraft(ctx context.Context, h *replay.History, r request) (any, error) {
	s.mu.Lock()
	d, known := s.drafts[h.Identity()]
	drafts, keeping := len(s.drafts), s.job != nil && s.job.kind == jobKeep
	s.mu.Unlock()
	switch {
	case keeping:
		return nil, errors.New("a draft is being kept; wait for that, or stop it")
	case !known && drafts >= maxDrafts:
		return nil, fmt.Errorf("this tab has reached the limit of %d edited branches", maxDrafts)
	case !known:
		d.steps = []replay.EditDraft{{}}
	}
	switch r.Type {
	case "undo":
		d.at = max(d.at-1, 0)
	case "redo":
		d.at = min(d.at+1, len(d.steps)-1)
	default:
		next, err := s.applyEdit(ctx, h, d.steps[d.at], r)
		if err != nil {
			return nil, err
		}
		if !r.Joins || d.at == 0 {
			d.at++
		}
		d.steps = append(d.steps[:d.at], next)
		if d.at > maxUndos {
			d.steps, d.at = d.steps[1:], d.at-1
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drafts[h.Identity()] = d
	now := d.steps[d.at]
	return draftState{now.Edited(), now.Fork(h), now.Len(h), d.at > 0, d.at < len(d.steps)-1}, nil
}

func (s *session) applyEdit(ctx context.Context, h *replay.History, draft replay.EditDraft, r request) (replay.EditDraft, error) {
	if editablePads(s.recording.Header) == 0 {
		return draft, errors.New("this recording has no pad's inputs to edit")
	}
	switch r.Type {
	case "insert":
		return draft.With(ctx, h, replay.InsertEntries(r.First, r.Last-r.First+1, nil))
	case "delete":
		return draft.With(ctx, h, replay.DeleteEntries(r.First, r.Last))
	case "paint":
		edits, err := s.paint(ctx, h, draft, r)
		if err != nil {
			return draft, err
		}
		return draft.With(ctx, h, edits...)
	}
	return replay.EditDraft{}, nil
}

// paint returns the edits that hold or let go of one button in some entries, and leave all else as it is.
func (s *session) paint(ctx context.Context, h *replay.History, draft replay.EditDraft, r request) (edits []replay.Edit, _ error) {
	button, err := pad.Named(r.Button)
	switch {
	case err != nil:
		return nil, err
	case button&s.buttons() == 0 || r.Player < 0 || r.Player >= editablePads(s.recording.Header):
		return nil, fmt.Errorf("the machine has no button %q on pad %d", r.Button, r.Player+1)
	case r.First < 1 || r.Last < r.First || r.Last-r.First >= maxRows:
		return nil, fmt.Errorf("cannot paint entries %d to %d: one stroke takes 1 to %d, from entry 1 on", r.First, r.Last, maxRows)
	}
	for frame := r.First; frame <= r.Last; frame++ {
		e, _, err := draft.Entry(ctx, h, frame)
		if err != nil {
			return nil, err
		}
		in, err := pad.Decode(e.Input)
		if err != nil {
			return nil, fmt.Errorf("entry %d cannot be painted: %w", frame, err)
		}
		if (in.Pads[r.Player]&button != 0) != r.Held {
			in.Pads[r.Player] ^= button
			edits = append(edits, replay.SetInput(frame, frame, in.Append(nil)))
		}
	}
	return edits, nil
}

// keep records the tab's draft of a branch as a new fork, and then forgets it.
func (j *job) keep(ctx context.Context, r request) error {
	h, err := j.history(ctx, r.Branch, r.Identity)
	if err != nil {
		return err
	}
	draft := j.draftOf(h.Identity())
	if !draft.Edited() {
		return fmt.Errorf("there are no edits of %s to keep", h.Name())
	}
	plan, err := draft.Plan(h)
	if err != nil {
		return err
	}
	m, err := j.machines.open(ctx, j.recording)
	if err != nil {
		return err
	}
	defer j.machines.close(m)
	name, err := plan.Record(ctx, m, replay.EditOptions{Branch: r.Name, Progress: j.progress})
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.drafts, h.Identity())
	j.status.Branch, j.status.Frame, j.status.Note = name.Branch, plan.Len(), "the draft is kept as "+name.Branch
	return nil
}
