package viewer

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay"
)

// Bounds on what one frame shows.
const (
	ramWindow = 256 // bytes
	ramParts  = 128 // in the map of a region's changes
	maxItems  = 1024
	maxBytes  = 64 // of one write or input
	maxText   = 16 << 10
)

// A frameHead is the JSON part of the answer to a seek.
type frameHead struct {
	ID         int64        `json:"id"`
	Branch     string       `json:"branch"`
	Frame      replay.Frame `json:"frame"`
	Width      int          `json:"width"`
	Height     int          `json:"height"`
	SoundRate  float64      `json:"sound_rate,omitempty"`
	Unplayable string       `json:"unplayable,omitempty"`
	Diverged   replay.Frame `json:"diverged,omitempty"`
	Input      held         `json:"input"`
	Human      held         `json:"human"`
	Writes     []write      `json:"writes,omitempty"`
	Decided    replay.Frame `json:"decided,omitempty"`
	Decisions  []decision   `json:"decisions,omitempty"`
	RAM        *window      `json:"ram,omitempty"`
	World      *world       `json:"world,omitempty"`
}

// held is an input: the words of an input script, and any bytes that are not a pad's.
type held struct {
	Buttons []string `json:"buttons,omitempty"`
	Hex     string   `json:"hex,omitempty"`
}

type write struct {
	Region string `json:"region"`
	Offset int    `json:"offset"`
	Hex    string `json:"hex"`
}

type decision struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
	Pick     int      `json:"pick"`
	Note     string   `json:"note"`
}

type window struct {
	Regions []region `json:"regions"`
	Region  int      `json:"region"`
	Offset  int      `json:"offset"`
	Bytes   []byte   `json:"bytes"`
	Before  []byte   `json:"before,omitempty"`
	Changed []int    `json:"changed,omitempty"` // which of the region's parts
	Firsts  []int    `json:"firsts,omitempty"`  // the offset of the first changed byte in each of those
}

type region struct {
	Name    string `json:"name"`
	Address uint64 `json:"address,string"`
	Size    int    `json:"size"`
}

type world struct {
	Bodies  []body  `json:"bodies"`
	Queries []probe `json:"queries"`
}

type point [2]float64

type body struct {
	Ordinal  uint64   `json:"ordinal"`
	Kind     string   `json:"kind"`
	Position point    `json:"position"`
	Velocity point    `json:"velocity"`
	Bounds   [2]point `json:"bounds"`
}

// A probe is an [emu.Query].
type probe struct {
	Label string `json:"label"`
	From  point  `json:"from"`
	To    point  `json:"to"`
	Hits  []hit  `json:"hits"`
}

type hit struct {
	Body uint64 `json:"body"`
	At   point  `json:"at"`
}

// head describes the still, with the part of RAM that r asks for. A frame
// without decisions of its own gets those of the recalled entry.
func (s *still) head(r request, info emu.Info, recalled replay.Logged) frameHead {
	h := frameHead{
		ID: r.ID, Branch: s.branch, Frame: s.frame, Width: s.picture.Rect.Dx(), Height: s.picture.Rect.Dy(),
		Input: heldOf(s.entry.Input, info), Human: heldOf(s.entry.Human, info), RAM: s.window(r.Region, r.Offset),
		Writes: convert(s.entry.Writes, func(w replay.Write) write { return write{w.Region, w.Offset, clipHex(w.Data)} }),
	}
	if len(s.entry.Decisions) > 0 {
		recalled = replay.Logged{Entry: s.entry, Frame: s.frame}
	}
	h.Decided, h.Decisions = recalled.Frame, convert(recalled.Decisions, func(d replay.Decision) decision {
		return decision{clip(d.Question), convert(d.Options, clip), d.Pick, clip(d.Note)}
	})
	if r.Sound && len(s.sound) > 0 && s.soundRate > 0 && !math.IsInf(s.soundRate, 0) {
		h.SoundRate = s.soundRate
	}
	if s.inspected {
		h.World = &world{convert(s.bodies, bodyOf), convert(s.queries, probeOf)}
	}
	return h
}

// appendFrame appends the binary message: the head's length, the head, the
// pixels and the samples.
func (s *still) appendFrame(dst []byte, h frameHead) ([]byte, error) {
	text, err := json.Marshal(h)
	if err != nil {
		return dst, err
	}
	for len(text)%4 != 0 { // typed arrays must be aligned
		text = append(text, ' ')
	}
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(text)))
	dst = append(append(dst, text...), s.picture.Pix...)
	if h.SoundRate == 0 {
		return dst, nil
	}
	return binary.Append(dst, binary.LittleEndian, s.sound)
}

func (s *still) window(i, offset int) *window {
	if len(s.ram) == 0 {
		return nil
	}
	i = max(0, min(i, len(s.ram)-1))
	now := s.ram[i].Data
	offset = max(0, min(offset, len(now)))
	end := min(offset+ramWindow, len(now))
	w := &window{
		Regions: convert(s.ram, func(r emu.Region) region { return region{r.Name, r.Address, len(r.Data)} }),
		Region:  i, Offset: offset, Bytes: append([]byte{}, now[offset:end]...),
	}
	if i >= len(s.before) || len(s.before[i].Data) != len(now) {
		return w
	}
	before := s.before[i].Data
	w.Before = slices.Clone(before[offset:end])
	for part := range ramParts {
		from, to := part*len(now)/ramParts, (part+1)*len(now)/ramParts
		if bytes.Equal(now[from:to], before[from:to]) {
			continue
		}
		for now[from] == before[from] {
			from++
		}
		w.Changed, w.Firsts = append(w.Changed, part), append(w.Firsts, from)
	}
	return w
}

func heldOf(input []byte, info emu.Info) held {
	if takesPads(info) {
		n := min(len(input), pad.Size)
		in, err := pad.Decode(input[:n])
		if err == nil {
			return held{in.Words(), clipHex(input[n:])}
		}
	}
	return held{Hex: clipHex(input)}
}

// takesPads reports whether a machine's inputs start with those of package pad.
func takesPads(info emu.Info) bool { return info.InputFormat == pad.Format }

func bodyOf(b emu.Body) body {
	return body{b.Ordinal, b.Kind, pointOf(b.Position), pointOf(b.Velocity), [2]point{pointOf(b.Bounds.Min), pointOf(b.Bounds.Max)}}
}

func probeOf(q emu.Query) probe {
	return probe{q.Label, pointOf(q.From), pointOf(q.To), convert(q.Hits, func(h emu.Hit) hit { return hit{h.Body, pointOf(h.At)} })}
}

// pointOf rounds a point. A world that has blown up must still be shown, and
// JSON has no NaN or infinity.
func pointOf(p emu.Point) point {
	round := func(v float64) float64 {
		if math.IsNaN(v) {
			return 0
		}
		return math.Round(max(-1e12, min(v, 1e12))*1000) / 1000
	}
	return point{round(p.X), round(p.Y)}
}

// convert maps the first maxItems items, and never returns nil.
func convert[From, To any](items []From, f func(From) To) []To {
	out := make([]To, min(len(items), maxItems))
	for i := range out {
		out[i] = f(items[i])
	}
	return out
}

func clip(s string) string {
	if len(s) <= maxText {
		return s
	}
	return strings.ToValidUTF8(s[:maxText], "") + "…"
}

func clipHex(data []byte) string {
	if len(data) <= maxBytes {
		return hex.EncodeToString(data)
	}
	return hex.EncodeToString(data[:maxBytes]) + "…"
}
