package movie

import (
	"bytes"
	"fmt"
	"iter"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A text is the contents of a text file, as valid UTF-8. Every format reads its
// text through this type.
type text string

// readText decodes UTF-8, or the UTF-16 that a byte-order mark announces.
func readText(data []byte) (text, error) {
	decoder := transform.Chain(xunicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	decoded, _, err := transform.Bytes(decoder, data)
	if err != nil {
		return "", notText(decoded, "is not UTF-8")
	}
	if before, _, found := bytes.Cut(decoded, []byte{0}); found {
		return "", notText(before, "has a zero byte")
	}
	return text(decoded), nil
}

// notText reports a fault on the line at which the readable text ends.
func notText(readable []byte, fault string) error {
	count := func(s string) int { return bytes.Count(readable, []byte(s)) }
	line := 1 + count("\n") + count("\r") - count("\r\n")
	return fmt.Errorf("line %d %s: if the file is text, save it as UTF-8", line, fault)
}

// lines yields the lines that are not blank, trimmed, with their numbers. A
// line ends with LF, CRLF or CR.
func (t text) lines() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		rest := string(t)
		for number := 1; rest != ""; number++ {
			var line string
			line, rest = cutLine(rest)
			line = strings.TrimFunc(strings.ReplaceAll(line, "\u00a0", " "), blank)
			if line != "" && !yield(number, line) {
				return
			}
		}
	}
}

func cutLine(s string) (line, rest string) {
	end := strings.IndexAny(s, "\r\n")
	switch {
	case end < 0:
		return s, ""
	case strings.HasPrefix(s[end:], "\r\n"):
		return s[:end], s[end+2:]
	}
	return s[:end], s[end+1:]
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
