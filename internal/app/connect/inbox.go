package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/reel/reel/internal/programs/protocol"
)

const (
	// A client that is this many bytes ahead waits for the session.
	backlog = 256 << 10
	// A flight recorder's client never waits. Its states are dropped while flightBacklog
	// bytes wait, and it is cut off when its inputs have doubled that.
	flightBacklog = 256 << 20
	// A flight recorder's frames wait this long for the session, unless there are many. Waking it
	// and the journal for each one would take time from the game.
	flightDelay = 50 * time.Millisecond
	// messageOverhead is about the memory of a message, beside its body.
	messageOverhead = 128
)

// A message is one that the client has sent.
type message struct {
	kind protocol.Type
	body []byte
	// A call has a request, and one that is answered also a context, which ends if the client goes.
	request *request
	ctx     context.Context
}

// An inbox holds the messages that the session has yet to deal with.
type inbox struct {
	mu      sync.Mutex
	changed sync.Cond
	queue   []message
	bytes   int
	largest int // of all the bodies so far
	flight  bool
	ended   error // why nothing follows the queue
	// lent is the body of a large frame that the session is dealing with. It is then spare, for the
	// next one: the client may be waiting while that is read, and fresh memory is slow to fill.
	lent, spare []byte
	// cancelCall ends the context of the last call.
	cancelCall context.CancelFunc
}

// newInbox starts to read a client's messages, until the context ends.
func newInbox(ctx context.Context, from io.Reader) *inbox {
	in := &inbox{cancelCall: func() {}}
	in.changed.L = &in.mu
	stop := context.AfterFunc(ctx, func() { in.end(ctx.Err()) })
	go func() {
		defer stop()
		r := protocol.NewReader(from)
		err := r.Greeting()
		for err == nil {
			var m message
			m, err = in.read(r)
			if err == nil {
				err = in.add(m)
			}
		}
		in.end(err)
	}()
	return in
}

func (in *inbox) read(r *protocol.Reader) (m message, err error) {
	var size int64
	m.kind, size, err = r.Header()
	if err != nil {
		return m, err
	}
	limit := protocol.MaxBody
	switch m.kind {
	case protocol.Frame, protocol.Call, protocol.Tell, protocol.Done, protocol.Failed:
	case protocol.Input:
		limit = 4 + protocol.MaxInput
	default:
		return m, protocol.Brokenf("it sent a message of the unknown type %q", rune(m.kind))
	}
	if m.kind == protocol.Frame && size > backlog {
		m.body = in.takeSpare()
	}
	m.body, err = r.Body(m.body, size, limit)
	if err != nil || m.kind != protocol.Call && m.kind != protocol.Tell {
		return m, err
	}
	parts, err := protocol.ParseParts(m.body)
	if err != nil {
		return m, err
	}
	m.request = &request{parts: parts[1:]}
	m.request.malformed = json.Unmarshal(parts[0], m.request)
	if !utf8.Valid(parts[0]) { // or a name or a path would silently become another
		m.request.malformed = errors.New("its text is not UTF-8")
	}
	return m, nil
}

func (in *inbox) takeSpare() []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	spare := in.spare[:0]
	in.spare = nil
	return spare
}

// add queues a message, and returns once there is room for the next.
func (in *inbox) add(m message) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.flight = in.flight || m.request != nil && m.request.Flight
	switch {
	case in.ended != nil:
		return in.ended
	case m.kind == protocol.Call:
		m.ctx, in.cancelCall = context.WithCancel(context.Background())
	case in.flight && in.bytes > 2*flightBacklog+in.largest:
		return fmt.Errorf("the disk has fallen %d MiB behind", in.bytes>>20)
	case in.flight && in.bytes > flightBacklog && m.kind == protocol.Frame:
		m.body = protocol.WithoutState(m.body)
	}
	if m.kind == protocol.Input || m.kind == protocol.Frame || m.kind == protocol.Tell {
		in.cancelCall = func() {} // the client has gone on without the answer, and relies on the call
	}
	in.queue = append(in.queue, m)
	in.bytes += len(m.body) + messageOverhead
	in.largest = max(in.largest, len(m.body))
	switch {
	case !in.flight || m.kind == protocol.Call || in.bytes > backlog:
		in.changed.Broadcast()
	case len(in.queue) == 1:
		time.AfterFunc(flightDelay, in.changed.Broadcast)
	}
	if !in.flight && in.bytes > backlog {
		for in.bytes > backlog/2 && in.ended == nil {
			in.changed.Wait()
		}
	}
	return nil
}

// end says why no more messages come, and cancels the last call, since nobody waits for its answer.
// A flight recorder's client has never waited, and its last call may be for a report.
func (in *inbox) end(reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ended == nil {
		in.ended = reason
	}
	if !in.flight {
		in.cancelCall()
	}
	in.changed.Broadcast()
}

func (in *inbox) close() { in.end(io.EOF) }

// next waits for a message. The body of a frame lasts until the next call. After the last it returns the reason for the end.
func (in *inbox) next() (message, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.lent != nil {
		in.lent, in.spare = nil, in.lent
	}
	for len(in.queue) == 0 {
		if in.ended != nil {
			return message{}, in.ended
		}
		in.changed.Wait()
	}
	m := in.queue[0]
	in.queue[0] = message{}
	in.queue = in.queue[1:]
	if m.kind == protocol.Frame && len(m.body) > backlog {
		in.lent = m.body
	}
	in.bytes -= len(m.body) + messageOverhead
	if in.bytes <= backlog/2 {
		in.changed.Broadcast()
	}
	return m, nil
}
