package ssh

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/storage/backend/peer"
)

// beatsPerTimeout is how many beats in a row may go missing.
const beatsPerTimeout = 6

var errSilent = errors.New("the other side went silent")

// A link is one end of a connection. It ends when ctx does, for good, and
// leaves it to its owner to unblock the reader and the writer by closing them.
type link struct {
	ctx  context.Context
	fail context.CancelCauseFunc

	in      *bufio.Reader
	heard   atomic.Bool
	timeout atomic.Int64 // a time.Duration
	out     chan []byte

	theirEdition int64 // set by greet
}

// newLink sends the greeting. The other side has patience to send its own, and
// timeout thereafter.
func newLink(ctx context.Context, in io.Reader, out io.Writer, patience, timeout time.Duration) *link {
	l := &link{out: make(chan []byte, 1)}
	l.ctx, l.fail = context.WithCancelCause(ctx)
	l.in = bufio.NewReaderSize(listener{in, &l.heard}, maxPayload)
	l.timeout.Store(int64(timeout))
	l.out <- fmt.Appendf(nil, "%s%d %d %d\n", magic, version, timeout.Milliseconds(), edition)
	go l.write(out)
	go l.watch(patience)
	return l
}

func (l *link) err() error { return context.Cause(l.ctx) }

// A listener notes that bytes came, even if they do not yet make a frame.
type listener struct {
	io.Reader
	heard *atomic.Bool
}

func (l listener) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if n > 0 {
		l.heard.Store(true)
	}
	return n, err
}

// watch ends the link when the other side is silent. It counts naps rather
// than reading the clock, so that it blames nobody for its own suspension.
func (l *link) watch(timeout time.Duration) {
	for quiet := 0; quiet < beatsPerTimeout; quiet++ {
		select {
		case <-time.After(min(timeout, time.Hour) / beatsPerTimeout):
		case <-l.ctx.Done():
			return
		}
		if l.heard.Swap(false) {
			quiet, timeout = -1, time.Duration(l.timeout.Load())
		}
	}
	l.fail(fmt.Errorf("%w for %v ($%s sets how long to wait)", errSilent, timeout, peer.TimeoutVar))
}

func (l *link) write(out io.Writer) {
	for {
		select {
		case p := <-l.out:
			// A failed write ends nothing: what the other side said before it
			// left, or its silence, tells the reader more.
			if _, err := out.Write(p); err != nil {
				time.AfterFunc(time.Second, func() { l.fail(io.ErrUnexpectedEOF) })
				return
			}
		case <-l.ctx.Done():
			return
		}
	}
}

// A bannerError holds what came in place of a greeting.
type bannerError string

func (e bannerError) Error() string {
	return fmt.Sprintf("the other side said %q in place of a greeting", peer.Printable(string(e)))
}

// greet reads the other side's greeting and starts the beats. It returns the
// other side's timeout.
func (l *link) greet() (time.Duration, error) {
	raw, err := l.in.ReadSlice('\n')
	if len(raw) == 0 {
		return 0, err
	}
	rest, ok := strings.CutPrefix(string(raw), magic)
	var theirs, millis int64
	n, _ := fmt.Sscanf(rest, "%d %d %d", &theirs, &millis, &l.theirEdition)
	if !ok || n == 0 || err != nil {
		return 0, bannerError(raw)
	}
	if theirs != version {
		return 0, fmt.Errorf("the other side speaks version %d of the protocol and this side version %d: upgrade the older replay-probe", theirs, version)
	}
	timeout := time.Duration(min(max(millis, 100), 600_000)) * time.Millisecond
	go func() {
		beat := frame{kind: beatFrame}
		for {
			select {
			case <-time.After(min(timeout, peer.DefaultTimeout) / beatsPerTimeout):
				_ = l.sendFrame(l.ctx, beat)
			case <-l.ctx.Done():
				return
			}
		}
	}()
	return timeout, nil
}

// receive hands each frame but beats to handle, until either fails. A payload
// is valid during the call only. The error is io.EOF after a whole frame.
func (l *link) receive(handle func(frame) error) error {
	buf := make([]byte, maxPayload)
	for l.ctx.Err() == nil {
		if _, err := io.ReadFull(l.in, buf[:frameHeader]); err != nil {
			return err
		}
		f, size := frame{kind: frameKind(buf[0]), id: binary.BigEndian.Uint32(buf[1:])}, binary.BigEndian.Uint32(buf[5:])
		if f.kind > cancelFrame || size > maxPayload {
			return violation("a frame is of kind %d and claims %d bytes", f.kind, size)
		}
		f.payload = buf[:size]
		if _, err := io.ReadFull(l.in, f.payload); err != nil {
			return io.ErrUnexpectedEOF
		}
		if f.kind != beatFrame {
			if err := handle(f); err != nil {
				return err
			}
		}
	}
	return l.err()
}

func (l *link) sendFrame(ctx context.Context, f frame) error {
	select {
	case l.out <- f.encode():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
		return l.err()
	}
}

func (l *link) sendBody(ctx context.Context, id uint32, body []byte) error {
	for part := range slices.Chunk(body, maxPayload) {
		if err := l.sendFrame(ctx, frame{dataFrame, id, part}); err != nil {
			return err
		}
	}
	return nil
}
