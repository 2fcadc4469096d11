package connect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"regexp"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/machines"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/internal/programs/protocol"
	"github.com/reel/reel/replay"
)

// A request has the keys of all calls.
type request struct {
	Call    string                `json:"call"`
	ID      uint32                `json:"id"`
	Name    string                `json:"name"`
	Spec    string                `json:"spec"`
	Machine *protocol.Description `json:"machine"`

	KeyframeEvery replay.Frame      `json:"keyframe_every"`
	Meta          map[string]string `json:"meta"`
	Naming        string            `json:"naming"`
	Batch         bool              `json:"batch"`
	Flight        bool              `json:"flight"`
	InPlace       bool              `json:"in_place"`

	Note    string  `json:"note"`
	Path    string  `json:"path"`
	Seconds float64 `json:"seconds"`
	OnCrash bool    `json:"on_crash"`

	ROM         string            `json:"rom"`
	Core        string            `json:"core"`
	CoreOptions map[string]string `json:"core_options"`
	Frame       *replay.Frame     `json:"frame"`
	RAM         bool              `json:"ram"`
	Picture     bool              `json:"picture"`
	State       bool              `json:"state"`

	From     replay.Frame  `json:"from"`
	To       *replay.Frame `json:"to"`
	Values   []string      `json:"values"`
	Describe bool          `json:"describe"`

	Args []string `json:"args"`
	Dir  string   `json:"dir"`

	parts     [][]byte // after the JSON
	malformed error    // why the JSON could not be read
}

// An answer is the JSON of a call's result, and any further parts.
type answer struct {
	value any
	parts [][]byte
}

// A position says where a recorder or a player is.
type position struct {
	Recording string       `json:"recording"`
	Branch    string       `json:"branch"`
	Frame     replay.Frame `json:"frame"`
	Frames    replay.Frame `json:"frames"`
}

// call does what a C or a T asks. Its error is a reason to end the connection.
func (s *session) call(ctx context.Context, m message) error {
	told := m.kind == protocol.Tell
	if m.request.Call == "bye" {
		return errBye
	}
	if !told {
		ctx = m.ctx
	}
	s.driving = !told
	a, err := s.do(ctx, m.request)
	s.driving = false
	switch {
	case !told:
		s.pace.noteAnswer()
		s.answer(a, err)
	case err != nil:
		s.out.trouble(m.request.ID, s.failure(err))
	}
	return nil
}

func (s *session) do(ctx context.Context, q *request) (*answer, error) {
	if q.malformed != nil {
		return nil, fault.Usagef("the call is not the JSON that it should be: %w", q.malformed)
	}
	switch q.Call {
	case "record":
		return s.startRecorder(ctx, q, s.create)
	case "fork":
		return s.startRecorder(ctx, q, s.fork)
	case "resume":
		return s.startRecorder(ctx, q, s.resume)
	case "position":
		return s.position(q.ID)
	case "meta":
		return nil, s.setMeta(q)
	case "mark":
		return nil, s.mark(ctx, q)
	case "report":
		return nil, s.report(ctx, q)
	case "play":
		return s.play(ctx, q)
	case "seek":
		return s.seek(ctx, q)
	case "look":
		return s.look(ctx, q)
	case "read":
		return s.read(ctx, q)
	case "compare":
		return compare(q)
	case "command":
		return s.command(ctx, q)
	case "close":
		return nil, s.close(ctx, q.ID)
	case "flush":
		return nil, s.flush(ctx)
	}
	return nil, fault.Usagef("there is no call %q; a newer replay-probe may have it", q.Call)
}

func (s *session) answer(a *answer, err error) {
	if a == nil {
		a = &answer{value: struct{}{}}
	}
	var text []byte
	if err == nil {
		text, err = json.Marshal(a.value)
	}
	if err != nil {
		s.out.fail(s.failure(err))
		return
	}
	s.out.send(protocol.AppendParts(nil, protocol.Done, append([][]byte{text}, a.parts...)...))
}

// codes are those of the errors that have one of their own, beyond the exit codes.
var codes = []struct {
	err  error
	code protocol.Code
}{
	{context.Canceled, protocol.CodeCancelled}, {replay.ErrNotFound, protocol.CodeNotFound}, {replay.ErrNoStore, protocol.CodeNotFound},
	{replay.ErrExists, protocol.CodeExists}, {replay.ErrBusy, protocol.CodeBusy},
	{replay.ErrWrongMachine, protocol.CodeWrongMachine}, {replay.ErrDiskFull, protocol.CodeDiskFull},
}

// failure words an error for the client.
func (s *session) failure(err error) *protocol.Failure {
	err = fault.InStore(s.options.Store, err)
	f := &protocol.Failure{Code: protocol.Code(fault.ExitCode(err)), Message: err.Error() + fault.Advice(err)}
	for _, c := range codes {
		if f.Code == protocol.CodeFailed && errors.Is(err, c.err) {
			f.Code = c.code
		}
	}
	return f
}

func (s *session) requireFreeID(id uint32) error {
	if id == 0 || s.recorders[id] != nil || s.players[id] != nil {
		return fault.Usagef("the id %d is 0 or in use", id)
	}
	return nil
}

func (s *session) position(id uint32) (*answer, error) {
	if p := s.players[id]; p != nil {
		name := p.History().Name()
		return &answer{value: position{name.Recording, name.Branch, p.Frame(), p.Len()}}, nil
	}
	if last, ok := s.closed.Peek(id); ok && s.recorders[id] == nil {
		return &answer{value: last}, nil
	}
	r, err := s.recorder(id)
	if err != nil {
		return nil, err
	}
	return &answer{value: r.position()}, nil
}

// close ends a recorder or a player.
func (s *session) close(ctx context.Context, id uint32) error {
	r, p := s.recorders[id], s.players[id]
	delete(s.recorders, id)
	delete(s.players, id)
	switch {
	case r != nil && r.err != nil:
		return r.err
	case r != nil:
		s.closed.Add(id, r.position())
		s.unflushed = true // in a batch it is live until the next commit
		return r.Close(ctx)
	case p != nil:
		machines.Close(p.machine)
		return nil
	}
	return fault.Usagef("nothing is open with the id %d", id)
}

func (s *session) command(ctx context.Context, q *request) (*answer, error) {
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	if err := os.Chdir(cmp.Or(q.Dir, ".")); err != nil {
		return nil, err
	}
	output, err := s.options.Command(ctx, q.Args, s.out.warn)
	return &answer{struct{}{}, [][]byte{output}}, err
}

// atFrame matches a SPEC whose meaning does not depend on how long its branch is.
var atFrame = regexp.MustCompile(`@\d+$`)

// find looks a SPEC up. It flushes only if the SPEC may be about frames that readers cannot see yet.
func (s *session) find(ctx context.Context, text string) (spec.Moment, error) {
	if s.unflushed && atFrame.MatchString(text) {
		at, err := spec.Find(ctx, s.store, text)
		if err == nil {
			return at, nil
		}
	}
	if err := s.flush(ctx); err != nil {
		return spec.Moment{}, err
	}
	return spec.Find(ctx, s.store, text)
}
