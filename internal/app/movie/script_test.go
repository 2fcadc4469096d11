package movie

import (
	"testing"

	"github.com/reel/reel/emu"
)

const script = "# café\n60 -\n6 start\n30 right a # jump\n12 right 2:left\n1 reset\n1 power\n"

func TestScriptsReadAlikeHoweverTheyAreTyped(t *testing.T) {
	const want = "60 -; 6 start; 30 right a; 12 right 2:left; 1 reset; 1 power"
	for name, save := range savings {
		wantSummary(t, name, []byte(save(script)), want)
	}
	wantSummary(t, "loose", []byte("50\n10,–\n,,\n 6start\n30,Right+A\n12\tright , 2 : LEFT\n01 reset\n1 power\n\x1a"), want)
}

func TestAHugeCountIsOneRun(t *testing.T) {
	m := mustParse(t, []byte("900000000000 a\n2 b"))
	if m.Frames.Len() != 900000000002 || m.Frames.count != 2 {
		t.Errorf("got %s", summary(m))
	}
	for frame, in := range m.Frames.All() {
		if frame != 1 || in.String() != "a" {
			t.Errorf("the first frame is %d, holding %v", frame, in)
		}
		break
	}
}

func TestScriptMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"1 a\r\n\r\n2 jump":      `line 3: unknown button "jump"`,
		"right 30":               "line 1: a line starts with a whole number",
		"2:left":                 "line 1: a line starts",
		"1 a\n-5 a":              "line 2: a line starts",
		"1.5 a":                  "line 1: a line starts",
		"0 a":                    "line 1: the number of frames",
		"1,000 a":                `line 1: unknown button "000"`,
		"99999999999999999999 a": "line 1: the number of frames",
		"1099511627776 a\n1 b":   "line 2: the movie is too large",
		"1 5:a":                  "line 1: unknown player",
		"# nothing":              "no frames",
		"\xff\xfe1\x00 \x00a":    "line 1: unknown button \"\ufffd\"", // half a character
	} {
		_, err := Parse(t.Context(), []byte(text))
		wantError(t, err, want)
		_, err = ParseScript(t.Context(), []byte(text))
		wantError(t, err, want)
	}
}

func TestCheckNamesWhatTheMachineLacks(t *testing.T) {
	nes := emu.Info{System: "NES", Buttons: []string{"a", "b"}, Players: 2}
	wantError(t, mustParse(t, []byte("5 a\n\n5 a reset\n5 2:x\n5 y")).Check(nes), `line 4: the NES has no button "2:x"`)
	wantError(t, mustParse(t, []byte("5 a\n5 3:a")).Check(nes), "line 2: the NES has no player 3")
	wantError(t, mustParse(t, []byte(textFM2)).Check(nes), `frame 3: the NES has no button "right"`)
	wantError(t, mustParse(t, []byte("5 a")).Check(emu.Info{InputFormat: "ops"}), `takes "ops" inputs`)
	for text, machine := range map[string]emu.Info{"5 2:b power": nes, "5 4:r3": {}} {
		if err := mustParse(t, []byte(text)).Check(machine); err != nil {
			t.Error(err)
		}
	}
}

func FuzzScript(f *testing.F) { fuzz(f, asIs, script, savings["UTF-16LE"](script)) }
