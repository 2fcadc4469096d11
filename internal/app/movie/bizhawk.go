package movie

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reel/reel/emu/pad"
)

// A column is one name in a LogKey.
type column struct {
	name   string
	opens  bool      // it is the first of a group
	input  pad.Input // what it holds, or nothing if a pad has no such thing
	letter byte
}

const (
	maxColumns = 1024
	// eitherSwitch names the columns of a log without a LogKey that are Power
	// or Reset. Cores differ on the order, so the letter decides.
	eitherSwitch = "Power or Reset"
)

var errManyColumns = fmt.Errorf("the log is %w: the limit is %d columns", ErrTooLarge, maxColumns)

func parseLogKey(logKey string, s system) ([]column, error) {
	var columns []column
	for group := range strings.SplitSeq(logKey, "#") {
		opens := true
		for name := range strings.SplitSeq(group, "|") {
			name = strings.TrimSpace(name)
			if name == "" {
				continue
			}
			if len(columns) == maxColumns {
				return nil, errManyColumns
			}
			c := columnNamed(name, s)
			c.opens, opens = opens, false
			columns = append(columns, c)
		}
	}
	return columns, nil
}

func columnNamed(name string, s system) column {
	c, player, button := column{name: name}, 0, strings.ToLower(name)
	if len(button) > 3 && button[0] == 'p' && button[1] >= '1' && button[1] < '1'+pad.Players && button[2] == ' ' {
		player, button = int(button[1]-'1'), strings.TrimPrefix(button[3:], "retropad ")
	}
	switch {
	case button == "power" && player == 0:
		c.input.Power, c.letter = true, 'P'
	case button == "reset" && player == 0:
		c.input.Reset, c.letter = true, 'r'
	}
	for _, k := range s.keys {
		if strings.EqualFold(button, k.name) {
			c.input.Pads[player], c.letter = k.button, k.letter
		}
	}
	return c
}

// standardLogKey returns the columns that BizHawk gives a system.
func standardLogKey(s system, players int) (logKey string, axes map[string]int) {
	var b strings.Builder
	if s.handheld {
		b.WriteString("#")
		if s.name == "GBA" {
			axes = map[string]int{}
			for _, name := range []string{"Tilt X", "Tilt Y", "Tilt Z", "Light Sensor"} {
				axes[name] = 0
				b.WriteString(name + "|")
			}
		}
		for _, k := range s.keys {
			b.WriteString(k.name + "|")
		}
		return b.String() + "Power|", axes
	}
	if s.name == "SNES" {
		b.WriteString("#Reset|Power|")
	} else {
		b.WriteString("#Power|Reset|")
	}
	for p := range players {
		b.WriteString("#")
		for _, k := range s.keys {
			fmt.Fprintf(&b, "P%d %s|", p+1, k.name)
		}
	}
	return b.String(), nil
}

// A cell is one column of a frame: a button's letter, or an axis's value.
type cell struct {
	opens  bool
	axis   bool
	letter rune
	value  int
}

// appendCells splits a frame. Only its shape tells an axis from a button.
func appendCells(cells []cell, line string) ([]cell, error) {
	for opens := false; line != ""; {
		if line[0] == '|' {
			line, opens = line[1:], true
			continue
		}
		if len(cells) == maxColumns {
			return nil, errManyColumns
		}
		c, size := cell{opens: opens}, 0
		c.value, size = leadingAxis(line)
		if size > 0 {
			c.axis = true
		} else {
			c.letter, size = utf8.DecodeRuneInString(line)
		}
		cells, line, opens = append(cells, c), line[size:], false
	}
	return cells, nil
}

// leadingAxis reads a padded number and its comma, if s starts with them.
func leadingAxis(s string) (value, size int) {
	if s[0] > '9' || s[0] == '.' {
		return 0, 0
	}
	number, _, found := strings.Cut(s[:min(len(s), 16)], ",")
	value, err := strconv.Atoi(strings.TrimLeft(number, " "))
	if !found || err != nil {
		return 0, 0
	}
	return value, len(number) + 1
}

// bizHawkLog reads frames by position.
type bizHawkLog struct {
	m          *Movie
	columns    []column
	cells      []cell
	firstWidth int
	axes       map[int]*axis // by column
	reported   [maxColumns]bool
}

type axis struct {
	rest  int
	blank int64 // the last frame on which it was 0 and not at rest
}

func (l *bizHawkLog) keys(line string) (err error) {
	label, logKey, _ := strings.Cut(line, ":")
	if !strings.EqualFold(strings.TrimSpace(label), "LogKey") {
		return fmt.Errorf("%q is neither a LogKey nor a frame", excerpt(line))
	}
	l.m.LogKey = strings.TrimSpace(logKey)
	l.columns, err = parseLogKey(l.m.LogKey, systemNamed(l.m.System))
	return err
}

// guessColumns stands in for an empty LogKey, from the system and the shape of
// the first frame. What does not fit the system's pad is left without a name.
func (l *bizHawkLog) guessColumns() error {
	s := systemNamed(l.m.System)
	if len(s.keys) == len(allKeys) {
		return errors.New("the log has no LogKey, and the header names no system whose buttons are known")
	}
	l.m.LogKey = ""
	if s.handheld {
		logKey, axes := standardLogKey(s, 1)
		l.columns, _ = parseLogKey(logKey, s) // a standard key is short
		if len(l.cells) > 0 && !l.cells[0].axis {
			l.columns = l.columns[len(axes):]
		}
		return nil
	}
	l.columns = make([]column, len(l.cells))
	for start, player := 0, 1; start < len(l.cells); {
		end := start + 1
		for end < len(l.cells) && !l.cells[end].opens {
			end++
		}
		group := l.columns[start:end]
		switch {
		case len(group) == len(s.keys):
			for i, k := range s.keys {
				group[i] = columnNamed(fmt.Sprintf("P%d %s", player, k.name), s)
			}
			player++
		case start == 0:
			for i := range min(len(group), 2) {
				group[i].name = eitherSwitch
			}
		default:
			player++
		}
		start = end
	}
	return nil
}

func (l *bizHawkLog) frame(line string) (err error) {
	if l.cells, err = appendCells(l.cells[:0], line); err != nil {
		return err
	}
	if l.m.Frames.Len() == 0 {
		if len(l.columns) == 0 {
			if err := l.guessColumns(); err != nil {
				return err
			}
		}
		l.firstWidth = len(l.cells)
		if l.firstWidth != len(l.columns) {
			l.m.note("the first frame has %d columns and the LogKey has %d; they are matched from the left", l.firstWidth, len(l.columns))
		}
	}
	if n := len(l.cells); n < len(l.columns) && n != l.firstWidth {
		return fmt.Errorf("%w or damaged: the frame has %d columns of %d", ErrCutOff, n, len(l.columns))
	}
	var in pad.Input
	for i, cell := range l.cells {
		var c column
		if i < len(l.columns) {
			c = l.columns[i]
		}
		switch {
		case cell.letter == '.', cell.axis && l.atRest(i, c, cell.value):
		case !cell.axis && c.input != pad.Input{}:
			in = union(in, c.input)
		case c.name == eitherSwitch && (cell.letter == 'P' || cell.letter == 'p'):
			in.Power = true
		case c.name == eitherSwitch && (cell.letter == 'R' || cell.letter == 'r'):
			in.Reset = true
		default:
			l.report(i, c, l.m.Frames.Len()+1)
		}
	}
	return l.m.add(in, 1)
}

func (l *bizHawkLog) report(i int, c column, frame int64) {
	if !l.reported[i] {
		l.reported[i] = true
		name := cmp.Or(excerpt(c.name), fmt.Sprint("column ", i+1))
		l.m.cannotPlayAt(frame, fmt.Sprintf("the input %q, which a pad does not have", name))
	}
}

// atRest reports whether an axis is unused. Tilt sensors and sticks rest at 0.
// Others, such as a light sensor, rest wherever the movie first has them, except
// for a lone 0, as in a blank frame that was put in with an editor.
func (l *bizHawkLog) atRest(i int, c column, value int) bool {
	a := l.axes[i]
	if a == nil {
		if l.axes == nil {
			l.axes, l.m.Axes = map[int]*axis{}, map[string]int{}
		}
		a = new(axis)
		if name := strings.ToLower(c.name); !strings.Contains(name, "tilt") && !strings.Contains(name, "axis") {
			a.rest = value
		}
		l.axes[i], l.m.Axes[c.name] = a, a.rest
	}
	if value == a.rest || value != 0 {
		return value == a.rest
	}
	frame := l.m.Frames.Len() + 1
	switch a.blank {
	case frame - 1:
		l.report(i, c, a.blank)
	case 0:
		l.m.note("frame %d: %q drops from %d to 0, which is not played", frame, excerpt(c.name), a.rest)
	}
	a.blank = frame
	return true
}

// appendFrame appends the line for one frame.
func appendFrame(line []byte, columns []column, axes map[string]int, in pad.Input) []byte {
	for _, c := range columns {
		if c.opens {
			line = append(line, '|')
		}
		if rest, ok := axes[c.name]; ok {
			line = fmt.Appendf(line, "%5d,", rest)
		} else if c.input != (pad.Input{}) && union(in, c.input) == in {
			line = append(line, c.letter)
		} else {
			line = append(line, '.')
		}
	}
	return append(line, '|')
}

// capacity returns all that the columns can hold.
func capacity(columns []column, axes map[string]int) pad.Input {
	var all pad.Input
	for _, c := range columns {
		if _, axis := axes[c.name]; !axis {
			all = union(all, c.input)
		}
	}
	return all
}
