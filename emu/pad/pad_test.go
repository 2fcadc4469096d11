package pad_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reel/reel/emu/pad"
)

type pads = [pad.Players]pad.Buttons

// Recordings hold these bytes, so they can never change.
func TestEncoding(t *testing.T) {
	for want, in := range map[string]pad.Input{
		"":                   {},
		"80":                 {Pads: pads{pad.Right}},
		"0101":               {Pads: pads{pad.A | pad.B}},
		"000001":             {Reset: true},
		"000002":             {Power: true},
		"00000040":           {Pads: pads{1: pad.Left}},
		"080000000010000080": {Pads: pads{pad.Start, 0, pad.Up, pad.R3}},
	} {
		if got := fmt.Sprintf("%x", in.Append([]byte{0})); got != "00"+want {
			t.Errorf("%v appended to 00 is %s, want 00%s", in, got, want)
		}
	}
}

func TestButtonsHaveLibretrosNumbers(t *testing.T) {
	for id, name := range strings.Fields("B Y Select Start Up Down Left Right A X L R L2 R2 L3 R3") {
		if got, err := pad.Named(name); err != nil || got != 1<<id {
			t.Errorf("Named(%q) = %#x, %v; want bit %d", name, got, err, id)
		}
	}
}

func TestBytesAndWordsRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		in := pad.Input{Reset: rng.IntN(4) == 0, Power: rng.IntN(4) == 0}
		for p := range in.Pads {
			in.Pads[p] = pad.Buttons(rng.Uint32()&rng.Uint32()) * pad.Buttons(rng.IntN(2))
		}
		short := in.Append(nil)
		for _, b := range [][]byte{short, append(short, make([]byte, pad.Size-len(short))...)} {
			if got, err := pad.Decode(b); err != nil || got != in {
				t.Fatalf("Decode(%x) = %v, %v; want %v", b, got, err, in)
			}
		}
		if got, err := pad.Parse(strings.Fields(strings.ToUpper(in.String()))...); err != nil || got != in {
			t.Fatalf("Parse(%q) = %v, %v", in, got, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for word, want := range map[string]string{
		"jump": `button "jump"`, "5:a": `player in "5:a"`, "0:a": "player", "12:a": "player", ":a": "player",
		"2:": `button ""`, "2:reset": `button "reset"`,
	} {
		if _, err := pad.Parse("a", word); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want %q", word, err, want)
		}
	}
	for want, input := range map[string][]byte{"has 10": bytes.Repeat([]byte{0}, pad.Size+1), "switches": {0, 0, 4}} {
		if _, err := pad.Decode(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Decode(%x) = %v, want %q", input, err, want)
		}
	}
}

func ExampleParse() {
	in, err := pad.Parse("1:A", "Right", "2:left", "reset")
	fmt.Println(in, err)
	fmt.Println(pad.Input{})
	// Output:
	// right a 2:left reset <nil>
	// -
}
