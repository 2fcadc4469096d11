// Package pad encodes what is held on up to four game pads, and the console's
// reset and power switches, as the input bytes of a machine.
package pad

import (
	"bytes"
	"fmt"
	"strings"
)

// Format is the InputFormat of machines that take these inputs.
const Format = "pad"

// Players is the number of pads in an Input.
const Players = 4

// Size is the length of the longest encoded Input.
const Size = 1 + 2*Players

// Buttons is a set of buttons on one pad.
type Buttons uint16

// The buttons, numbered as libretro numbers them.
const (
	B Buttons = 1 << iota
	Y
	Select
	Start
	Up
	Down
	Left
	Right
	A
	X
	L
	R
	L2
	R2
	L3
	R3
)

// names lists the buttons in the order in which they are printed.
var names = []struct {
	name   string
	button Buttons
}{
	{"up", Up}, {"down", Down}, {"left", Left}, {"right", Right},
	{"a", A}, {"b", B}, {"x", X}, {"y", Y},
	{"l", L}, {"r", R}, {"l2", L2}, {"r2", R2}, {"l3", L3}, {"r3", R3},
	{"start", Start}, {"select", Select},
}

// Named returns the set of the named buttons. Letter case is ignored.
func Named(buttons ...string) (Buttons, error) {
	var set Buttons
next:
	for _, b := range buttons {
		for _, n := range names {
			if strings.EqualFold(b, n.name) {
				set |= n.button
				continue next
			}
		}
		return 0, fmt.Errorf("unknown button %q (the buttons are %s)", b, strings.Join((^Buttons(0)).Names(), " "))
	}
	return set, nil
}

// Names returns the names of the buttons in the set.
func (b Buttons) Names() []string {
	var out []string
	for _, n := range names {
		if b&n.button != 0 {
			out = append(out, n.name)
		}
	}
	return out
}

// An Input is everything held during one frame. Reset and Power act before
// the frame runs.
type Input struct {
	Pads  [Players]Buttons
	Reset bool
	Power bool // switch the console off and on again
}

const (
	resetBit = 1 << iota
	powerBit
)

// Append appends the input's bytes to dst: the first pad, a byte of switches,
// then the other pads, little-endian and without trailing zeros. So an idle
// frame is empty, and equal inputs have equal bytes.
func (in Input) Append(dst []byte) []byte {
	var b [Size]byte
	for p, held := range in.Pads {
		b[offset(p)], b[offset(p)+1] = byte(held), byte(held>>8)
	}
	if in.Reset {
		b[2] |= resetBit
	}
	if in.Power {
		b[2] |= powerBit
	}
	return append(dst, bytes.TrimRight(b[:], "\x00")...)
}

func offset(player int) int { return 2*player + min(player, 1) }

// Decode reads what Append wrote. Trailing zeros are allowed, up to Size.
func Decode(input []byte) (Input, error) {
	if len(input) > Size {
		return Input{}, fmt.Errorf("a pad input has at most %d bytes, and this one has %d", Size, len(input))
	}
	var b [Size]byte
	copy(b[:], input)
	if b[2]&^(resetBit|powerBit) != 0 {
		return Input{}, fmt.Errorf("a pad input has unknown switches %#02x", b[2])
	}
	in := Input{Reset: b[2]&resetBit != 0, Power: b[2]&powerBit != 0}
	for p := range in.Pads {
		in.Pads[p] = Buttons(b[offset(p)]) | Buttons(b[offset(p)+1])<<8
	}
	return in, nil
}

// Words returns the input as the words of an input script, such as "right",
// "2:left" and "reset".
func (in Input) Words() []string {
	var words []string
	for p, held := range in.Pads {
		for _, name := range held.Names() {
			if p > 0 {
				name = fmt.Sprintf("%d:%s", p+1, name)
			}
			words = append(words, name)
		}
	}
	if in.Reset {
		words = append(words, "reset")
	}
	if in.Power {
		words = append(words, "power")
	}
	return words
}

// String returns the input's words, or "-" when nothing is held.
func (in Input) String() string {
	if in == (Input{}) {
		return "-"
	}
	return strings.Join(in.Words(), " ")
}

// Parse returns the input that the words name. It is the inverse of Words,
// ignores letter case, and takes "-" for nothing and "1:" for the first pad.
func Parse(words ...string) (Input, error) {
	var in Input
	for _, w := range words {
		switch strings.ToLower(w) {
		case "-":
		case "reset":
			in.Reset = true
		case "power":
			in.Power = true
		default:
			player := 0
			if number, name, ok := strings.Cut(w, ":"); ok {
				if len(number) != 1 || number[0] < '1' || number[0] >= '1'+Players {
					return Input{}, fmt.Errorf("unknown player in %q (players are 1 to %d)", w, Players)
				}
				player, w = int(number[0]-'1'), name
			}
			b, err := Named(w)
			if err != nil {
				return Input{}, err
			}
			in.Pads[player] |= b
		}
	}
	return in, nil
}
