package connect

import (
	"encoding/binary"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/reel/reel/internal/programs/protocol"
)

// maxNotices bounds the warnings and troubles that wait for a client which does not read.
const maxNotices = 256

// An outbox writes to the client. Answers and requests, which the client waits for, are written
// at once. Notices go by a goroutine of their own, so that a client which is busy holds nothing up.
// A write that fails is ignored: the client has gone, and the inbox finds that out.
type outbox struct {
	writing sync.Mutex
	to      io.Writer

	mu      sync.Mutex
	notices [][]byte
	sending bool // a goroutine is on its way to send them
}

func newOutbox(to io.Writer) *outbox { return &outbox{to: to} }

// send writes the notices that are waiting, and then a message, which may be empty.
func (o *outbox) send(message []byte) {
	o.writing.Lock()
	defer o.writing.Unlock()
	o.mu.Lock()
	all := append(o.notices, message)
	o.notices, o.sending = nil, false
	o.mu.Unlock()
	for _, m := range all {
		if len(m) > 0 {
			_, _ = o.to.Write(m)
		}
	}
}

func (o *outbox) fail(f *protocol.Failure) {
	o.send(protocol.AppendMessage(nil, protocol.Failed, f.Append(nil)))
}

// warn may be called from any goroutine.
func (o *outbox) warn(text string) {
	o.notify(protocol.AppendMessage(nil, protocol.Warning, []byte(strings.ToValidUTF8(text, "?"))))
}

// trouble reports the failure of something that has no answer.
func (o *outbox) trouble(id uint32, f *protocol.Failure) {
	o.notify(protocol.AppendMessage(nil, protocol.Trouble, f.Append(binary.LittleEndian.AppendUint32(nil, id))))
}

func (o *outbox) notify(notice []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.notices) < maxNotices {
		o.notices = append(o.notices, notice)
	}
	if !o.sending {
		o.sending = true
		go o.send(nil)
	}
}

// close gives the last notices a moment to be written.
func (o *outbox) close() {
	sent := make(chan struct{})
	go func() {
		o.send(nil)
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(time.Second):
	}
}
