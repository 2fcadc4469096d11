package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/peer"
)

const (
	// maxRaces is how many races in a row an Update may lose.
	maxRaces = 200
	// noticeable is how long a wait lasts before Options.Waiting hears of it.
	noticeable = 2 * time.Second
)

// A client is a backend on the far side of a conn.
type client struct {
	*conn
	options  backend.Options
	updating chan struct{} // so that a client does not race with itself
}

var (
	_ backend.Live     = (*client)(nil)
	_ backend.Keeper   = (*client)(nil)
	_ backend.Gatherer = (*client)(nil)
)

func newClient(c *conn, o backend.Options) *client {
	return &client{conn: c, options: o, updating: make(chan struct{}, 1)}
}

func (c *client) Load(ctx context.Context) ([]byte, error) {
	m, err := c.ask(ctx, message{code: opLoad}, backend.MaxManifest)
	if err != nil {
		return nil, err
	}
	return m.body, nil
}

func (c *client) Update(ctx context.Context, edit func(old []byte) ([]byte, error)) error {
	select {
	case c.updating <- struct{}{}:
		defer func() { <-c.updating }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for race := range maxRaces {
		m, err := c.askLocked(ctx, message{code: opBegin}, backend.MaxManifest)
		if err != nil {
			return err
		}
		if m.a == 0 {
			m.body = nil
		}
		expected := fingerprint(m.body)
		next, err := edit(m.body)
		if err != nil || next == nil {
			return err
		}
		if err := backend.CheckManifest(next); err != nil {
			return err
		}
		m, err = c.askLocked(ctx, message{code: opSwap, text: expected, body: next}, 0)
		if err != nil || m.a != 0 {
			return err
		}
		if err := peer.Pause(ctx, 5*time.Millisecond, race); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s: other writers changed the store first, %d times in a row", c.host, maxRaces)
}

// askLocked is ask for a request that takes the far store's lock.
func (c *client) askLocked(ctx context.Context, q message, most int64) (message, error) {
	defer c.options.Announce("the commit lock of the store on "+c.host, noticeable)()
	return c.ask(ctx, q, most)
}

// askAbout is ask for a request whose text is a file's name.
func (c *client) askAbout(ctx context.Context, q message, most int64) ([]byte, error) {
	if err := backend.CheckName(q.text); err != nil {
		return nil, err
	}
	m, err := c.ask(ctx, q, most)
	if err != nil {
		return nil, err
	}
	return m.body, nil
}

func (c *client) Put(ctx context.Context, name string, data []byte, limit int64) error {
	if len(data) > maxFile {
		return fmt.Errorf("%s has %d bytes, and the limit over SSH is %d", name, len(data), maxFile)
	}
	_, err := c.askAbout(ctx, message{code: opPut, text: name, a: limit, body: data}, 0)
	return err
}

func (c *client) Remove(ctx context.Context, name string) error {
	_, err := c.askAbout(ctx, message{code: opRemove, text: name}, 0)
	return err
}

func (c *client) Tail(ctx context.Context, name string, offset int64) ([]byte, error) {
	return c.askAbout(ctx, message{code: opTail, text: name, a: offset}, maxFile)
}

func (c *client) List(ctx context.Context, prefix string) ([]backend.FileInfo, error) {
	m, err := c.ask(ctx, message{code: opList, text: prefix}, maxListing)
	if err != nil {
		return nil, err
	}
	files, err := parseListing(m.body, prefix)
	if err != nil {
		_ = c.hangUp(err)
		return nil, fmt.Errorf("%s: %w", c.host, err)
	}
	return files, nil
}

func (c *client) Lease(ctx context.Context, name string) (release func(), err error) {
	if err := backend.CheckLease(name); err != nil {
		return nil, err
	}
	_, id, err := c.askWithID(ctx, message{code: opLease, text: name}, 0)
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		// This fails only with the connection, which ends the lease as well.
		_, _ = c.ask(context.Background(), message{code: opRelease, a: int64(id)}, 0)
	}), nil
}

func (c *client) Leased(ctx context.Context, name string) (bool, error) {
	if err := backend.CheckLease(name); err != nil {
		return false, err
	}
	m, err := c.ask(ctx, message{code: opLeased, text: name}, 0)
	return err == nil && m.a != 0, err
}

func (c *client) Keep(ctx context.Context, need int64) error {
	_, err := c.ask(ctx, message{code: opKeep, a: need}, 0)
	return err
}

func (c *client) Gather(ctx context.Context, request []byte, w io.Writer) error {
	if c.theirEdition < 1 || len(request) > backend.MaxGather {
		return errors.ErrUnsupported
	}
	_, err := c.ask(ctx, message{code: opGather, body: request, replyTo: w}, backend.MaxGather)
	if _, refused := errors.AsType[*farError](err); refused {
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return err
}

func (c *client) Open(ctx context.Context, name string) (backend.File, error) {
	if err := backend.CheckName(name); err != nil {
		return nil, err
	}
	return &file{ctx, c, name}, nil
}

// A file holds nothing open on the far side.
type file struct {
	ctx    context.Context
	client *client
	name   string
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		want := int64(min(len(p)-n, maxRead))
		data, err := f.client.askAbout(f.ctx, message{code: opRead, text: f.name, a: offset + int64(n), b: want}, want)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], data)
		if int64(len(data)) < want {
			return n, io.EOF
		}
	}
	return n, nil
}

func (f *file) Close() error { return nil }
