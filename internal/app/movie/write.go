package movie

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
)

// Write writes m in a format, and returns remarks for the user. If rom is not
// zero the file carries its hash, and otherwise m's if that is of the right kind.
//
// What the format cannot hold is a [Problem], returned before anything is written.
// That includes m.Start, except for StableRetro, and m.Battery, except for BizHawk.
// A setting of m.Console that it cannot hold is a remark.
func Write(w io.Writer, m *Movie, format Format, rom libretro.ROM) (notes []string, err error) {
	out := &Movie{Meta: m.Meta, Start: m.Start, Battery: m.Battery, Frames: m.Frames, ShortBoots: m.ShortBoots, NotAtBoot: m.NotAtBoot}
	if format != m.Format {
		out.Meta = Meta{Format: format, System: m.System, Game: m.Game, Author: m.Author, ROM: m.ROM, Console: m.Console}
	}
	out.Fields, out.Files = slices.Clone(out.Fields), maps.Collect(maps.All(out.Files))
	switch {
	case !slices.Contains([]Format{BizHawk, StableRetro, FCEUX, Script}, format):
		return nil, fmt.Errorf("cannot write the movie format %q (the formats are %s, %s, %s and %s)", format, BizHawk, StableRetro, FCEUX, Script)
	case format != StableRetro && len(m.Start) > 0:
		return nil, Problem{0, fmt.Sprintf("the %s format cannot hold a start from a libretro save state; stable-retro's can", format)}
	case format != BizHawk && len(m.Battery) > 0:
		return nil, Problem{0, fmt.Sprintf("the %s format cannot hold a start from a battery save; BizHawk's can", format)}
	case format == BizHawk:
		err = writeBizHawk(w, out, rom)
	case format == StableRetro:
		err = writeStableRetro(w, out)
	case format == FCEUX:
		err = writeFM2(w, out, rom.Data)
	default:
		err = writeScript(w, out)
	}
	return out.Notes, err
}

// A textLog is frames written a line each.
type textLog struct {
	head, foot string
	holds      pad.Input
	line       func(dst []byte, in pad.Input) []byte
}

// check refuses frames that the log cannot hold, or that could not be read back.
func (l textLog) check(m *Movie) error {
	if frame, extra, found := m.Frames.outside(l.holds); found {
		return Problem{frame, fmt.Sprintf("the %s format cannot hold %q for %s", m.Format, extra, cmp.Or(m.System, "this machine"))}
	}
	room := MaxSize - len(l.head) - len(l.foot) - len(m.Start) - maxKeptFiles*maxKeptSize
	if most := int64(max(room, 0) / len(l.line(nil, pad.Input{}))); m.Frames.Len() > most {
		return Problem{most + 1, fmt.Sprintf("the %s format would pass the limit of %d MiB; an input script has no such limit", m.Format, MaxSize>>20)}
	}
	return nil
}

func (l textLog) write(out io.Writer, m *Movie) error {
	frames := m.Frames
	if m.ShortBoots && m.Format == FCEUX {
		frames = frames.lengthenBoots(!m.NotAtBoot)
	}
	w := bufio.NewWriter(out)
	fmt.Fprint(w, l.head)
	var line []byte
	for r := range frames.Runs() {
		line = l.line(line[:0], r.Input)
		for range r.Count {
			if _, err := w.Write(line); err != nil {
				return err
			}
		}
	}
	fmt.Fprint(w, l.foot)
	return w.Flush()
}

// hasTwoPorts reports whether the movie is of a real NES, in which reel always plugs two
// pads. A game can tell an idle pad from an empty port.
func (m *Movie) hasTwoPorts() bool { return m.Console.Region != "" }

// usesFourPads settles that an NES has a Four Score if its third or fourth pad is used.
func (m *Movie) usesFourPads() bool {
	if !m.Console.FourPads && players(m.Frames.used()) > 2 {
		m.Console.FourPads = true
		m.note("the movie has a Four Score for its third and fourth pads, which the recording's console may have lacked")
	}
	return m.Console.FourPads
}
