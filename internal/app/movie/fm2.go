package movie

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
)

// fm2Keys are a pad's columns. In a binary log the last is bit 0.
var fm2Keys = []key{keyRight, keyLeft, keyDown, keyUp, {"Start", 'T', pad.Start}, {"Select", 'S', pad.Select}, keyB, keyA}

// The commands. FCEUX carries them out before it runs their frame, as a pad's
// switches act, and the first line is no exception.
const (
	fm2Reset = 1 << iota
	fm2Power
	fm2DiskInsert
	fm2DiskSelect
)

// The devices that a port can have.
const (
	fm2Nothing = "0"
	fm2Pad     = "1"
	fm2Zapper  = "2"
)

// fm2Log reads what the text and binary logs have in common.
type fm2Log struct {
	*Movie
	ports      []string // the device in each
	length     int64    // where the header ends the log, or -1
	microphone bool
	fields     int // in the first frame of a text log
}

func newFM2Log(fs Fields) (*fm2Log, error) {
	if v := fs.Get("version"); v != "3" {
		return nil, fmt.Errorf("%w: an .fm2 starts with \"version 3\", and this has version %q", ErrNotMovie, excerpt(v))
	}
	m := &Movie{Meta: Meta{Format: FCEUX, System: "NES", Game: fs.Get("romFilename"), Fields: fs.except("savestate", "saveram")}}
	if i := slices.IndexFunc(fs, isAuthor); i >= 0 {
		_, m.Author = cutWord(fs[i].Value)
	}
	if sum := fs.Get("romChecksum"); sum != "" {
		m.ROM = fm2Hash(sum)
		if m.ROM == (ROMHash{}) {
			m.note("the ROM cannot be checked: the movie's romChecksum, %q, is not an MD5 sum", excerpt(sum))
		}
	}
	if fs.flag("savestate") {
		m.cannotPlayAt(0, "a start from an FCEUX save state, which no libretro core can load")
	}
	if fs.flag("saveram") {
		m.cannotPlayAt(0, NoBattery.What)
	}
	m.Console = fm2Console(fs)
	if fs.flag("port2") {
		m.note("the movie had a device in the expansion port, whose input an .fm2 does not hold")
	}
	l := &fm2Log{Movie: m, ports: []string{fs.Get("port0"), fs.Get("port1")}, length: -1, microphone: fs.flag("microphone")}
	if fs.flag("fourscore") {
		l.ports = []string{fm2Pad, fm2Pad, fm2Pad, fm2Pad}
	}
	if length := fs.Get("length"); length != "" {
		var err error
		if l.length, err = strconv.ParseInt(length, 10, 64); err != nil {
			return nil, fmt.Errorf("the header's length, %q, is not a number", excerpt(length))
		}
	}
	return l, nil
}

// fm2Fills are what RAMInitOption chooses among.
var fm2Fills = []libretro.Fill{libretro.Stripes, libretro.Ones, libretro.Zeros, randomFill}

func fm2Console(fs Fields) libretro.Console {
	c := libretro.Console{Region: libretro.NTSC, FourPads: fs.flag("fourscore"), RAM: libretro.Stripes}
	if fs.flag("palFlag") {
		c.Region = libretro.PAL
	}
	if option := fs.Get("RAMInitOption"); option != "" {
		c.RAM = cmp.Or(enumerated(option, fm2Fills, "default ff 00 random"), libretro.Fill("the unknown option "+excerpt(option)))
	}
	return c
}

func isAuthor(f Field) bool {
	word, _ := cutWord(f.Value)
	return f.is("comment") && strings.EqualFold(word, "author")
}

// fm2Hash reads an MD5 sum in base 64 or in hexadecimal.
func fm2Hash(s string) ROMHash {
	if label, rest, _ := strings.Cut(s, ":"); strings.EqualFold(label, "base64") {
		sum, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(rest, "=")) // a bad one comes out short
		s = hex.EncodeToString(sum)
	}
	if h, _ := hashFromHex(strings.TrimPrefix(strings.ToLower(s), "0x")); h.Algorithm == "md5" && strings.Trim(h.Hex, "0") != "" {
		return h
	}
	return ROMHash{}
}

func (l *fm2Log) full() bool { return l.Frames.Len() == l.length }

func (l *fm2Log) frame(commands uint64, held [pad.Players]pad.Buttons) error {
	if commands&(fm2DiskInsert|fm2DiskSelect) != 0 {
		l.cannotPlay("a change of disk")
	}
	if commands >= fm2DiskSelect<<1 {
		l.cannotPlay("an arcade cabinet's coin or service switch")
	}
	if l.microphone && held[1]&pad.Start != 0 {
		l.cannotPlay("the microphone")
	}
	return l.add(pad.Input{Pads: held, Reset: commands&fm2Reset != 0, Power: commands&fm2Power != 0}, 1)
}

func zapper(port int) string { return fmt.Sprintf("a zapper in port %d", port+1) }

func (l *fm2Log) finish(more bool) (*Movie, error) {
	if l.Frames.Len() < l.length {
		return nil, fmt.Errorf("%w: it has %d frames of the %d that its header gives", ErrCutOff, l.Frames.Len(), l.length)
	}
	if more {
		l.note("the header's length ends the movie at frame %d, before the end of the file", l.length)
	}
	for port, device := range l.ports {
		if device == fm2Zapper { // a game can see one that is never fired
			l.cannotPlayAt(1, zapper(port))
		}
	}
	return l.Movie, nil
}

func parseFM2(s source) (*Movie, error) {
	head, err := s.head(maxLine)
	if err != nil {
		return nil, err
	}
	// A binary log follows the first line to start with |, and is no text.
	if end := logStart(head); end > 0 {
		header, err := readFM2Header(sourceOf(s.ctx, head[:end]))
		if err == nil && header.flag("binary") {
			return parseBinaryFM2(header, s, end+1)
		}
	}
	return parseTextFM2(s)
}

// logStart returns the offset of the first | that starts a line, or 0.
func logStart(data []byte) int {
	for i := 1; i < len(data); i++ {
		if data[i] == '|' && (data[i-1] == '\n' || data[i-1] == '\r') {
			return i
		}
	}
	return 0
}

func fm2Text(s source) text {
	return text{s, func(line string) bool { return line[0] != 0 && isPaddedField(line) }}
}

// readFM2Header returns all the lines that are not frames, wherever they stand.
func readFM2Header(s source) (header Fields, err error) {
	err = fm2Text(s).eachLine(func(_ int, line string) error {
		switch {
		case line[0] == '|':
			return nil
		case strings.HasSuffix(line, "||") && !strings.ContainsAny(line, " \t"):
			return fmt.Errorf("a frame starts with |, and %q does not", excerpt(line))
		}
		return header.addLine(line)
	})
	return header, err
}

func parseTextFM2(s source) (*Movie, error) {
	header, err := readFM2Header(s)
	if err != nil {
		return nil, err
	}
	l, err := newFM2Log(header)
	if err != nil {
		return nil, err
	}
	more := false
	err = fm2Text(s).eachLine(func(_ int, line string) error {
		switch {
		case line[0] != '|':
			return nil
		case l.full():
			more = true
			return errEnough
		}
		return l.textFrame(line)
	})
	if err != nil {
		return nil, err
	}
	return l.finish(more)
}

func (l *fm2Log) textFrame(line string) error {
	fields := strings.Count(line, "|") - 1
	if l.fields == 0 {
		l.fields = min(fields, len(l.ports)+2)
	}
	if fields < max(l.fields, 2) || !strings.HasSuffix(line, "|") {
		return fmt.Errorf("%w or damaged: the frame %q is not whole", ErrCutOff, excerpt(line))
	}
	field, rest, _ := strings.Cut(line[1:], "|")
	commands, err := strconv.ParseUint(strings.TrimSpace(field), 10, 32)
	if err != nil && strings.TrimSpace(field) != "" {
		return fmt.Errorf("the commands %q are not a number", excerpt(field))
	}
	var held [pad.Players]pad.Buttons
	for port, device := range l.ports {
		field, rest, _ = strings.Cut(rest, "|")
		switch {
		case device == fm2Zapper:
			if aim := strings.Fields(field); len(aim) > 2 && aim[2] != "0" {
				l.cannotPlay(zapper(port))
			}
		case field == "":
		case len(field) != len(fm2Keys):
			return fmt.Errorf("a pad has %d columns, and %q has %d", len(fm2Keys), excerpt(field), len(field))
		default:
			for i, k := range fm2Keys {
				if field[i] != '.' && field[i] != ' ' {
					held[port] |= k.button
				}
			}
		}
	}
	if strings.Trim(rest, "|. ") != "" {
		l.cannotPlay("a device in the expansion port")
	}
	return l.frame(commands, held)
}

// parseBinaryFM2 reads the log that starts at an offset.
func parseBinaryFM2(header Fields, s source, offset int) (*Movie, error) {
	l, err := newFM2Log(header)
	if err != nil {
		return nil, err
	}
	const zapperSize = 12 // x, y, trigger, a spare byte, and a time
	size := 1
	for _, device := range l.ports {
		size += map[string]int{fm2Pad: 1, fm2Zapper: zapperSize}[device]
	}
	log := newStream(s)
	for log.skip(uint64(offset)); log.left > 0 && !l.full(); {
		frame := log.take(uint64(size))
		if log.err != nil {
			return nil, log.failure(fmt.Sprintf("frame %d", l.Frames.Len()+1))
		}
		var held [pad.Players]pad.Buttons
		record := frame[1:]
		for port, device := range l.ports {
			switch device {
			case fm2Pad:
				for i, k := range fm2Keys {
					if record[0]&(0x80>>i) != 0 {
						held[port] |= k.button
					}
				}
				record = record[1:]
			case fm2Zapper:
				if record[2] != 0 {
					l.cannotPlay(zapper(port))
				}
				record = record[zapperSize:]
			}
		}
		if err := l.frame(uint64(frame[0]), held); err != nil {
			return nil, err
		}
	}
	return l.finish(log.left > 0)
}
