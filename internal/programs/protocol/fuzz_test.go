package protocol

import (
	"bytes"
	"errors"
	"io"
	"math"
	"runtime"
	"testing"
)

func sampleFrame() []byte {
	body := le.AppendUint64(le.AppendUint32(nil, 7), 99)
	body = le.AppendUint32(append(body, flagState, 1), 2)
	body = le.AppendUint64(append(body, "\x06reward"...), math.Float64bits(1.5))
	return append(body, "instate"...)
}

func TestAFrameIsReadAsTheManualLaysItOut(t *testing.T) {
	f, err := ParseFrame(sampleFrame())
	values := map[string]float64{}
	for name, value := range f.Values {
		values[string(name)] = value
	}
	if err != nil || f.ID != 7 || f.Checksum != 99 || string(f.Input) != "in" || string(f.State) != "state" || values["reward"] != 1.5 {
		t.Errorf("got %+v with %v, %v", f, values, err)
	}
	for size := range len(sampleFrame()) - len("state") {
		if _, err := ParseFrame(sampleFrame()[:size]); !errors.Is(err, ErrBroken) {
			t.Errorf("cut to %d bytes it gives %v", size, err)
		}
	}
}

func TestASizeThatLiesCostsLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := NewReader(bytes.NewReader([]byte("R\x00\x00\x00\x40ab"))).Answer(nil, MaxBody)
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || took > 32<<20 {
		t.Errorf("got %v after allocating %d bytes", err, took)
	}
}

// FuzzMessages reads any bytes as the other side's, and each body in every way that one is read.
func FuzzMessages(f *testing.F) {
	f.Add(AppendMessage(Greeting(), Frame, sampleFrame()))
	f.Add(AppendParts(Greeting(), Call, []byte(`{"call":"flush"}`), []byte("state")))
	f.Add(AppendMessage(AppendMessage(Greeting(), Input, []byte("\x01\x00\x00\x00a")), Failed, []byte("\x01no")))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := NewReader(bytes.NewReader(data))
		if r.Greeting() != nil {
			return
		}
		for read := Greeting(); ; {
			kind, size, err := r.Header()
			if err != nil {
				return
			}
			body, err := r.Body(nil, size, 1<<20)
			if err != nil {
				return
			}
			if read = AppendMessage(read, kind, body); !bytes.HasPrefix(data, read) {
				t.Fatalf("%q was read as %q", data, read)
			}
			checkBody(t, kind, body)
		}
	})
}

func checkBody(t *testing.T, kind Type, body []byte) {
	if parts, err := ParseParts(body); err == nil && !bytes.Equal(AppendParts(nil, kind, parts...), AppendMessage(nil, kind, body)) {
		t.Errorf("%q was split into %q", body, parts)
	}
	if ParseFailure(body) == nil {
		t.Errorf("%q is no failure", body)
	}
	f, err := ParseFrame(body)
	if err != nil {
		return
	}
	size := frameValuesAt + len(f.Input) + len(f.State)
	for name := range f.Values {
		size += 1 + len(name) + 8
	}
	bare, err := ParseFrame(WithoutState(body))
	if size != len(body) || err != nil || bare.State != nil || !bytes.Equal(bare.Input, f.Input) {
		t.Errorf("%q was read as %+v, and without its state as %+v, %v", body, f, bare, err)
	}
}

// scripted answers every request with the next of some answers.
type scripted struct{ *Reader }

func (s scripted) Ask(dst []byte, t Type, _ []byte, limit int) ([]byte, error) {
	if !bytes.Contains([]byte("snrkpmwi"), []byte{byte(t)}) {
		panic("a request of no known type")
	}
	return s.Answer(dst, min(limit, 1<<20))
}

func (scripted) Close() error { return nil }

// FuzzMachine restores any state on a machine that gives any answers.
func FuzzMachine(f *testing.F) {
	sum := AppendMessage(nil, Done, make([]byte, 8))
	picture := AppendMessage(nil, Done, []byte("\x01\x00\x00\x00\x01\x00\x00\x00rgba"))
	f.Add((&trail{start: []byte("s"), messages: AppendMessage(nil, Step, []byte("a"))}).appendState(nil), bytes.Join([][]byte{sum, sum, picture, sum}, nil))
	f.Fuzz(func(t *testing.T, state, answers []byte) {
		m, err := NewMachine(scripted{NewReader(bytes.NewReader(answers))}, Description{Checksum: true, Picture: true, RAM: []Region{{"ram", 0, 8}}})
		if err != nil {
			t.Fatal(err)
		}
		_ = m.Restore(state)
		if p := m.draw(); p.Rect.Empty() || len(p.Pix) != 4*p.Rect.Dx()*p.Rect.Dy() {
			t.Errorf("a picture of %v has %d bytes", p.Rect, len(p.Pix))
		}
		if ram := m.RAM(); len(ram[0].Data) != 8 {
			t.Errorf("the RAM is %v", ram)
		}
	})
}
