package ssh

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/peer"
)

const (
	magic   = "reel-store "
	version = 1
	// edition counts what has been added to the version. A greeting without one is of edition 0.
	edition = 1

	frameHeader = 9
	headSize    = 33
	maxPayload  = 64 << 10
	maxText     = 4 << 10
	maxRead     = 4 << 20
	maxListing  = 64 << 20
	maxFile     = math.MaxInt32
	maxRequests = 32
	maxLeases   = 1 << 16
)

type frameKind byte

const (
	beatFrame frameKind = iota
	headFrame
	dataFrame
	cancelFrame
)

type frame struct {
	kind    frameKind
	id      uint32
	payload []byte
}

func (f frame) encode() []byte {
	out := append(make([]byte, 0, frameHeader+len(f.payload)), byte(f.kind))
	out = binary.BigEndian.AppendUint32(out, f.id)
	out = binary.BigEndian.AppendUint32(out, uint32(len(f.payload)))
	return append(out, f.payload...)
}

// A code says what a request asks for, or how it went.
type code byte

const (
	opLoad code = iota + 1
	opBegin
	opSwap
	opPut
	opRead
	opRemove
	opList
	opLease
	opRelease
	opLeased
	opTail
	opKeep
	opGather
)

// writes reports whether a request may change the far store, or leads to one that does.
func (op code) writes() bool {
	return slices.Contains([]code{opBegin, opSwap, opPut, opRemove, opLease, opKeep}, op)
}

const (
	statusOK code = iota
	statusNotExist
	statusBusy
	statusDiskFull
	statusReadOnly
	statusLimit
	statusFailed
)

var sentinels = map[code]error{
	statusNotExist: fs.ErrNotExist,
	statusBusy:     backend.ErrBusy,
	statusDiskFull: backend.ErrDiskFull,
	statusReadOnly: backend.ErrReadOnly,
}

var errProtocol = errors.New("the other side broke the protocol")

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errProtocol, fmt.Sprintf(format, args...))
}

type message struct {
	code    code
	a, b, c int64
	text    string
	body    []byte
	// replyTo, if set in a request, takes the body of the reply as it arrives.
	replyTo io.Writer
}

func (m message) head() []byte {
	out := []byte{byte(m.code)}
	for _, n := range []int64{m.a, m.b, m.c, int64(len(m.body))} {
		out = binary.BigEndian.AppendUint64(out, uint64(n))
	}
	return append(out, m.text[:min(len(m.text), maxText)]...)
}

// An arrival is a message whose body may be still to come.
type arrival struct {
	message
	missing int64
	sink    io.Writer // takes the body in place of the message, if set
}

// parseHead starts an arrival. Most gives the largest body for a code.
func parseHead(p []byte, most func(code) int64) (*arrival, error) {
	if len(p) < headSize || len(p) > headSize+maxText {
		return nil, violation("a message's head has %d bytes", len(p))
	}
	number := func(i int) int64 { return int64(binary.BigEndian.Uint64(p[1+8*i:])) }
	m := &arrival{message: message{code: code(p[0]), a: number(0), b: number(1), c: number(2), text: string(p[headSize:])}, missing: number(3)}
	if limit := most(m.code); m.missing < 0 || m.missing > limit {
		return nil, violation("a message claims %d bytes, and the limit is %d", m.missing, limit)
	}
	m.body = make([]byte, 0, min(m.missing, maxRead)) // more only as it arrives
	return m, nil
}

func (m *arrival) add(data []byte) error {
	if m == nil || len(data) == 0 || int64(len(data)) > m.missing {
		return violation("%d bytes of data belong to no message", len(data))
	}
	if m.sink != nil {
		_, _ = m.sink.Write(data) // whoever has lost interest must not end the connection
		m.missing -= int64(len(data))
		return nil
	}
	if len(data) > cap(m.body)-len(m.body) {
		have := int64(len(m.body))
		m.body = append(make([]byte, 0, have+min(m.missing, 3*have)), m.body...)
	}
	m.body = append(m.body, data...)
	m.missing -= int64(len(data))
	return nil
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func failure(err error) message {
	if limit, ok := errors.AsType[*backend.LimitError](err); ok {
		return message{code: statusLimit, a: limit.Used, b: limit.Need, c: limit.Limit, text: err.Error()}
	}
	for status := statusNotExist; status <= statusReadOnly; status++ {
		if errors.Is(err, sentinels[status]) {
			return message{code: status, text: err.Error()}
		}
	}
	return message{code: statusFailed, text: err.Error()}
}

// A farError is a failure that the far side reported.
type farError struct {
	text string
	kind error
}

func (e *farError) Error() string { return e.text }
func (e *farError) Unwrap() error { return e.kind }

// err is the reverse of failure.
func (m message) err(host string) error {
	if m.code == statusOK {
		return nil
	}
	e := &farError{host + ": " + peer.Printable(m.text), sentinels[m.code]}
	if m.code == statusLimit {
		e.kind = &backend.LimitError{Used: m.a, Need: m.b, Limit: m.c}
	}
	return e
}

func encodeListing(files []backend.FileInfo) (out []byte) {
	for _, f := range files {
		name := f.Name[:min(len(f.Name), math.MaxUint16)]
		out = binary.BigEndian.AppendUint64(out, uint64(f.Size))
		out = binary.BigEndian.AppendUint16(out, uint16(len(name)))
		out = append(out, name...)
	}
	return out
}

func parseListing(p []byte, prefix string) (files []backend.FileInfo, err error) {
	for len(p) > 0 {
		end := 10
		if len(p) >= end {
			end += int(binary.BigEndian.Uint16(p[8:]))
		}
		if len(p) < end {
			return nil, violation("a list of files is cut short")
		}
		files = append(files, backend.FileInfo{Name: string(p[10:end]), Size: int64(binary.BigEndian.Uint64(p))})
		p = p[end:]
	}
	if err := peer.CheckListing(files, prefix); err != nil {
		return nil, violation("%v", err)
	}
	return files, nil
}
