package movie

import (
	"archive/zip"
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
)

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

func writeBizHawk(w io.Writer, m *Movie, rom libretro.ROM) error {
	s, used, imported := systemNamed(m.System), m.Frames.used(), len(m.Fields) > 0
	count := max(players(used), 1)
	if s.name == "NES" && m.usesFourPads() {
		count = pad.Players
	} else if s.name == "NES" && !imported && m.hasTwoPorts() {
		count = 2
	}
	logKey, axes := oneLine.Replace(m.LogKey), m.Axes
	columns, err := parseLogKey(logKey, s)
	holds := capacity(columns, axes)
	if err != nil || len(columns) == 0 || without(used, holds) != (pad.Input{}) || s.name == "NES" && players(holds) > 2 != m.Console.FourPads {
		logKey, axes = standardLogKey(s, count)
		columns, _ = parseLogKey(logKey, s) // a standard key is short
		if count > 1 && (s.name != "NES" || imported) {
			m.note("BizHawk must be set to have %d pads plugged in", count)
		}
	}
	m.Fields = m.Fields.except("StartsFromSavestate", "StartsFromSaveRam")
	fs := &m.Fields
	fs.fallBack("MovieVersion", "BizHawk v2.0.0")
	fs.fallBack("Platform", s.bizHawk)
	fs.fallBack("Core", s.core)
	if err := m.tellBizHawk(s, rom.Bare(), imported, count); err != nil {
		return err
	}
	if len(m.Battery) > 0 {
		fs.set("StartsFromSaveRam", "True")
		delete(m.Files, bk2Version) // or BizHawk would take the save to be compressed
	}
	fs.set("GameName", m.Game)
	fs.set("Author", m.Author)
	// A hash that was kept may be of the ROM without its header, as BizHawk wants it.
	if rom.Data != nil && (fs.Get("SHA1") == "" || m.ROM.Check(rom) != nil) {
		game := rom.Bare()
		if s.name == "NES" { // BizHawk drops only headers of 128 or 512 bytes, and so keeps a disk's
			game = rom.Data
		}
		m.ROM = hashOf("sha1", game)
	}
	if m.ROM.Algorithm == "sha1" || m.ROM.Algorithm == "md5" && fs.Get("SHA1") == "" {
		fs.set(strings.ToUpper(m.ROM.Algorithm), strings.ToUpper(m.ROM.Hex))
	}
	fs.fallBack("rerecordCount", "0")
	return writeBK2(w, m, fs.text("\r\n"), bk2TextLog("LogKey:"+logKey, columns, axes, "\r\n"))
}

// retroPlayers is the most that stable-retro takes.
const retroPlayers = 2

func writeStableRetro(w io.Writer, m *Movie) error {
	s, count := systemNamed(m.System), min(max(players(m.Frames.used()), 1), retroPlayers)
	if s.handheld {
		count = 1
	}
	for r := range m.Frames.Runs() {
		if r.Input != (pad.Input{}) && len(m.Start) > 0 {
			m.note("frame 1 holds %q, and stable-retro's own player takes an idle step in its place", r.Input)
		}
		break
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
	if m.Format == StableRetro { // its loader needs the file, and takes an empty one for power-on
		files[bk2State] = m.Start
	}
	if len(m.Battery) > 0 {
		files[bk2Battery] = m.Battery
	}
	z := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// A fixed date, the first that zip knows, makes equal movies equal files.
		f, err := z.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			return err
		}
		if name == bk2Log {
			err = log.write(f, m)
		} else {
			_, err = f.Write(files[name])
		}
		if err != nil {
			return err
		}
	}
	return z.Close()
}
