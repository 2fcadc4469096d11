package movie

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
)

func written(t *testing.T, m *Movie, format Format, rom []byte) []byte {
	t.Helper()
	var b bytes.Buffer
	if _, err := Write(&b, m, format, libretro.ROM{Data: rom}); err != nil {
		t.Fatalf("%s as %s: %v", m.System, format, err)
	}
	return b.Bytes()
}

func member(t *testing.T, file []byte, name string) string {
	t.Helper()
	a, _ := openArchive(sourceOf(t.Context(), file))
	s, err := a.require(name)
	if err != nil {
		t.Fatal(err)
	}
	content, err := s.all()
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestEveryInputSurvivesEveryFormat(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, s := range systems {
		for _, format := range []Format{BizHawk, StableRetro, FCEUX, Script} {
			if format == FCEUX && s.name != "NES" {
				continue
			}
			for count := 1; count == 1 || count <= pad.Players && !s.handheld && (count <= retroPlayers || format != StableRetro); count++ {
				m := &Movie{Meta: Meta{System: s.name, Game: "Two\nlines", Author: "René"}}
				buttons, switches := buttonsOf(s.keys), true
				if format == StableRetro {
					m.Start, buttons, switches = []byte("state"), buttons&buttonsOf(snesKeys), false
				}
				for range 100 {
					in := pad.Input{Power: switches && rng.IntN(9) == 0, Reset: switches && !s.handheld && rng.IntN(9) == 0}
					for p := range count {
						in.Pads[p] = pad.Buttons(rng.Uint32()) & buttons
					}
					m.Frames.Add(in, 1+rng.Int64N(3))
				}
				got := mustParse(t, written(t, m, format, []byte("abc")))
				if summary(got) != summary(m) || got.Format != format || !bytes.Equal(got.Start, m.Start) || len(got.Notes) > 0 {
					t.Fatalf("%s as %s: %s, with notes %q", s.name, format, summary(got), got.Notes)
				}
				if format != Script && (got.System != s.name || got.Game != "Two lines" || got.Author != "René") {
					t.Errorf("%s as %s: %+v", s.name, format, got.Meta)
				}
				if hashed := format == BizHawk || format == FCEUX; hashed && (got.ROM.Check(libretro.ROM{Data: []byte("abc")}) != nil || got.ROM.Check(libretro.ROM{}) == nil) {
					t.Errorf("%s as %s: the ROM is %v", s.name, format, got.ROM)
				}
			}
		}
	}
}

func TestLogsAreWrittenAsTheEmulatorsWriteThem(t *testing.T) {
	m := mustParse(t, []byte(strings.ReplaceAll(nesWant, "; ", "\n")))
	m.System = "NES"
	if got := member(t, written(t, m, BizHawk, nil), bk2Log); got != savings["CRLF"](nesLog) {
		t.Errorf("BizHawk:\n%s", got)
	}
	const want = "port2 0\n|0|........|||\n|0|........|||\n|0|R......A|||\n|1|....T...|||\n|2|...U.S..|||\n"
	if got := string(written(t, m, FCEUX, nil)); !strings.HasPrefix(got, "version 3\n") || !strings.HasSuffix(got, want) {
		t.Errorf("FCEUX:\n%s", got)
	}
	m = mustParse(t, []byte("1 start l"))
	m.System, m.Start = "GBA", []byte("state")
	var b bytes.Buffer
	if notes, err := Write(&b, m, StableRetro, libretro.ROM{}); err != nil || len(notes) != 1 {
		t.Fatalf("a first frame that is not idle gave %q, %v", notes, err)
	}
	if got := member(t, b.Bytes(), bk2Log); !strings.HasPrefix(got, "[Input]\nP1 Up|") || !strings.Contains(got, "\n|..|....S...l.|\n") {
		t.Errorf("stable-retro:\n%s", got)
	}
}

func TestExportGivesBackWhatWasKept(t *testing.T) {
	gba := bk2Of("MovieVersion BizHawk v2.0\nPlatform GBA\nCore mGBA\nrerecordCount 7\n",
		gbaKey+"|    0,    0,    0,  100,.......A...|", "Subtitles.txt", "subtitle 1 hello")
	for _, file := range [][]byte{gba, []byte(binaryFM2)} {
		path := filepath.Join(t.TempDir(), "any name")
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := ReadFile(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		kept, _ := json.Marshal(m.Meta)
		later := &Movie{Frames: m.Frames}
		if err := json.Unmarshal(kept, &later.Meta); err != nil {
			t.Fatal(err)
		}
		got := mustParse(t, written(t, later, m.Format, nil))
		for _, f := range m.Fields.except("binary") {
			if !slices.Contains(got.Fields, f) {
				t.Errorf("%s lost %v", m.Format, f)
			}
		}
		if got.Fields, m.Fields = nil, nil; !reflect.DeepEqual(got, m) {
			t.Errorf("got %+v, want %+v", got, m)
		}
	}
}

func TestWhatAFormatCannotHoldIsNamedWithItsFrame(t *testing.T) {
	for _, c := range []struct {
		format                Format
		system, start, script string
		want                  string
	}{
		{FCEUX, "", "", "5 a\n1 a x", `frame 6: the fceux format cannot hold "x"`},
		{FCEUX, "SNES", "", "1 a", "frame 0: an .fm2 is for the NES"},
		{BizHawk, "GB", "", "2 a\n1 reset", `frame 3: the bizhawk format cannot hold "reset" for GB`},
		{BizHawk, "GBA", "", "2 a\n1 2:a", `frame 3: the bizhawk format cannot hold "2:a"`},
		{BizHawk, "NES", "", "999999999999 a", "limit of 256 MiB"},
		{BizHawk, "NES", "state", "1 a", "frame 0: the bizhawk format cannot hold a start"},
		{Script, "", "state", "1 a", "frame 0: the script format cannot hold a start"},
		{StableRetro, "NES", "", "1 -\n1 3:a", `frame 2: the stable-retro format cannot hold "3:a"`},
		{StableRetro, "NES", "state", "1 -\n1 power", `frame 2: the stable-retro format cannot hold "power"`},
	} {
		m := mustParse(t, []byte(c.script))
		m.System, m.Start = c.system, []byte(c.start)
		var b bytes.Buffer
		_, err := Write(&b, m, c.format, libretro.ROM{})
		wantError(t, err, c.want)
		if !errors.As(err, new(Problem)) || b.Len() > 0 {
			t.Errorf("%s: a %T, after %d bytes", c.want, err, b.Len())
		}
	}
}
