package movie

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"
)

const (
	nesHeader = "MovieVersion BizHawk v2.0\nAuthor René\nPlatform NES\nGameName A Game\nSHA1 A9993E364706816ABA3E25717850C26C9CD0D89D\n"
	nesKey    = "LogKey:#Power|Reset|#P1 Up|P1 Down|P1 Left|P1 Right|P1 Start|P1 Select|P1 B|P1 A|\n"
	nesFrames = "|..|........|\n|..|........|\n|..|...R...A|\n|.r|....S...|\n|P.|U....s..|\n"
	nesLog    = "[Input]\n" + nesKey + nesFrames + "[/Input]\n"
	nesWant   = "2 -; 1 right a; 1 start reset; 1 up select power"

	gbaKey = "LogKey:#Tilt X|Tilt Y|Tilt Z|Light Sensor|Up|Down|Left|Right|Start|Select|B|A|L|R|Power|\n"

	retroHeader = "MovieVersion Retro\nAuthor ?\nPlatform GbAdvance\nGameName Game-GbAdvance\nSHA1 ?\n"
	retroText   = "[Input]\nP1 R|P1 L|P1 A|P1 Right|P1 Left|P1 Start|P1 Select|\n|..|.......|\n|..|r...LS.|\n|..|.lAR..s|\n[/Input]"
	retroWant   = "1 -; 1 left r start; 1 right a l select"
)

func TestBK2TextReadsAlikeHoweverItIsSaved(t *testing.T) {
	for name, save := range savings {
		data := bk2Of(save(nesHeader), save(nesLog))
		wantSummary(t, name, data, nesWant)
		m := mustParse(t, data)
		if m.Format != BizHawk || m.System != "NES" || !strings.EqualFold(m.Author, "René") ||
			!strings.EqualFold(m.Game, "A Game") || m.ROM != hashOf("sha1", []byte("abc")) {
			t.Errorf("%s: %+v", name, m.Meta)
		}
		data = bk2Of(save(retroHeader), save(retroText), "Core.bin", "state")
		wantSummary(t, name, data, retroWant)
		m = mustParse(t, data)
		if m.Format != StableRetro || m.System != "GBA" || m.Author != "" || string(m.Start) != "state" || len(m.Notes) > 0 {
			t.Errorf("%s: %+v", name, m)
		}
	}
}

func TestIrregularLogsReadAsTheCleanOne(t *testing.T) {
	swap := strings.NewReplacer("Power|Reset", "Reset|Power", "|.r|", "|r.|", "|P.|", "|.P|").Replace
	for name, log := range map[string]string{
		"reset first":               swap(nesLog),
		"empty LogKey":              "[Input]\nLogKey:\n" + nesFrames + "[/Input]",
		"empty LogKey, reset first": swap("LogKey:\n" + nesFrames),
		"no [Input]":                nesKey + nesFrames,
		"empty last group":          nesKey + strings.ReplaceAll(nesFrames, "|\n", "||\n"),
		"first frame regrouped":     nesKey + strings.Replace(nesFrames, "|..|........|", "|..........|", 1),
		"first frame wider":         nesKey + strings.Replace(nesFrames, "|\n", "|........|\n", 1),
		"first frame narrower":      nesKey + strings.Replace(nesFrames, "........|", "", 1),
		"other letters":             strings.Replace(nesLog, "...R...A", "...→...1", 1),
	} {
		wantSummary(t, name, bk2Of("Platform NES", log), nesWant)
	}
	wantSummary(t, "in a folder", zipOf("m/header.txt", nesHeader, "m/INPUT LOG.TXT", nesLog), nesWant)
	wantSummary(t, "zipped again", zipOf("m.bk2", string(bk2Of(nesHeader, nesLog)), "__MACOSX/._m.bk2", "x"), nesWant)
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, _ = z.Write(bk2Of(nesHeader, nesLog))
	z.Close()
	wantSummary(t, "gzipped", b.Bytes(), nesWant)
}

func TestEachSystemsColumns(t *testing.T) {
	const rest = "|    0,    0,    0,  100,"
	for _, c := range [][3]string{
		{"Platform GBA", gbaKey + rest + "........lr.|\n" + rest + "U.........P|", "1 l r; 1 up power"},
		{"Platform GBA", "LogKey:\n" + rest + ".......A...|", "1 a"},
		{"Platform GB", "LogKey:\n|....S.B..|", "1 b start"},
		{"Platform SNES", "LogKey:\n|r.|....s.Y.....|........X..r|", "1 y select 2:x 2:r reset"},
		{"Platform GEN", "LogKey:#P1 A|P1 C|\n|A.|\n|.C|", "1 y; 1 a"},
		{"MovieVersion Retro\nPlatform NES", "P1 A|P1 B|P2 A|P2 B|\n|..|B.|As|", "1 b 2:a 2:select"},
	} {
		wantSummary(t, c[0], bk2Of(c[0], c[1]), c[2])
	}
}

func TestBK2NamesWhatCannotBePlayed(t *testing.T) {
	const idle = "...........|\n"
	for _, c := range [][3]string{
		{"Platform GBA", gbaKey + "|    0,    0,    0,  100," + idle + "|    0,  -12,    0,  100," + idle + "|    0,    3,    0,   90," + idle,
			`3 -; frame 2: the input "Tilt Y", which a pad does not have; frame 3: the input "Light Sensor", which a pad does not have`},
		{"Platform GBA", gbaKey + "|    5,    0,    0,    0," + idle, `1 -; frame 1: the input "Tilt X", which a pad does not have`},
		{"Platform NES", "LogKey:#P2 Zapper X|P2 Fire|P5 A|\n|  128,..|\n|  128,F.|",
			`2 -; frame 2: the input "P2 Fire", which a pad does not have`},
		{"Platform NES", "LogKey:#P1 A|\n|.|.|\n|A|B|", `1 -; 1 a; frame 2: the input "column 2", which a pad does not have`},
		{"StartsFromSavestate True", "LogKey:#A|\n|.|", "1 -; frame 0: a start from a BizHawk save state, which no libretro core can load"},
		{"StartsFromSaveRam 1\nStartsFromSavestate False", "LogKey:#A|\n|.|", "1 -; frame 0: a start from a battery save"},
		{"MovieVersion Retro\nPlatform NES", "|..|.|\n|..|Z|", "2 -; frame 2: the button 'Z', which the pad does not have"},
	} {
		wantSummary(t, c[0], bk2Of(c[0], c[1]), c[2])
	}
}

func TestALoneBlankFrameIsNotUseOfTheLightSensor(t *testing.T) {
	const lit, dark = "|    0,    0,    0,  100,...........|\n", "|    0,    0,    0,    0,...........|\n"
	if m := mustParse(t, bk2Of("Platform GBA", gbaKey+lit+dark+lit)); summary(m) != "3 -" || len(m.Notes) != 1 {
		t.Errorf("got %s, with notes %q", summary(m), m.Notes)
	}
	wantSummary(t, "two frames", bk2Of("Platform GBA", gbaKey+lit+dark+dark),
		`3 -; frame 2: the input "Light Sensor", which a pad does not have`)
}

func TestBadFilesGetClearErrors(t *testing.T) {
	var bomb bytes.Buffer
	z := zip.NewWriter(&bomb)
	_, _ = z.CreateRaw(&zip.FileHeader{Name: bk2Log, Method: zip.Deflate, UncompressedSize64: 1 << 32})
	z.Close()
	var liar bytes.Buffer
	z = zip.NewWriter(&liar)
	w, _ := z.CreateRaw(&zip.FileHeader{Name: bk2Log, UncompressedSize64: 1, CompressedSize64: uint64(len(nesLog))})
	_, _ = w.Write([]byte(nesLog))
	z.Close()
	for want, data := range map[string][]byte{
		"limit is 256 MiB":        bomb.Bytes(),
		"Input Log.txt is damage": liar.Bytes(),
		"it is a ROM":             []byte("NES\x1a\x01"),
		"the file is empty":       nil,
		"the kinds are":           []byte("\x7fELF\x02\x00\x00"),
		"not a movie":             []byte("Dear diary"),
		`without "Input Log.txt"`: zipOf("game.nes", "NES"),
		`without "Header.txt"`:    zipOf("Input Log.txt", nesLog),
		"holds 2 movies":          zipOf("a.fm2", textFM2, "b.fm2", textFM2),
		"line 3: the file is cut": bk2Of(nesHeader, nesKey+"|..|........|\n|..|..."),
		"2 columns of 10":         bk2Of(nesHeader, nesKey+"|..|........|\n|..|"),
		`"oops" is not a frame`:   bk2Of(nesHeader, nesKey+nesFrames+"oops"),
		"after the end":           bk2Of(nesHeader, nesLog+nesFrames),
		"no LogKey":               bk2Of("Platform N64", nesFrames),
		"no frames":               bk2Of(nesHeader, nesKey),
	} {
		_, err := Parse(t.Context(), data)
		wantError(t, err, want)
	}
	whole := bk2Of(nesHeader, nesLog)
	for n := 4; n < len(whole); n++ {
		if _, err := Parse(t.Context(), whole[:n]); !errors.Is(err, ErrCutOff) {
			t.Fatalf("the first %d bytes: %v", n, err)
		}
	}
}

func FuzzZip(f *testing.F) { fuzz(f, asIs, string(bk2Of(nesHeader, nesLog))) }

func FuzzBizHawkLog(f *testing.F) {
	fuzz(f, headerAndLog, nesHeader+"~"+nesLog, "Platform GBA~"+gbaKey+"|    0,    0,    0,  100,.......A...|")
}

func FuzzStableRetroLog(f *testing.F) { fuzz(f, headerAndLog, retroHeader+"~"+retroText) }

func headerAndLog(data []byte) []byte {
	header, log, _ := strings.Cut(string(data), "~")
	return bk2Of(header, log)
}
