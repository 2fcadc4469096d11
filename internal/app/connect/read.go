package connect

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/programs/protocol"
	"github.com/reel/reel/replay"
)

var le = binary.LittleEndian

// A span says what the parts of the answer to read are.
type span struct {
	Recording string       `json:"recording"`
	Branch    string       `json:"branch"`
	Frames    replay.Frame `json:"frames"`
	From      replay.Frame `json:"from"`
	To        replay.Frame `json:"to"`
	Writes    bool         `json:"writes"`

	Machine *protocol.Description `json:"machine,omitempty"`
	Meta    map[string]string     `json:"meta,omitempty"`
	Values  []string              `json:"values,omitempty"`
}

// To the client, an entry's check is 4 opaque bytes: the check, and then one of these.
const (
	unchecked uint16 = iota
	ofChecksum
	ofOtherSource
)

const (
	checkSize = 4
	// maxRead bounds the bytes of an answer, beside its state.
	maxRead = 1 << 30
)

var errTooMuch = fault.Usagef("one read is limited to 1 GiB; read fewer frames at a time")

func (s *session) read(ctx context.Context, q *request) (*answer, error) {
	at, err := s.find(ctx, q.Spec)
	if err != nil {
		return nil, err
	}
	h := at.History
	result := span{Recording: h.Name().Recording, Branch: h.Name().Branch, Frames: h.Len(), From: q.From, To: at.Frame}
	if q.To != nil {
		result.To = *q.To
	}
	switch {
	case result.From < 0 || result.From > result.To || result.To > h.Len():
		return nil, fault.Usagef("%s has the frames 0 to %d, and not %d to %d", h.Name(), h.Len(), result.From, result.To)
	case h.Recording().Header.NoLog:
		return nil, fmt.Errorf("cannot read the entries of %s: %w", h.Name(), replay.ErrNoLog)
	}
	var state []byte
	if q.State {
		result.From, state, err = h.StateBefore(ctx, result.From)
		if err != nil {
			return nil, err
		}
	}
	if q.Describe {
		result.describe(h)
	}
	parts, err := result.readFrames(ctx, h, q.Values)
	return &answer{result, append([][]byte{state}, parts...)}, err
}

func (s *span) describe(h *replay.History) {
	header := h.Recording().Header
	d := protocol.Describe(header.Machine)
	d.Checksum = header.Check == replay.CheckOwn
	for _, r := range header.Regions {
		d.RAM = append(d.RAM, protocol.Region(r))
	}
	s.Machine, s.Meta, s.Values = &d, h.Meta(), slices.Sorted(maps.Keys(h.Totals()))
}

// readFrames returns the parts for the sizes of the inputs, the inputs, the checks, and each value.
func (s *span) readFrames(ctx context.Context, h *replay.History, values []string) ([][]byte, error) {
	room := maxRead - int64(s.To-s.From)*int64(4+checkSize+8*len(values))
	if room < 0 {
		return nil, errTooMuch
	}
	parts := make([][]byte, 3+len(values))
	if s.From == s.To {
		return parts, nil
	}
	source := ofOtherSource
	if h.Recording().Header.Check == replay.CheckOwn {
		source = ofChecksum
	}
	var sizes, inputs, checks []byte
	for e, err := range h.Entries(ctx, s.From+1) {
		if err != nil {
			return nil, err
		}
		if int64(len(inputs)+len(e.Input)) > room {
			return nil, errTooMuch
		}
		kind := source
		if source == ofChecksum && !e.Checked {
			kind = unchecked
		}
		sizes, inputs = le.AppendUint32(sizes, uint32(len(e.Input))), append(inputs, e.Input...)
		checks = le.AppendUint16(le.AppendUint16(checks, uint16(e.Check)), kind)
		s.Writes = s.Writes || len(e.Writes) > 0
		if e.Frame == s.To {
			break
		}
	}
	copy(parts, [][]byte{sizes, inputs, checks})
	for i, name := range values {
		column, err := h.Values(ctx, name, s.From+1, s.To)
		if err == nil {
			parts[3+i], err = binary.Append(nil, le, column)
		}
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// summed is a frame of which only the checksum is known.
type summed struct {
	emu.Machine
	checksum uint64
}

func (s *summed) Checksum() uint64 { return s.checksum }

// compare finds the first of some checksums that fails its check.
func compare(q *request) (*answer, error) {
	if len(q.parts) != 2 || len(q.parts[0])%checkSize != 0 || len(q.parts[1]) != len(q.parts[0])/checkSize*8 {
		return nil, fault.Usagef("compare takes the checks that read gave, and as many checksums")
	}
	result := struct {
		Wrong int `json:"wrong"`
	}{-1}
	frame := &summed{}
	for i := 0; i*checkSize < len(q.parts[0]) && result.Wrong < 0; i++ {
		check := q.parts[0][i*checkSize:]
		frame.checksum = le.Uint64(q.parts[1][i*8:])
		switch kind := le.Uint16(check[2:]); {
		case kind == ofOtherSource:
			return nil, fmt.Errorf("%w: the recording is not checked by a checksum, so use a player", replay.ErrWrongMachine)
		case kind == ofChecksum && replay.CheckOf(frame) != replay.Check(le.Uint16(check)):
			result.Wrong = i
		}
	}
	return &answer{value: result}, nil
}
