package movie

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A text is a text file: UTF-8, or the UTF-16 that a byte-order mark announces.
// Every format reads its text through this type.
type text struct {
	source
	// padded reports whether zero bytes in a line can be padding. It may be nil.
	padded func(line string) bool
}

// maxLine leaves room for the save state in an .fm2's header.
const maxLine = 16 << 20

var (
	errNotText = errors.New("if the file is text, save it as UTF-8")
	// errEnough ends [text.eachLine] early, and is no failure.
	errEnough = errors.New("enough lines")
)

func decoder() transform.Transformer {
	return transform.Chain(xunicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
}

// eachLine calls read with the lines that are not blank, trimmed, and their numbers.
// A line ends with LF, CRLF or CR. An error from read gets the number in front.
func (t text) eachLine(read func(number int, line string) error) error {
	lines := bufio.NewScanner(transform.NewReader(t.reader(), decoder()))
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		line, size := cutLine(data)
		switch {
		case size > len(line) && (size < len(data) || atEnd): // else an LF may yet follow a CR
			return size, line, nil
		case atEnd && size > 0 && lines.Err() == nil:
			return size, line, nil
		}
		return 0, nil, nil
	})
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Text()
		if strings.Contains(line, "\x00") {
			if t.padded == nil || !t.padded(line) {
				return fmt.Errorf("line %d has a zero byte: %w", number, errNotText)
			}
			line = strings.ReplaceAll(line, "\x00", " ")
		}
		line = strings.TrimFunc(strings.ReplaceAll(line, "\u00a0", " "), blank)
		if line == "" {
			continue
		}
		if err := read(number, line); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return fmt.Errorf("line %d is not UTF-8: %w", number, errNotText)
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is %w: the limit is %d MiB", number, ErrTooLarge, maxLine>>20)
	default:
		return err
	}
}

// firstLine returns the first line that is not blank, or "".
func (t text) firstLine() (first string, err error) {
	err = t.eachLine(func(_ int, line string) error {
		first = line
		return errEnough
	})
	return first, err
}

// cutLine returns data's first line, and how many bytes it takes with its ending.
func cutLine(data []byte) (line []byte, size int) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0:
		return data, len(data)
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return data[:end], end + 2
	}
	return data[:end], end + 1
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
