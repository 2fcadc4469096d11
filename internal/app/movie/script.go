package movie

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/reel/reel/emu/pad"
)

// ParseScript reads an input script: on each line a number of frames, then
// what is held for them, in the words of [pad.Parse]. A # starts a comment.
func ParseScript(ctx context.Context, data []byte) (*Movie, error) {
	if len(data) > MaxSize {
		return nil, tooLarge("the script")
	}
	m, err := parseScript(sourceOf(ctx, data))
	if errors.Is(err, errNotText) {
		err = fmt.Errorf("input script: %w", err)
	}
	return m, err
}

func parseScript(s source) (*Movie, error) {
	m := &Movie{Meta: Meta{Format: Script}, lines: map[int64]int{}}
	var seen pad.Input
	err := text{source: s}.eachLine(func(number int, line string) error {
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimFunc(line, separates) == "" {
			return nil
		}
		count, in, err := parseScriptLine(line)
		if err != nil {
			return err
		}
		if all := union(seen, in); all != seen {
			seen, m.lines[m.Frames.Len()+1] = all, number
		}
		return m.add(in, count)
	})
	if err != nil {
		return nil, err
	}
	if m.Frames.Len() == 0 {
		return nil, errors.New(`the input script holds no frames: write lines such as "30 right a"`)
	}
	return m, nil
}

func separates(r rune) bool { return blank(r) || r == ',' || r == '+' || r == ';' }

var spacedColon = regexp.MustCompile(`\s*:\s*`)

const maxScriptLine = 4096

func parseScriptLine(line string) (count int64, in pad.Input, err error) {
	if len(line) > maxScriptLine {
		return 0, in, fmt.Errorf("longer than the limit of %d bytes", maxScriptLine)
	}
	if strings.Contains(line, ":") {
		line = spacedColon.ReplaceAllString(line, ":")
	}
	words := strings.FieldsFunc(line, separates)
	first := words[0]
	rest := strings.TrimLeft(first, "0123456789")
	if rest == first || strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, ".") {
		return 0, in, fmt.Errorf(`a line starts with a whole number of frames, as in "30 right a", not with %q`, excerpt(first))
	}
	digits := strings.TrimSuffix(first, rest)
	count, err = strconv.ParseInt(digits, 10, 64)
	if err != nil || count < 1 || count > MaxFrames {
		return 0, in, fmt.Errorf("the number of frames must be from 1 to %d, not %s", int64(MaxFrames), excerpt(digits))
	}
	words[0] = rest
	if rest == "" {
		words = words[1:]
	}
	for i, w := range words {
		if w == "–" || w == "—" { // what word processors make of "-"
			words[i] = "-"
		}
	}
	in, err = pad.Parse(words...)
	return count, in, err
}

func writeScript(out io.Writer, m *Movie) error {
	w := bufio.NewWriter(out)
	fmt.Fprintln(w, "# frames, then the buttons held for them")
	for r := range m.Frames.Runs() {
		fmt.Fprintf(w, "%d %v\n", r.Count, r.Input)
	}
	return w.Flush()
}
