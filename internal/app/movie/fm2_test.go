package movie

import (
	"errors"
	"strings"
	"testing"

	"github.com/reel/reel/emu/libretro"
)

const (
	fm2Head = "version 3\nromFilename A Game\nromChecksum base64:kAFQmDzST7DWlj99KOF/cg==\nport0 1\nport1 1\nport2 0\n" +
		"comment a|b\ncomment author René\n"
	textFM2   = fm2Head + "|2|........|........||\n|0|        |........||\n|0|R......A|.L......||\n|1|....T...|..DU.SB.||\n"
	binaryFM2 = fm2Head + "binary 1\n|\x02\x00\x00" + "\x00\x00\x00" + "\x00\x81\x40" + "\x01\x08\x36"
	fm2Want   = "1 power; 1 -; 1 right a 2:left; 1 start 2:up 2:down 2:b 2:select reset"
)

func TestFM2ReadsAlikeHoweverItIsSaved(t *testing.T) {
	files := map[string]string{"binary": binaryFM2}
	for name, save := range savings {
		files[name] = save(textFM2)
	}
	for name, file := range files {
		wantSummary(t, name, []byte(file), fm2Want)
		m := mustParse(t, []byte(file))
		if m.Format != FCEUX || !strings.EqualFold(m.Author, "René") || !strings.EqualFold(m.Game, "A Game") {
			t.Errorf("%s: %+v", name, m.Meta)
		}
		if !strings.HasSuffix(name, "case") && m.ROM != hashOf("md5", []byte("abc")) {
			t.Errorf("%s: the ROM is %v", name, m.ROM)
		}
	}
}

func TestFM2Devices(t *testing.T) {
	zap := func(trigger string) string { return "\x00\x01" + "\x10\x10" + trigger + strings.Repeat("\x00", 9) }
	for body, want := range map[string]string{
		"fourscore 1\n|0|.......A|........|......B.|R.......||":     "1 a 3:b 4:right",
		"fourscore 1\nbinary 1\n|\x00\x01\x00\x02\x80":              "1 a 3:b 4:right",
		"port0 0\nport1 1\nbinary 1\n|\x00\x7c":                     "1 2:up 2:down 2:left 2:start 2:select",
		"length 1\n|0|.......A|||\n|0|......B.|||":                  "1 a",
		"port0 1\nlength 1\nbinary 1\n|\x00\x01more":                "1 a",
		"port1 2\n|0||  9   9 0 0 0||\n|0||  9   9 1 0 0||":         "2 -; frame 2: a zapper in port 2",
		"port1 2\n|0||  9   9 0 0 0||":                              "1 -; frame 1: a zapper in port 2",
		"port0 1\nport1 2\nbinary 1\n|" + zap("\x00") + zap("\x01"): "2 a; frame 2: a zapper in port 2",
		"|0||||\n|8||||\n|17||||":                                   "2 -; 1 reset; frame 2: a change of disk; frame 3: an arcade cabinet's coin or service switch",
		"microphone 1\n|0||....T...||":                              "1 2:start; frame 1: the microphone",
		"savestate base64:AAAA\n|0||||":                             "1 -; frame 0: a start from an FCEUX save state, which no libretro core can load",
	} {
		wantSummary(t, body, []byte("version 3\n"+body), want)
	}
}

func TestBadFM2(t *testing.T) {
	for cut := 1; cut < len("|1|....T...|..DU.SB.||"); cut++ {
		if _, err := Parse(t.Context(), []byte(textFM2[:len(textFM2)-1-cut])); !errors.Is(err, ErrCutOff) {
			t.Errorf("without %d bytes: %v", cut, err)
		}
	}
	for file, want := range map[string]string{
		binaryFM2[:len(binaryFM2)-1]:       "cut off in frame 4",
		"version 3\nlength 2\n|0||||":      "1 frames of the 2",
		"version 1\n|0||||":                `version "1"`,
		"version 3\n|x||||":                "line 2: the commands",
		"version 3\n|0|....|||":            "line 2: a pad has 8 columns",
		"version 3\n|0||||\n0|.......A|||": "line 3: a frame starts with |",
		fm2Head:                            "no frames",
	} {
		_, err := Parse(t.Context(), []byte(file))
		wantError(t, err, want)
	}
}

func TestROMsMatchWithOrWithoutTheirHeaders(t *testing.T) {
	bank := strings.Repeat("p", 1<<14)
	ines := func(banks string) string { return "NES\x1a" + banks + strings.Repeat("\x00", 11) }
	for _, c := range []struct{ hashed, file string }{
		{"abc", "abc"},
		{bank, ines("\x01") + bank},
		{ines("\x01") + bank, ines("\x01") + bank},
		{bank, ines("\x01") + bank + "a title"},
		{bank + bank + bank + strings.Repeat("\xff", 1<<14), ines("\x03") + bank + bank + bank},
		{bank, strings.Repeat("h", 512) + bank},
	} {
		for _, algorithm := range []string{"sha1", "md5", "crc32"} {
			h := hashOf(algorithm, []byte(c.hashed))
			if err := h.Check(libretro.ROM{Data: []byte(c.file)}); err != nil {
				t.Error(err)
			}
			if err := h.Check(libretro.ROM{Data: []byte(strings.NewReplacer("pp", "pq", "b", "c").Replace(c.file))}); !errors.Is(err, ErrWrongROM) {
				t.Errorf("another ROM: %v", err)
			}
		}
	}
	if err := (ROMHash{}).Check(libretro.ROM{Data: []byte("any")}); err != nil {
		t.Error(err)
	}
}

func FuzzFM2(f *testing.F) { fuzz(f, asIs, textFM2, binaryFM2) }
