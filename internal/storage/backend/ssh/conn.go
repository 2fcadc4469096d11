package ssh

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
)

// A conn is the client's end of a link: it matches replies to requests.
type conn struct {
	*link
	host  string
	slots chan struct{}
	wrote atomic.Bool

	closed chan struct{}
	why    error // set before closed is

	mu     sync.Mutex
	lastID uint32
	calls  map[uint32]*call
}

type call struct {
	most  int64 // the largest body that the reply may have
	sink  io.Writer
	reply *arrival
	done  chan struct{}
}

// connect waits for the far side's greeting. When the link ends, shut closes
// what is under it and explains the cause.
func connect(ctx context.Context, l *link, host string, shut func(cause error, greeted bool) error) (*conn, error) {
	c := &conn{link: l, host: host, slots: make(chan struct{}, maxRequests), closed: make(chan struct{}), calls: map[uint32]*call{}}
	greeted := make(chan struct{})
	go func() {
		_, err := l.greet()
		if err == nil {
			close(greeted)
			err = l.receive(c.handle)
		}
		l.fail(err)
	}()
	select {
	case <-greeted:
		context.AfterFunc(l.ctx, func() {
			c.why = shut(l.err(), true)
			close(c.closed)
		})
		return c, nil
	case <-ctx.Done():
		l.fail(ctx.Err())
	case <-l.ctx.Done():
	}
	return nil, shut(l.err(), false)
}

// hangUp ends the connection, unless it has ended, and says why it did.
func (c *conn) hangUp(cause error) error {
	c.fail(cause)
	<-c.closed
	return c.why
}

func (c *conn) handle(f frame) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[f.id]
	switch {
	case call == nil || f.kind == cancelFrame || f.kind == headFrame && call.reply != nil:
		err = violation("it answered request %d, which awaits no answer", f.id)
	case f.kind == headFrame:
		call.reply, err = parseHead(f.payload, func(code) int64 { return call.most })
		if err == nil && call.sink != nil {
			call.reply.sink, call.reply.body = call.sink, nil
		}
	default:
		err = call.reply.add(f.payload)
	}
	if err == nil && call.reply.missing == 0 {
		c.forget(f.id)
		close(call.done)
	}
	return err
}

// forget needs c.mu held.
func (c *conn) forget(id uint32) {
	if c.calls[id] != nil {
		delete(c.calls, id)
		<-c.slots
	}
}

// ask sends a request and returns the reply, whose body has at most most bytes.
func (c *conn) ask(ctx context.Context, q message, most int64) (message, error) {
	m, _, err := c.askWithID(ctx, q, most)
	return m, err
}

func (c *conn) askWithID(ctx context.Context, q message, most int64) (message, uint32, error) {
	if ctx.Err() != nil || c.ctx.Err() != nil {
		return message{}, 0, c.interrupted(ctx)
	}
	if q.code.writes() {
		// A write would bring the store to a format that the far side could no longer open.
		if c.theirEdition < 1 {
			return message{}, 0, fmt.Errorf("%s: the replay-probe there is too old for the store format that this one writes: upgrade it on %[1]s; until then it can only be pulled from", c.host)
		}
		c.wrote.Store(true)
	}
	select {
	case c.slots <- struct{}{}:
	case <-ctx.Done():
		return message{}, 0, ctx.Err()
	case <-c.ctx.Done():
		return message{}, 0, c.interrupted(ctx)
	}
	pending := &call{most: most, sink: q.replyTo, done: make(chan struct{})}
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.calls[id] = pending
	c.mu.Unlock()

	if c.sendFrame(ctx, frame{headFrame, id, q.head()}) != nil {
		c.mu.Lock()
		c.forget(id)
		c.mu.Unlock()
		return message{}, 0, c.interrupted(ctx)
	}
	if c.sendBody(ctx, id, q.body) == nil {
		select {
		case <-pending.done:
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
	}
	select {
	case <-pending.done:
		return pending.reply.message, id, pending.reply.err(c.host)
	default:
		go func() { _ = c.sendFrame(c.ctx, frame{kind: cancelFrame, id: id}) }()
		return message{}, 0, c.interrupted(ctx)
	}
}

// interrupted says which of ctx and the link has ended, and why.
func (c *conn) interrupted(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.hangUp(nil)
}

// The causes for which a client ends a sound connection. After reads alone, the far
// side has nothing to finish, and no round trip is spent on seeing it leave.
var (
	errClosed          = fmt.Errorf("the connection: %w", fs.ErrClosed)
	errClosedAfterRead = fmt.Errorf("the connection: %w", fs.ErrClosed)
)

func (c *conn) Close() error {
	cause := errClosedAfterRead
	if c.wrote.Load() {
		cause = errClosed
	}
	_ = c.hangUp(cause)
	return nil
}
