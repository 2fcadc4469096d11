package movie

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// A text is the contents of a text file, whichever way it was saved. Every
// format reads its text through this type.
type text string

var errNotText = errors.New("it is not text")

// readText decodes UTF-8, and UTF-16 or UTF-32 in either byte order, with or
// without a byte-order mark.
func readText(data []byte) (text, error) {
	if wide, unit := wideEncoding(data); wide != nil {
		if len(data)%unit != 0 {
			return "", fmt.Errorf("%w in the middle of a character", ErrCutOff)
		}
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return "", errNotText
		}
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errNotText
	}
	return text(data), nil
}

// wideEncoding recognises UTF-16 and UTF-32 by their marks, or else by where
// the zeros are: all these formats start with an ASCII character.
func wideEncoding(data []byte) (e encoding.Encoding, unit int) {
	starts := func(s string) bool { return bytes.HasPrefix(data, []byte(s)) }
	switch {
	case len(data) < 2:
		return nil, 1
	case starts("\xff\xfe\x00\x00"), len(data) >= 4 && string(data[1:4]) == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case starts("\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case starts("\xff\xfe"), data[1] == 0:
		return utf16.UTF16(utf16.LittleEndian, utf16.IgnoreBOM), 2
	case starts("\xfe\xff"), data[0] == 0:
		return utf16.UTF16(utf16.BigEndian, utf16.IgnoreBOM), 2
	}
	return nil, 1
}

// lines yields the lines that are not blank, trimmed, with their numbers. A
// line ends with LF, CRLF or CR. One that is not UTF-8 is taken as Windows-1252.
func (t text) lines() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		rest := string(t)
		for number := 1; rest != ""; number++ {
			line := rest
			if end := strings.IndexAny(rest, "\r\n"); end < 0 {
				rest = ""
			} else if line = rest[:end]; strings.HasPrefix(rest[end:], "\r\n") {
				rest = rest[end+2:]
			} else {
				rest = rest[end+1:]
			}
			if !utf8.ValidString(line) {
				line, _ = charmap.Windows1252.NewDecoder().String(line) // every byte decodes
			}
			line = strings.ReplaceAll(line, "\u00a0", " ")
			if line = strings.TrimFunc(line, blank); line != "" && !yield(number, line) {
				return
			}
		}
	}
}

// blank reports whether r is space, or one of the invisible marks that editors
// leave: a byte-order mark, a zero-width space, DOS's end of file.
func blank(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a'
}

// excerpt shortens s for an error message.
func excerpt(s string) string {
	if len(s) > 40 {
		return strings.ToValidUTF8(s[:40], "") + "..."
	}
	return s
}
