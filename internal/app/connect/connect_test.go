package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/stores"
	"github.com/reel/reel/internal/programs/protocol"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
)

// The clients' own tests cover what they use. These are about clients that misbehave.

type keys = map[string]any

// A transcript is all that a client sends.
type transcript struct {
	sent    []byte
	machine *toy.Machine
}

// recording returns the transcript of a client that has recorded some frames of "run".
func recording(frames int, more keys) *transcript {
	c := &transcript{protocol.Greeting(), toy.New(32)}
	call := keys{"call": "record", "id": 1, "name": "run", "machine": keys{"checksum": true, "snapshots": true}}
	for key, value := range more {
		call[key] = value
	}
	c.tell(call, c.machine.RAM()[0].Data)
	for frame := range frames {
		c.frame([]byte{byte(frame)})
	}
	return c
}

func (c *transcript) tell(call keys, parts ...[]byte) {
	text, _ := json.Marshal(call)
	c.sent = protocol.AppendParts(c.sent, protocol.Tell, append([][]byte{text}, parts...)...)
}

func (c *transcript) frame(input []byte) {
	_ = c.machine.Step(input)
	head := le.AppendUint32(append(le.AppendUint64(le.AppendUint32(nil, 1), c.machine.Sum()), 1, 0), uint32(len(input)))
	c.sent = protocol.AppendMessage(c.sent, protocol.Frame, head, input, c.machine.RAM()[0].Data)
}

// serve returns the store's folder, what was sent back, and Serve's error.
func serve(t *testing.T, sent []byte) (folder, replies string, err error) {
	folder = filepath.Join(t.TempDir(), "store")
	var out bytes.Buffer
	refuse := func(context.Context, []string, func(string)) ([]byte, error) { return nil, errors.New("no commands") }
	err = Serve(t.Context(), bytes.NewReader(sent), &out, Options{Store: folder, Create: true, Command: refuse})
	return folder, out.String(), err
}

type summedToy struct{ *toy.Machine }

func (m summedToy) Checksum() uint64 { return m.Sum() }

// verified returns the history of "run", which must replay as it was recorded.
func verified(t *testing.T, folder string) *replay.History {
	t.Helper()
	s, err := stores.Opener{Chosen: folder}.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	name := replay.Name{Recording: "run"}
	report, err := s.Verify(t.Context(), name, func() (emu.Machine, error) { return summedToy{toy.New(32)}, nil }, replay.VerifyOptions{})
	if err != nil || report.DivergedAt != 0 {
		t.Fatalf("verify gives %+v, %v", report, err)
	}
	h, err := s.History(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestRubbishEndsTheConnectionAndKeepsWhatCameBefore(t *testing.T) {
	for rubbish, cause := range map[string]string{
		"hello, world":                            "unknown type 'h'",
		"F\xff\xff\xff\xff":                       "announced 4294967295 bytes",
		"I\x00\x00\x00\x02":                       "announced 33554432 bytes",
		"F\x02\x00\x00\x00ab":                     "too short",
		"C\x06\x00\x00\x00\x09\x00\x00\x00{}":     "does not fit",
		"R\x00\x00\x00\x00":                       "nothing was asked",
		"I\x04\x00\x00\x00\x09\x00\x00\x00":       "no recorder's",
		"F\x12\x00\x00\x00\x01" + zeros(11, 2, 5): "an input that it has not sent",
	} {
		for _, batch := range []bool{false, true} {
			folder, replies, err := serve(t, append(recording(40, keys{"batch": batch}).sent, rubbish...))
			if !errors.Is(err, protocol.ErrBroken) || !strings.Contains(replies, cause) {
				t.Errorf("%q gives %v, and the client is told %q", rubbish, err, replies)
			}
			if h := verified(t, folder); h.Len() != 40 || h.Live() {
				t.Errorf("%q leaves %d frames, and live is %v", rubbish, h.Len(), h.Live())
			}
		}
	}
}

// zeros returns a byte between two runs of zeros.
func zeros(before int, b byte, after int) string {
	return string(append(append(make([]byte, before), b), make([]byte, after)...))
}

func TestAClientThatDiesInTheMiddleOfAMessageIsNoError(t *testing.T) {
	sent := recording(41, nil).sent
	folder, _, err := serve(t, sent[:len(sent)-3])
	if h := verified(t, folder); err != nil || h.Len() != 40 || len(h.Marks()) != 0 {
		t.Errorf("got %v, %d frames and the marks %v", err, h.Len(), h.Marks())
	}
}

func TestABadCallFailsAlone(t *testing.T) {
	for cause, call := range map[string]keys{
		`no call "fly"`:   {"call": "fly"},
		"not the JSON":    {"call": "close", "id": "one"},
		"0 or in use":     {"call": "record", "id": 1},
		"nothing is open": {"call": "close", "id": 5},
		"is not waiting":  {"call": "fork", "id": 2, "spec": "run@3", "machine": keys{"checksum": true}},
		"has no machine":  {"call": "resume", "id": 2, "spec": "run"},
		"frames 0 to 5":   {"call": "read", "spec": "run", "to": 6},
		"as many":         {"call": "compare"},
	} {
		c := recording(5, nil)
		c.tell(call)
		c.frame(nil)
		c.tell(keys{"call": "close", "id": 1})
		folder, replies, _ := serve(t, c.sent)
		if h := verified(t, folder); h.Len() != 6 || !strings.Contains(replies, cause) {
			t.Errorf("%v leaves %d frames, and the client is told %q", call, h.Len(), replies)
		}
	}
}

// FuzzInbox reads any bytes as a client's. It makes no call, since those could name any file.
func FuzzInbox(f *testing.F) {
	f.Add(recording(2, keys{"flight": true}).sent)
	f.Fuzz(func(t *testing.T, sent []byte) {
		in, size := newInbox(t.Context(), bytes.NewReader(sent)), 0
		defer in.close()
		for {
			m, err := in.next()
			if size += len(m.body); size > len(sent) {
				t.Fatalf("%d bytes gave %d", len(sent), size)
			}
			known := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, protocol.ErrBroken)
			if err != nil && !known && !strings.Contains(err.Error(), "version") {
				t.Fatalf("it ended with %v", err)
			}
			if err != nil {
				return
			}
		}
	})
}
