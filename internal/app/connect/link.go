package connect

import (
	"errors"
	"fmt"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/programs/protocol"
)

// A driving link carries machine requests to the client, which answers them while it waits for a call.
type driving struct{ session *session }

var errNotWaiting = errors.New("the client's machine cannot be asked while the client is not waiting for a call")

func (l driving) Ask(dst []byte, t protocol.Type, body []byte, limit int) ([]byte, error) {
	s := l.session
	switch {
	case s.ended != nil:
		return dst, s.ended
	case !s.driving:
		return dst, fault.Usage(errNotWaiting)
	}
	s.pace.noteAnswer()
	s.out.send(protocol.AppendMessage(nil, t, body))
	m, err := s.in.next()
	switch {
	case err != nil:
	case m.kind == protocol.Failed:
		return dst, fmt.Errorf("the machine failed: %w", protocol.ParseFailure(m.body))
	case m.kind != protocol.Done:
		err = protocol.Brokenf("it sent a message of type %q in place of an answer", rune(m.kind))
	case len(m.body) > limit:
		err = protocol.Brokenf("it answered with %d bytes where the limit is %d", len(m.body), limit)
	default:
		return append(dst, m.body...), nil
	}
	s.end(err)
	return dst, err
}

func (driving) Close() error { return nil }

// A starting link answers for the machine of a new recording, so that the client need not wait.
// Of its RAM only the layout is recorded.
type starting struct{ state []byte }

func (l starting) Ask(dst []byte, t protocol.Type, _ []byte, limit int) ([]byte, error) {
	switch t {
	case protocol.Snapshot:
		return append(dst, l.state...), nil
	case protocol.ReadRAM:
		return append(dst, make([]byte, limit)...), nil
	}
	return dst, errNotWaiting
}

func (starting) Close() error { return nil }

// newMachine returns the client's machine as a request describes it.
func newMachine(link protocol.Link, d *protocol.Description) (*protocol.Machine, error) {
	if d == nil {
		return nil, fault.Usagef("the call has no machine")
	}
	m, err := protocol.NewMachine(link, *d)
	return m, fault.Usage(err)
}
