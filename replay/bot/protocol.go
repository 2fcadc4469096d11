package bot

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"
	"strconv"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/replay"
)

// protocolVersion is that of the messages in docs/bots.md.
const protocolVersion = 1

// A reply is any line from a bot. Its Type says which of the other fields count.
type reply struct {
	Type string `json:"type"`

	// ready
	RAM       []wanted `json:"ram"`
	Picture   bool     `json:"picture"`
	Stateless bool     `json:"stateless"`
	Saves     bool     `json:"saves"`

	// act
	Buttons []string                   `json:"buttons"`
	Input   *string                    `json:"input"`
	Writes  []poke                     `json:"writes"`
	Hold    *int64                     `json:"hold"`
	Meta    map[string]json.RawMessage `json:"meta"`
	Values  map[string]*float64        `json:"values"`
	Done    bool                       `json:"done"`

	// offer, pick
	Question string   `json:"question"`
	Options  []string `json:"options"`
	Pick     int      `json:"pick"`
	Note     string   `json:"note"`

	// saved, loaded
	Data    []byte `json:"data"`
	Refused bool   `json:"refused"`
}

// A place is somewhere in RAM, by region and offset or by bus address.
type place struct {
	Region  string  `json:"region"`
	Offset  int     `json:"offset"`
	Address *uint64 `json:"address"`
}

type wanted struct {
	place
	Size *int `json:"size"` // to the region's end if absent
}

type poke struct {
	place
	Data string `json:"data"`
}

// parseReply reads a line, which must be a message of one of the types.
func parseReply(line []byte, types ...string) (r reply, err error) {
	in := json.NewDecoder(bytes.NewReader(line))
	in.DisallowUnknownFields() // or a misspelt key would pass for a bot that holds nothing
	err = in.Decode(&r)
	if err == nil {
		_, end := in.Token()
		if !errors.Is(end, io.EOF) {
			err = errors.New("there is more after the first value")
		}
	}
	switch {
	case err != nil:
		return r, fmt.Errorf("it printed %s, which is not a message (%w); other output belongs on stderr", excerpt(line), err)
	case !slices.Contains(types, r.Type):
		return r, fmt.Errorf("it printed %s where a message with a type among %q was due", excerpt(line), types)
	}
	return r, nil
}

func excerpt(line []byte) string {
	const most = 80
	line = bytes.TrimSpace(line)
	if len(line) > most {
		return fmt.Sprintf("%#q...", line[:most])
	}
	return fmt.Sprintf("%#q", line)
}

// find returns the index of the region that holds size bytes at a place, and their offset.
func (p place) find(regions []replay.Region, size int) (region, offset int, err error) {
	if p.Address == nil {
		region, err = ram.FindOffset(regions, p.Region, p.Offset, size)
		return region, p.Offset, err
	}
	if p.Region != "" || p.Offset != 0 {
		return 0, 0, errors.New("given both by address and by region")
	}
	return ram.FindAddress(regions, *p.Address, size)
}

// action checks an act message against the machine.
func (r *reply) action(s *Setup) (a Action, err error) {
	switch {
	case r.Hold != nil && *r.Hold < 1:
		return a, fmt.Errorf("it asked to hold for %d frames, and the least is 1", *r.Hold)
	case r.Input == nil:
		a.Input, err = padInput(r.Buttons, &s.Machine)
	case len(r.Buttons) > 0:
		err = errors.New("it gave both buttons and input")
	default:
		a.Input, err = hex.DecodeString(*r.Input)
		if err != nil {
			err = fmt.Errorf("its input is not hexadecimal: %w", err)
		}
	}
	if err != nil {
		return a, err
	}
	for _, w := range r.Writes {
		data, err := hex.DecodeString(w.Data)
		if err != nil {
			return a, fmt.Errorf("the data of a write is not hexadecimal: %w", err)
		}
		region, offset, err := w.find(s.Regions, len(data))
		if err != nil {
			return a, fmt.Errorf("a write is %w", err)
		}
		a.Writes = append(a.Writes, replay.Write{Region: s.Regions[region].Name, Offset: offset, Data: data})
	}
	if len(r.Meta) > 0 {
		a.Meta = map[string]string{}
	}
	for key, raw := range r.Meta {
		var value string // which null leaves empty
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		a.Meta[key] = value
	}
	for name, v := range r.Values {
		if v == nil {
			continue
		}
		if a.Values == nil {
			a.Values = map[string]float64{}
		}
		a.Values[name] = *v
	}
	a.Done = r.Done
	return a, nil
}

func padInput(words []string, machine *emu.Info) ([]byte, error) {
	if len(words) == 0 {
		return nil, nil
	}
	in, err := pad.Parse(words...)
	if err != nil {
		return nil, err
	}
	for player, held := range in.Pads {
		for _, button := range held.Names() {
			if player >= max(machine.Players, 1) {
				return nil, fmt.Errorf("it held %q on pad %d, which the machine lacks", button, player+1)
			}
			if !slices.Contains(machine.Buttons, button) {
				return nil, fmt.Errorf("it held %q, and the machine's buttons are %q", button, machine.Buttons)
			}
		}
	}
	return in.Append(nil), nil
}

func startMessage(s *Setup) ([]byte, error) {
	type region struct {
		Name    string `json:"name"`
		Address uint64 `json:"address"`
		Size    int    `json:"size"`
	}
	m := struct {
		Type        string            `json:"type"`
		Protocol    int               `json:"protocol"`
		Seed        uint64            `json:"seed"`
		Meta        map[string]string `json:"meta"`
		Attachments map[string]string `json:"attachments"`
		Machine     string            `json:"machine"`
		System      string            `json:"system"`
		FrameRate   float64           `json:"frame_rate"`
		Players     int               `json:"players"`
		Buttons     []string          `json:"buttons"`
		Regions     []region          `json:"regions"`
	}{
		"start", protocolVersion, s.Seed, s.Meta, map[string]string{}, s.Machine.Name, s.Machine.System,
		s.Machine.FrameRate.PerSecond(), s.Machine.Players, append([]string{}, s.Machine.Buttons...), []region{},
	}
	for name, data := range s.Attachments {
		m.Attachments[name] = base64.StdEncoding.EncodeToString(data)
	}
	for _, r := range s.Regions {
		m.Regions = append(m.Regions, region(r))
	}
	return json.Marshal(m)
}

// appendFrame appends a frame message, up to where the picture may follow. It is
// put together by hand because it is sent thousands of times a second.
func appendFrame(b []byte, t *Turn, watches []watch, machine *emu.Info) []byte {
	b = strconv.AppendInt(append(b, `{"type":"frame","frame":`...), int64(t.Frame), 10)
	b = strconv.AppendBool(append(b, `,"live":`...), t.Live)
	if t.NewSeed {
		b = strconv.AppendUint(append(b, `,"seed":`...), t.Seed, 10)
	}
	if t.NewMeta {
		meta, _ := json.Marshal(t.Meta) // strings always encode
		b = append(append(b, `,"meta":`...), meta...)
	}
	b = append(b, `,"human":[`...)
	in, err := pad.Decode(t.Human)
	if err == nil && machine.InputFormat == pad.Format {
		for _, word := range in.Words() {
			b = append(strconv.AppendQuote(b, word), ',')
		}
	}
	b = endList(b)
	if len(t.Human) > 0 {
		b = append(hex.AppendEncode(append(b, `,"human_input":"`...), t.Human), '"')
	}
	b = append(b, `,"ram":[`...)
	for i := range watches {
		for offset, data := range watches[i].changes(t.RAM) {
			b = strconv.AppendInt(append(b, '['), int64(i), 10)
			b = strconv.AppendInt(append(b, ','), int64(offset), 10)
			b = append(hex.AppendEncode(append(b, `,"`...), data), `"],`...)
		}
	}
	return endList(b)
}

// endList closes a list whose items each end with a comma.
func endList(b []byte) []byte { return append(bytes.TrimSuffix(b, []byte{','}), ']') }

// appendPicture appends the last field of a message.
func appendPicture(b []byte, picture *image.RGBA) []byte {
	if picture == nil {
		return append(b, `,"picture":null`...)
	}
	bounds := picture.Bounds()
	rgb := make([]byte, 0, 3*bounds.Dx()*bounds.Dy())
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for row := picture.Pix[picture.PixOffset(bounds.Min.X, y):][:4*bounds.Dx()]; len(row) >= 4; row = row[4:] {
			rgb = append(rgb, row[0], row[1], row[2])
		}
	}
	b = fmt.Appendf(b, `,"picture":{"width":%d,"height":%d,"rgb":"`, bounds.Dx(), bounds.Dy())
	return append(base64.StdEncoding.AppendEncode(b, rgb), `"}`...)
}
