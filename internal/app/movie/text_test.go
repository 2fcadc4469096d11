package movie

import (
	"encoding/binary"
	"strings"
	"testing"
)

func TestTextInAnotherEncodingIsRefusedWithItsLine(t *testing.T) {
	const advice = ": if the file is text, save it as UTF-8"
	windows1252 := func(s string) string { return strings.ReplaceAll(s, "é", "\xe9") }
	utf32 := func(s string) string {
		b, _ := binary.Append(nil, binary.LittleEndian, []rune("\ufeff"+s)) // runes have a fixed size
		return string(b)
	}
	long := strings.Repeat("1 a # ☃\n", 5000)
	for name, c := range map[string]struct{ file, want string }{
		"a script":       {windows1252(script), "line 1 is not UTF-8"},
		"a long script":  {windows1252(long + script), "line 5001 is not UTF-8"},
		"an .fm2":        {windows1252(textFM2), "line 8 is not UTF-8"},
		"a binary .fm2":  {windows1252(binaryFM2), "line 8 is not UTF-8"},
		"CRLF":           {windows1252(savings["CRLF"](textFM2)), "line 8 is not UTF-8"},
		"CR":             {windows1252(savings["CR"](textFM2)), "line 8 is not UTF-8"},
		"a UTF-8 mark":   {"\ufeff" + windows1252(textFM2), "line 8 is not UTF-8"},
		"a .bk2":         {string(bk2Of("Platform NES\nAuthor Ren\xe9\n", nesLog)), "Header.txt: line 2 is not UTF-8"},
		"bare UTF-16LE":  {wide("5 a\n", binary.LittleEndian), "line 1 has a zero byte"},
		"bare UTF-16BE":  {wide("5 a\n", binary.BigEndian), "line 1 has a zero byte"},
		"UTF-32":         {utf32(script), "line 1 has a zero byte"},
		"a zeroed block": {"5 a\n6 b\n\x00\x00", "line 3 has a zero byte"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse(t.Context(), []byte(c.file))
			wantError(t, err, c.want+advice)
		})
	}
	_, err := ParseScript(t.Context(), []byte(windows1252(script)))
	wantError(t, err, "input script: line 1 is not UTF-8"+advice)
	wantSummary(t, "saved as UTF-8", []byte(long), "5000 a")
}

func TestAHeaderMayBePaddedWithZeroBytes(t *testing.T) {
	for _, file := range [][]byte{
		bk2Of("Platform NES\r\nBoardName MBC5\x00\x00\r\nGameName Zelda\x00\x00\r\n\x00\x00", nesLog),
		[]byte("version 3\nromFilename Zelda\x00\x00\n|0|........|||\n"),
	} {
		if got := mustParse(t, file).Game; got != "Zelda" {
			t.Errorf("the game is %q", got)
		}
	}
	for _, file := range [][]byte{
		bk2Of(wide("Platform NES\n", binary.LittleEndian), nesLog),
		bk2Of(nesHeader, nesKey+"\x00\x00\n"+nesFrames),
		[]byte("version 3\n|0|........|||\n\x00\x00"),
		[]byte("version 3\n|0|....\x00\x00\x00\x00|||\n"),
	} {
		_, err := Parse(t.Context(), file)
		wantError(t, err, "has a zero byte")
	}
}

func TestALineEndingMayFallBetweenTwoReads(t *testing.T) {
	for pad := range 5 {
		_, err := Parse(t.Context(), []byte(strings.Repeat(" ", pad)+strings.Repeat("1 a\r\n", 3000)+"oops"))
		wantError(t, err, "line 3001:")
	}
}

func TestAHeaderIsWrittenAsUTF8(t *testing.T) {
	m := mustParse(t, []byte("5 a"))
	m.System, m.Game = "NES", "Z\xe9lda"
	for _, format := range []Format{BizHawk, FCEUX} {
		if got := mustParse(t, written(t, m, format, nil)).Game; got != "Z\ufffdlda" {
			t.Errorf("as %s the game is %q", format, got)
		}
	}
}
