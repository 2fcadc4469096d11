package protocol

import (
	"math"
	"strings"
)

// A Code says what kind of failure an E or an X reports. The first five are the exit codes.
type Code byte

// The codes.
const (
	CodeFailed Code = iota + 1
	CodeMisused
	CodeDiverged
	CodeDamaged
	CodeConflict
	CodeNotFound
	CodeExists
	CodeBusy
	CodeWrongMachine
	CodeDiskFull
	CodeCancelled
)

// A Failure is the body of an E: the other side's own account of why it did not do something.
type Failure struct {
	Code    Code
	Message string
}

func (f *Failure) Error() string { return f.Message }

// Append appends the failure as an E has it, and cuts a message that is too long for that.
func (f *Failure) Append(dst []byte) []byte {
	message := f.Message[:min(len(f.Message), maxFailure-1)]
	return append(append(dst, byte(f.Code)), strings.ToValidUTF8(message, "?")...)
}

// ParseFailure reads the body of an E. The result is a [*Failure], unless the body is malformed.
func ParseFailure(body []byte) error {
	if len(body) == 0 || len(body) > maxFailure {
		return Brokenf("it reported a failure in %d bytes", len(body))
	}
	return &Failure{Code(body[0]), string(body[1:])}
}

// maxParts bounds the parts of a call.
const maxParts = 16

// ParseParts splits the body of a call. There is at least one part, the JSON. They share the body's bytes.
func ParseParts(body []byte) (parts [][]byte, err error) {
	for len(body) > 0 || len(parts) == 0 {
		if len(body) < 4 || int64(le.Uint32(body)) > int64(len(body)-4) || len(parts) == maxParts {
			return nil, Brokenf("part %d of a call does not fit in its message", len(parts)+1)
		}
		end := 4 + int(le.Uint32(body))
		parts, body = append(parts, body[4:end:end]), body[end:]
	}
	if len(parts[0]) > MaxJSON {
		return nil, Brokenf("a call has %d bytes of JSON, and the limit is %d", len(parts[0]), MaxJSON)
	}
	return parts, nil
}

// AppendParts appends a message whose body is parts.
func AppendParts(dst []byte, t Type, parts ...[]byte) []byte {
	pieces := make([][]byte, 0, 2*len(parts))
	for _, part := range parts {
		pieces = append(pieces, le.AppendUint32(nil, uint32(len(part))), part)
	}
	return AppendMessage(dst, t, pieces...)
}

// ParseInput reads the body of an I. The input shares the body's bytes.
func ParseInput(body []byte) (id uint32, input []byte, err error) {
	if len(body) < 4 {
		return 0, nil, Brokenf("it sent an input of %d bytes, too few to name its recorder", len(body))
	}
	return le.Uint32(body), body[4:], nil
}

// A FrameBody is the body of an F: a step that the client has taken. Its slices share the body's bytes.
type FrameBody struct {
	ID       uint32
	Checksum uint64
	// Announced says that the input is that of the last I, and not Input.
	Announced bool
	Input     []byte
	// State is nil if there is none.
	State []byte

	values []byte
}

// The layout of an F.
const (
	frameFlagsAt  = 12
	frameCountAt  = 13
	frameInputAt  = 14
	frameValuesAt = 18

	flagState     = 1
	flagAnnounced = 2
)

// ParseFrame reads the body of an F.
func ParseFrame(body []byte) (FrameBody, error) {
	if len(body) < frameValuesAt || body[frameFlagsAt] > flagState|flagAnnounced {
		return FrameBody{}, Brokenf("it sent a frame that is too short, or has unknown flags")
	}
	flags, inputSize := body[frameFlagsAt], int64(le.Uint32(body[frameInputAt:]))
	f := FrameBody{ID: le.Uint32(body), Checksum: le.Uint64(body[4:]), Announced: flags&flagAnnounced != 0}
	end := frameValuesAt
	for range body[frameCountAt] {
		if end >= len(body) {
			return f, Brokenf("it sent a frame that ends among its values")
		}
		end += 1 + int(body[end]) + 8
	}
	left := int64(len(body) - end)
	if inputSize > left || inputSize < left && flags&flagState == 0 || inputSize > 0 && f.Announced {
		return f, Brokenf("it sent a frame whose sizes do not add up to its %d bytes", len(body))
	}
	f.values, f.Input = body[frameValuesAt:end], body[end:][:inputSize]
	if flags&flagState != 0 {
		f.State = body[end:][inputSize:]
	}
	return f, nil
}

// Values yields the name and the number of each value.
func (f *FrameBody) Values(yield func(name []byte, value float64) bool) {
	for rest := f.values; len(rest) > 0; {
		end := 1 + int(rest[0])
		if !yield(rest[1:end], math.Float64frombits(le.Uint64(rest[end:]))) {
			return
		}
		rest = rest[end+8:]
	}
}

// WithoutState returns a copy of the body of an F that has no state. A body that has
// none, or is malformed, is returned as it is.
func WithoutState(body []byte) []byte {
	f, err := ParseFrame(body)
	if err != nil || f.State == nil {
		return body
	}
	bare := append([]byte(nil), body[:len(body)-len(f.State)]...)
	bare[frameFlagsAt] &^= flagState
	return bare
}
