package viewer

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

var errReadOnly = errors.New("the viewer is read-only")

// An answerMessage has the result of a request that is one of the asks, or its error.
type answerMessage struct {
	Type   string `json:"type"`
	ID     int64  `json:"id"`
	Result any    `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// An ask is a kind of request that is carried out at once, on the History of the branch that it names.
type ask struct {
	do     func(s *session, ctx context.Context, h *replay.History, r request) (any, error)
	writes bool
}

var asks = map[string]ask{
	"when":    {do: (*session).findMoment},
	"rows":    {do: (*session).readRows},
	"paint":   {do: (*session).editDraft},
	"insert":  {do: (*session).editDraft},
	"delete":  {do: (*session).editDraft},
	"discard": {do: (*session).editDraft},
	"undo":    {do: (*session).editDraft},
	"redo":    {do: (*session).editDraft},
	"mark":    {do: (*session).setMark, writes: true},
	"unmark":  {do: (*session).removeMark, writes: true},
	"rename":  {do: (*session).rename, writes: true},
	"remove":  {do: (*session).remove, writes: true},
	"pin":     {do: (*session).pin, writes: true},
}

func (s *session) answerAsk(ctx context.Context, a ask, r request) {
	if a.writes && s.options.ReadOnly {
		s.reply(ctx, r, nil, errReadOnly)
		return
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	var result any
	h, err := s.history(ctx, r.Branch, r.Identity)
	if err == nil {
		result, err = a.do(s, ctx, h, r)
	}
	s.reply(ctx, r, result, err)
	if a.writes {
		s.lookNow()
	}
}

func (s *session) reply(ctx context.Context, r request, result any, err error) {
	m := answerMessage{Type: "answer", ID: r.ID, Result: result}
	if err != nil {
		m.Result, m.Error = nil, err.Error()
	}
	s.send(ctx, m)
}

// history reads a branch of the session's recording. Given an identity, it refuses any
// other branch that has taken the name, so that nothing is done to one that was not seen.
func (s *session) history(ctx context.Context, branch, identity string) (*replay.History, error) {
	h, err := s.store.History(ctx, replay.Name{Recording: s.recording.Name, Branch: branch})
	if err == nil && (!sameRecording(h.Recording(), s.recording) || identity != "" && identity != h.Identity()) {
		return nil, fmt.Errorf("%s has been replaced by another branch of that name", h.Name())
	}
	return h, err
}

func (s *session) findMoment(_ context.Context, h *replay.History, r request) (any, error) {
	when, err := query.ParseWhen(r.When)
	if err != nil {
		return nil, err
	}
	return when.In(h)
}

func (s *session) setMark(ctx context.Context, h *replay.History, r request) (any, error) {
	return nil, s.store.SetMark(ctx, h.Name(), replay.Mark{Name: r.Name, Frame: r.Frame, Note: r.Note})
}

func (s *session) removeMark(ctx context.Context, h *replay.History, r request) (any, error) {
	return nil, s.store.RemoveMark(ctx, h.Name(), r.Name)
}

func (s *session) rename(ctx context.Context, h *replay.History, r request) (any, error) {
	from := h.Name()
	to := replay.Name{Recording: from.Recording, Branch: r.Name}
	if r.Whole {
		from, to = replay.Name{Recording: from.Recording}, replay.Name{Recording: r.Name}
	} else if r.Name == "" {
		return nil, errors.New("the branch's new name is empty")
	}
	return nil, s.store.Move(ctx, from, to)
}

func (s *session) remove(ctx context.Context, h *replay.History, r request) (any, error) {
	name := h.Name()
	if r.Whole {
		name.Branch = ""
	}
	return nil, s.store.Remove(ctx, name)
}

func (s *session) pin(ctx context.Context, h *replay.History, r request) (any, error) {
	return nil, s.store.Pin(ctx, h.Name().Recording, r.Pinned)
}
