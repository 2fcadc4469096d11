package toy

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel/internal/programs/protocol"
)

// Main is a program that serves a toy machine, for --machine. Its arguments say what it offers
// (checksum, snapshots, picture, ram, random), and how it fails at a frame, as in exit@5.
func Main(args []string) {
	m, has := New(32), func(word string) bool { return slices.Contains(args, word) }
	d := protocol.Description{Name: "toy", Checksum: has("checksum"), Snapshots: has("snapshots"), Picture: has("picture"), RandomInput: has("random")}
	if has("ram") {
		d.RAM = []protocol.Region{{Name: "head", Size: header}, {Name: "body", Address: 0x100, Size: header}}
	}
	description, err := json.Marshal(d)
	if err == nil {
		_, err = os.Stdout.Write(protocol.AppendMessage(protocol.Greeting(), protocol.Done, description))
	}
	from := protocol.NewReader(os.Stdin)
	if err == nil {
		err = from.Greeting()
	}
	for err == nil {
		err = m.serveOne(from, args)
	}
	if !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (m *Machine) serveOne(from *protocol.Reader, args []string) error {
	request, size, err := from.Header()
	if err != nil {
		return err
	}
	body, err := from.Body(nil, size, protocol.MaxBody)
	if err != nil {
		return err
	}
	if request == protocol.Snapshot && m.Frame() > 0 && !slices.Contains(args, "snapshots") {
		return errors.New("it was asked for a snapshot that it does not have")
	}
	reply := m.Answer(request, body)
	for _, arg := range args {
		fault, frame, _ := strings.Cut(arg, "@")
		if frame == strconv.FormatInt(m.Frame(), 10) && (request == protocol.Step) == (fault != "dark") {
			reply = spoil(reply, fault)
		}
	}
	_, err = os.Stdout.Write(reply)
	return err
}

// Answer does what a machine request asks, and returns the message that answers it.
func (m *Machine) Answer(request protocol.Type, body []byte) []byte {
	le := binary.LittleEndian
	switch request {
	case protocol.Step:
		_ = m.Step(body) // which never fails
	case protocol.Restore:
		if err := m.Restore(body); err != nil {
			return protocol.AppendMessage(nil, protocol.Failed, []byte{1}, []byte(err.Error()))
		}
	case protocol.WriteRAM:
		copy(m.ram[header*le.Uint32(body)+le.Uint32(body[4:]):], body[8:])
	case protocol.Snapshot, protocol.ReadRAM:
		return protocol.AppendMessage(nil, protocol.Done, m.ram)
	case protocol.Picture:
		return protocol.AppendMessage(nil, protocol.Done, le.AppendUint32(le.AppendUint32(nil, 4), uint32(len(m.ram)/16)), m.ram)
	case protocol.Sample:
		return protocol.AppendMessage(nil, protocol.Done, body[:2])
	}
	return protocol.AppendMessage(nil, protocol.Done, le.AppendUint64(nil, m.Sum()))
}

// spoil returns what a faulty program sends in place of a reply.
func spoil(reply []byte, fault string) []byte {
	switch fault {
	case "exit", "dark": // a dark one has taken the step, and dies when it is looked at
		os.Exit(7)
	case "hang":
		time.Sleep(time.Hour)
	case "refuse":
		return protocol.AppendMessage(nil, protocol.Failed, []byte("\x01no such move"))
	case "print":
		return append([]byte("debug: stepped\n"), reply...)
	case "chatter":
		return append(reply, "debug: stepped\n"...)
	case "lie":
		return []byte("R\xff\xff\xff\x7f")
	case "short":
		return protocol.AppendMessage(nil, protocol.Done, []byte{1})
	}
	return reply
}
