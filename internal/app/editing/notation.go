package editing

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/movie"
	"github.com/reel/reel/internal/app/spec"
	"github.com/reel/reel/replay"
)

// A notation reads the edits of one branch.
type notation struct {
	ctx context.Context
	spec.Moment
}

func (o Options) parseEdits(ctx context.Context, at spec.Moment) (edits []replay.Edit, _ error) {
	n := notation{ctx, at}
	for _, kind := range []struct {
		flag  string
		texts []string
		parse func(string) (replay.Edit, error)
	}{{"set", o.Set, n.set}, {"insert", o.Insert, n.insert}, {"delete", o.Delete, n.delete}, {"splice", o.Splice, n.splice}} {
		for _, text := range kind.texts {
			e, err := kind.parse(text)
			if err != nil {
				return nil, fmt.Errorf("--%s %.80q: %w", kind.flag, text, err)
			}
			edits = append(edits, e)
		}
	}
	return edits, nil
}

// set reads "2001-2003=left a".
func (n notation) set(text string) (replay.Edit, error) {
	entries, words, ok := cutLast(text, "=")
	if !ok {
		return replay.Edit{}, fault.Usagef("write it like 2001-2003='left a', or 2001=- for nothing held")
	}
	first, last, err := n.entries(entries)
	if err != nil {
		return replay.Edit{}, err
	}
	input, err := n.input(words)
	return replay.SetInput(first, last, input), err
}

// insert reads "2100:3" or "2100:3=left a".
func (n notation) insert(text string) (replay.Edit, error) {
	place, words, held := cutLast(text, "=")
	if !held {
		words = "-"
	}
	entry, digits, ok := cutLast(place, ":")
	count, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	if !ok || err != nil {
		return replay.Edit{}, fault.Usagef("write it like 2100:3, for 3 idle entries before entry 2100")
	}
	before, err := n.frame(entry)
	if err != nil {
		return replay.Edit{}, err
	}
	input, err := n.input(words)
	return replay.InsertEntries(before, replay.Frame(count), input), err
}

// delete reads "2200-2204".
func (n notation) delete(text string) (replay.Edit, error) {
	first, last, err := n.entries(text)
	return replay.DeleteEntries(first, last), err
}

// splice reads "3000=run/other@2950". Without its WHEN, the other goes on from the same frame.
func (n notation) splice(text string) (replay.Edit, error) {
	frame, source, ok := strings.Cut(text, "=")
	if !ok {
		return replay.Edit{}, fault.Usagef("write it like 3000=run/other@2950")
	}
	after, err := n.frame(frame)
	if err != nil {
		return replay.Edit{}, err
	}
	other, err := spec.Find(n.ctx, n.Store, strings.TrimSpace(source))
	if !strings.Contains(source, "@") {
		other.Frame = after
	}
	return replay.Splice(after, other.History, other.Frame), err
}

// frame reads a WHEN. It leaves the bounds of a plain number to the edit, which knows its own.
func (n notation) frame(text string) (replay.Frame, error) {
	text = strings.TrimSpace(text)
	number, err := strconv.ParseUint(text, 10, 62)
	if err == nil {
		return replay.Frame(number), nil
	}
	when, err := spec.ParseWhen(text)
	if err != nil {
		return 0, fault.Usage(err)
	}
	return when.In(n.History)
}

// entries reads "FIRST-LAST" or one entry. Each is a WHEN, which may have dashes of its own,
// so all of the text is taken for one only if no dash parts it into two.
func (n notation) entries(text string) (first, last replay.Frame, err error) {
	var readings int
	var misread error
	for i, r := range text {
		if r != '-' || i == 0 {
			continue
		}
		from, errFrom := n.frame(text[:i])
		to, errTo := n.frame(text[i+1:])
		if errFrom == nil && errTo == nil {
			first, last, readings = from, to, readings+1
		} else if errFrom == nil || errTo == nil {
			misread = cmp.Or(misread, errFrom, errTo)
		}
	}
	switch readings {
	case 0:
		first, err = n.frame(text)
		if err != nil {
			err = cmp.Or(misread, err)
		}
		return first, first, err
	case 1:
		return first, last, nil
	}
	return 0, 0, fault.Usagef("the dashes in the names of marks allow %d readings; give frames", readings)
}

// input reads what log prints: the words of a script, or 0x and bytes.
func (n notation) input(text string) ([]byte, error) {
	digits, raw := strings.CutPrefix(strings.TrimSpace(text), "0x")
	if raw {
		input, err := hex.DecodeString(digits)
		return input, fault.Usage(err)
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '+' })
	if len(words) == 0 {
		return nil, fault.Usagef("no input follows the =; write - for nothing held")
	}
	in, err := pad.Parse(words...)
	if err != nil || in == (pad.Input{}) {
		return nil, fault.Usage(err)
	}
	machine := n.History.Recording().Header.Machine
	if machine.InputFormat != "" && machine.InputFormat != pad.Format {
		return nil, fault.Usagef("the machine has no pad; write its input as log does, with 0x and the bytes")
	}
	return in.Append(nil), fault.Usage(movie.CheckInput(in, machine))
}

func cutLast(s, separator string) (before, after string, found bool) {
	i := strings.LastIndex(s, separator)
	if i < 0 {
		return s, "", false
	}
	return s[:i], s[i+len(separator):], true
}
