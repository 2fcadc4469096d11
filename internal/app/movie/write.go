package movie

import (
	"archive/zip"
	"bufio"
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/emu/pad"
)

// Write writes m in a format, and returns remarks for the user. If rom is not
// nil the file carries its hash, and otherwise m's if that is of the right kind.
//
// What the format cannot hold is a [Problem], returned before anything is
// written. That includes m.Start, except for StableRetro, which needs it.
func Write(w io.Writer, m *Movie, format Format, rom []byte) (notes []string, err error) {
	out := &Movie{Meta: m.Meta, Start: m.Start, Frames: m.Frames}
	if format != m.Format {
		out.Meta = Meta{Format: format, System: m.System, Game: m.Game, Author: m.Author, ROM: m.ROM, PAL: m.PAL}
	}
	switch {
	case !slices.Contains([]Format{BizHawk, StableRetro, FCEUX, Script}, format):
		return nil, fmt.Errorf("cannot write the movie format %q (the formats are %s, %s, %s and %s)", format, BizHawk, StableRetro, FCEUX, Script)
	case format == StableRetro && len(m.Start) == 0:
		return nil, Problem{0, "a stable-retro movie needs a start state"}
	case format != StableRetro && len(m.Start) > 0:
		return nil, Problem{0, fmt.Sprintf("the %s format cannot hold a start from a libretro save state; stable-retro's can", format)}
	case format == BizHawk:
		err = writeBizHawk(w, out, rom)
	case format == StableRetro:
		err = writeStableRetro(w, out)
	case format == FCEUX:
		err = writeFM2(w, out, rom)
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

func (l textLog) write(out io.Writer, frames Frames) error {
	w := bufio.NewWriter(out)
	fmt.Fprint(w, l.head)
	var line []byte
	for _, r := range frames.Runs() {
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

func bk2TextLog(keyLine string, columns []column, axes map[string]int, newline string) textLog {
	return textLog{
		head:  "[Input]" + newline + keyLine + newline,
		foot:  "[/Input]" + newline,
		holds: capacity(columns, axes),
		line: func(dst []byte, in pad.Input) []byte {
			return append(appendFrame(dst, columns, axes, in), newline...)
		},
	}
}

func writeBizHawk(w io.Writer, m *Movie, rom []byte) error {
	s, used := systemNamed(m.System), m.Frames.used()
	logKey, axes := oneLine.Replace(m.LogKey), m.Axes
	columns, err := parseLogKey(logKey, s)
	if err != nil || len(columns) == 0 || without(used, capacity(columns, axes)) != (pad.Input{}) {
		logKey, axes = standardLogKey(s, max(players(used), 1))
		columns, _ = parseLogKey(logKey, s) // a standard key is short
		if players(used) > 1 {
			m.note("BizHawk must be set to have %d pads plugged in", players(used))
		}
	}
	fs := m.Fields.except("StartsFromSavestate", "StartsFromSaveRam")
	fs.fallBack("MovieVersion", "BizHawk v2.0.0")
	fs.fallBack("Platform", s.bizHawk)
	fs.set("GameName", m.Game)
	fs.set("Author", m.Author)
	// A hash that was kept may be of the ROM without its header, as BizHawk wants it.
	if rom != nil && (fs.Get("SHA1") == "" || m.ROM.Check(rom) != nil) {
		m.ROM = hashOf("sha1", rom)
	}
	if m.ROM.Algorithm == "sha1" || m.ROM.Algorithm == "md5" && fs.Get("SHA1") == "" {
		fs.set(strings.ToUpper(m.ROM.Algorithm), strings.ToUpper(m.ROM.Hex))
	}
	if m.PAL && !fs.flag("PAL") {
		fs.set("PAL", "True")
	}
	fs.fallBack("rerecordCount", "0")
	return writeBK2(w, m, fs.text("\r\n"), bk2TextLog("LogKey:"+logKey, columns, axes, "\r\n"))
}

func writeStableRetro(w io.Writer, m *Movie) error {
	s, count := systemNamed(m.System), max(players(m.Frames.used()), 1)
	if s.handheld {
		count = 1
	}
	if runs := m.Frames.Runs(); len(runs) > 0 && runs[0].Input != (pad.Input{}) {
		m.note("frame 1 holds %q, and stable-retro's own player takes an idle step in its place", runs[0].Input)
	}
	fs := slices.Clone(m.Fields)
	fs.set("MovieVersion", "Retro")
	fs.set("Author", cmp.Or(m.Author, "?"))
	fs.set("Platform", s.retro)
	fs.set("GameName", cmp.Or(m.Game, "?"))
	columns, keyLine := retroColumns(s, count)
	return writeBK2(w, m, fs.text("\n"), bk2TextLog(keyLine, columns, nil, "\n"))
}

func writeBK2(w io.Writer, m *Movie, header string, log textLog) error {
	if err := log.check(m); err != nil {
		return err
	}
	files := map[string][]byte{bk2Header: []byte(header), bk2Log: nil}
	for name, data := range m.Files {
		if !reservedMember(name) {
			files[name] = data
		}
	}
	if len(m.Start) > 0 {
		files[bk2State] = m.Start
	}
	z := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// A fixed date, the first that zip knows, makes equal movies equal files.
		f, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			return err
		}
		if name == bk2Log {
			err = log.write(f, m.Frames)
		} else {
			_, err = f.Write(files[name])
		}
		if err != nil {
			return err
		}
	}
	return z.Close()
}

func writeFM2(w io.Writer, m *Movie, rom []byte) error {
	if name := systemNamed(m.System).name; name != "NES" && name != "" {
		return Problem{0, fmt.Sprintf("an .fm2 is for the NES, and this is for the %s", name)}
	}
	count := max(players(m.Frames.used()), 1)
	if count > 2 || m.Fields.flag("fourscore") {
		count = pad.Players
	} else if m.Fields.Get("port1") == fm2Pad {
		count = 2
	}
	log := textLog{head: fm2Header(m, count, rom).text("\n"), holds: pads(count, buttonsOf(fm2Keys))}
	log.holds.Reset, log.holds.Power = true, true
	log.line = func(dst []byte, in pad.Input) []byte { return appendFM2Frame(dst, count, in) }
	if err := log.check(m); err != nil {
		return err
	}
	return log.write(w, m.Frames)
}

func fm2Header(m *Movie, count int, rom []byte) Fields {
	fs := append(Fields{{"version", "3"}}, m.Fields.except("version", "binary", "length", "savestate", "saveram")...)
	fs.fallBack("emuVersion", "22020")
	fs.fallBack("rerecordCount", "0")
	fs.fallBack("palFlag", "0")
	if m.PAL {
		fs.set("palFlag", "1")
	}
	fs.set("romFilename", m.Game)
	if rom != nil {
		m.ROM = hashOf("md5", asFCEUXLoads(rom))
	}
	if sum, err := hex.DecodeString(m.ROM.Hex); err == nil && m.ROM.Algorithm == "md5" {
		fs.set("romChecksum", "base64:"+base64.StdEncoding.EncodeToString(sum))
	} else {
		m.note("the movie has no checksum of its ROM, so FCEUX will warn of a mismatch")
	}
	// FCEUX ties save states to a movie by its guid.
	id := md5.New()
	for _, r := range m.Frames.Runs() {
		fmt.Fprintf(id, "%d %x\n", r.Count, r.Input.Append(nil))
	}
	g := id.Sum(nil)
	fs.fallBack("guid", fmt.Sprintf("%X-%X-%X-%X-%X", g[:4], g[4:6], g[6:8], g[8:10], g[10:]))
	fs.set("fourscore", fmt.Sprint(count/pad.Players))
	fs.set("port0", fm2Pad)
	fs.set("port1", []string{fm2Nothing, fm2Pad}[min(count-1, 1)])
	fs.set("port2", fm2Nothing)
	if author := (Field{"comment", "author " + m.Author}); m.Author != "" {
		if i := slices.IndexFunc(fs, isAuthor); i >= 0 {
			fs[i] = author
		} else {
			fs = append(fs, author)
		}
	}
	return fs
}

func appendFM2Frame(dst []byte, count int, in pad.Input) []byte {
	commands := byte('0')
	if in.Reset {
		commands += fm2Reset
	}
	if in.Power {
		commands += fm2Power
	}
	dst = append(dst, '|', commands, '|')
	for _, held := range in.Pads[:count] {
		for _, k := range fm2Keys {
			if held&k.button == 0 {
				k.letter = '.'
			}
			dst = append(dst, k.letter)
		}
		dst = append(dst, '|')
	}
	if count == 1 {
		dst = append(dst, '|')
	}
	return append(dst, "|\n"...)
}
