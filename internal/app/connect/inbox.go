package connect

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/reel/reel/internal/programs/protocol"
)

const (
	// A client that is this many bytes ahead waits for the session.
	backlog = 256 << 10
	// A flight recorder's client never waits. Its states are dropped while flightBacklog
	// bytes wait, and it is cut off when its inputs have doubled that.
	flightBacklog = 256 << 20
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
			m, err = readMessage(r)
			if err == nil {
				err = in.add(m)
			}
		}
		in.end(err)
	}()
	return in
}

func readMessage(r *protocol.Reader) (m message, err error) {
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
	m.body, err = r.Body(nil, size, limit)
	if err != nil || m.kind != protocol.Call && m.kind != protocol.Tell {
		return m, err
	}
	parts, err := protocol.ParseParts(m.body)
	if err != nil {
		return m, err
	}
	m.request = &request{parts: parts[1:]}
	m.request.malformed = json.Unmarshal(parts[0], m.request)
	return m, nil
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
	in.changed.Broadcast()
	if !in.flight && in.bytes > backlog {
		for in.bytes > backlog/2 && in.ended == nil {
			in.changed.Wait()
		}
	}
	return nil
}

// end says why no more messages come. Nobody waits for the answer to a call any more.
func (in *inbox) end(reason error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ended == nil {
		in.ended = reason
	}
	in.cancelCall()
	in.changed.Broadcast()
}

func (in *inbox) close() { in.end(io.EOF) }

// next waits for a message. After the last it returns the reason for the end.
func (in *inbox) next() (message, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.queue) == 0 {
		if in.ended != nil {
			return message{}, in.ended
		}
		in.changed.Wait()
	}
	m := in.queue[0]
	in.queue[0] = message{}
	in.queue = in.queue[1:]
	in.bytes -= len(m.body) + messageOverhead
	if in.bytes <= backlog/2 {
		in.changed.Broadcast()
	}
	return m, nil
}
