package movie

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
)

func writeFM2(w io.Writer, m *Movie, rom []byte) error {
	if name := systemNamed(m.System).name; name != "NES" && name != "" {
		return Problem{0, fmt.Sprintf("an .fm2 is for the NES, and this is for the %s", name)}
	}
	count := max(players(m.Frames.used()), 1)
	if m.usesFourPads() {
		count = pad.Players
	} else if second := m.Fields.Get("port1"); second == fm2Pad || second == "" && m.hasTwoPorts() {
		count = 2
	}
	log := textLog{head: fm2Header(m, count, rom).text("\n"), holds: pads(count, buttonsOf(fm2Keys))}
	log.holds.Reset, log.holds.Power = true, true
	log.line = func(dst []byte, in pad.Input) []byte { return appendFM2Frame(dst, count, in) }
	if err := log.check(m); err != nil {
		return err
	}
	return log.write(w, m)
}

func fm2Header(m *Movie, count int, rom []byte) Fields {
	fs := append(Fields{{"version", "3"}}, m.Fields.except("version", "binary", "length", "savestate", "saveram")...)
	fs.fallBack("emuVersion", "22020")
	fs.fallBack("rerecordCount", "0")
	fs.fallBack("palFlag", "0")
	switch m.Console.Region {
	case libretro.PAL:
		fs.set("palFlag", "1")
	case libretro.NTSC:
		fs.set("palFlag", "0")
	case libretro.Dendy:
		fs.set("palFlag", "0")
		m.note("an .fm2 cannot hold the region Dendy, so choose that in the emulator before you play it; a .bk2 can")
	}
	if option := slices.Index(fm2Fills, m.Console.RAM); option >= 0 && m.Console.RAM != fm2Console(fs).RAM {
		fs.set("RAMInitOption", fmt.Sprint(option))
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
	for r := range m.Frames.Runs() {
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
