package protocol

import (
	"bytes"
	"errors"
)

// A trail stands in for the snapshots of a machine that has none but that of its start.
// It is that start, and the steps and writes since, as the messages that asked for them.
// To restore a trail is to restore its start and send those again.
//
// As a state, an empty trail is just the start, as the machine gave it. Any other is
// trailMark, the start as a message, and the messages.
type trail struct {
	start    []byte // nil until it is known
	messages []byte
	// lost says that a request failed, so the machine may not be where the trail leads.
	lost bool
}

const trailMark = "\x00reel trail\x00"

var errBadTrail = errors.New("the state is cut short or damaged")

// begin asks for the start, unless that is known.
func (t *trail) begin(link Link) error {
	if t.start != nil {
		return nil
	}
	start, err := link.Ask([]byte{}, Snapshot, nil, MaxState)
	if err == nil {
		t.start = start
	}
	return err
}

func (t *trail) add(request Type, body []byte, outcome error) {
	t.messages = AppendMessage(t.messages, request, body)
	t.lost = t.lost || outcome != nil
}

func (t *trail) appendState(dst []byte) []byte {
	if len(t.messages) == 0 {
		return append(dst, t.start...)
	}
	return append(AppendMessage(append(dst, trailMark...), Restore, t.start), t.messages...)
}

// cutMessage splits off the first of some messages.
func cutMessage(messages []byte) (t Type, body, rest []byte, err error) {
	if len(messages) < headerSize || int64(le.Uint32(messages[1:])) > int64(len(messages)-headerSize) {
		return 0, nil, nil, errBadTrail
	}
	end := headerSize + int(le.Uint32(messages[1:]))
	return Type(messages[0]), messages[headerSize:end], messages[end:], nil
}

// retrace takes a machine without snapshots to a state. If it is on the way there, it only goes on.
func (m *Machine) retrace(state []byte) (err error) {
	start, messages := state, []byte(nil)
	marked, ok := bytes.CutPrefix(state, []byte(trailMark))
	if ok {
		_, start, messages, err = cutMessage(marked)
	}
	if err != nil {
		return err
	}
	t := m.trail
	ahead, onTheWay := bytes.CutPrefix(messages, t.messages)
	if !onTheWay || t.lost || t.start == nil || !bytes.Equal(start, t.start) {
		err = m.request(Restore, start)
		*t = trail{start: append([]byte{}, start...), lost: err != nil}
		ahead = messages
	}
	m.moved() // which drops any write that was not sent
	for err == nil && len(ahead) > 0 {
		var request Type
		var body []byte
		request, body, ahead, err = cutMessage(ahead)
		if err != nil || request != Step && request != WriteRAM {
			return errBadTrail
		}
		err = m.change(request, body)
	}
	return err
}
