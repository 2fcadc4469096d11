package statefile

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// headSize is how much of a file Reject looks at.
const headSize = 512

const pngMagic = "\x89PNG\r\n\x1a\n"

// Movie is what Reject calls a movie.
const Movie = "a movie"

const (
	aPicture     = "a picture"
	aROM         = "a ROM"
	aBatterySave = "a battery save"
	aProgram     = "a program"
	firmware     = "firmware"
	plainText    = "text"
)

// stateName matches the names, in lower case, that emulators give states, and that
// such a state has once it is compressed or backed up: game.state1, 120.state.gz.
var stateName = regexp.MustCompile(`\.(` + strings.Join([]string{
	`state\d*`, `state\.auto`, `savestate`, // RetroArch, BizHawk, stable-retro
	`ss\d+`, `sgm`, // mGBA, VisualBoyAdvance
	`fc[\ds]`, `ns[\dt]`, `mss`, // FCEUX, Nestopia, Mesen
	`frz`, `zs[\dt]`, `bst`, // Snes9x, ZSNES, bsnes
	`ds[\dt]`, `ml\d`, // DeSmuME, melonDS
	`st[\da]`, `pj\d*`, // Mupen64Plus, MAME, Project64
	`p2s`, `ppst`, // PCSX2, PPSSPP
}, "|") + `)` + copySuffixes)

const copySuffixes = `(\.(gz|zip|bak|backup|old|orig)|~)*$`

var copySuffix = regexp.MustCompile(copySuffixes)

// firmwareName matches the names, in lower case, that consoles' BIOS files and boot ROMs
// usually have: gba_bios.bin, bios7.bin, scph1001.bin. They have no header to go by.
var firmwareName = regexp.MustCompile(`((^|[^a-z])(bios|firmware|scph)([^a-z].*)?|^(dmg|[cs]gb2?|dc)_(boot|flash))\.bin$`)

// stateMagics start the states of emulators that may name them as others name battery saves.
var stateMagics = []string{containerMagic, "DUCC"}

// signatures are long enough that a raw state does not have one by chance.
var signatures = []struct {
	at         int
	magic, why string
}{
	{0, pngMagic, aPicture},
	{0, "\xff\xd8\xff\xe0\x00\x10JFIF", aPicture},
	{0, "GIF89a", aPicture},
	{0, "%PDF-1.", "a document"},
	{0, "\x7fELF", aProgram},
	{0, "NES\x1a", aROM},
	{0, "FDS\x1a", aROM},
	{0, "UNIF", aROM},
	{0, "LYNX\x00", aROM},
	{1, "ATARI7800", aROM},
	{4, "\x24\xff\xae\x51\x69\x9a\xa2\x21", aROM},     // Game Boy Advance
	{0xc0, "\x24\xff\xae\x51\x69\x9a\xa2\x21", aROM},  // DS
	{0x104, "\xce\xed\x66\x66\xcc\x0d\x00\x0b", aROM}, // Game Boy
	{0x100, "SEGA ", aROM},                            // Mega Drive and 32X
	{0x100, " SEGA ", aROM},
	{0, "\x80\x37\x12\x40", aROM}, // Nintendo 64, in its three byte orders
	{0, "\x37\x80\x40\x12", aROM},
	{0, "\x40\x12\x37\x80", aROM},
	{0, "\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x02\x00", aROM}, // a CD's first sector
	{0, "MComprHD", aROM},
	{0, "2VSB", Movie},
	{0, "version 3\n", Movie},
	{0, "version 3\r", Movie},
	{0, zipMagic, "a zip archive that is not named like a state"},
}

// An extensionList is the extensions of one kind of file.
type extensionList struct{ list, why string }

// neverStates are the extensions that nobody gives a state.
var neverStates = []extensionList{
	{".png .jpg .jpeg .gif .bmp .webp", aPicture},
	{".nes .fds .sfc .smc .gb .gbc .gba .nds", aROM},
	{".bk2 .fm2 .replay .tasproj", Movie},
	{".srm .rtc", aBatterySave},
}

// seldomStates are those that a file in a folder is left out for. Whoever names
// one file as a state, such as level2.sav, is believed.
var seldomStates = []extensionList{
	{".mp4 .mkv .webm .avi .wav .mp3 .ogg .flac", "sound or video"},
	{".so .dll .dylib .exe .pyc", aProgram},
	{".rom .unf .unif .fig .swc .bs .sgb .3ds .cia .vb .n64 .v64 .z64 .xci .nsp .wad .ndd .min .tap .tzx", aROM},
	{".md .gen .smd .32x .sms .gg .sg .pce .sgx .a26 .a52 .a78 .lnx .j64 .ws .wsc .ngp .ngc .col .vec", aROM},
	{".iso .chd .cue .m3u .gdi .cdi .cso .pbp .ccd .rvz .wbfs .gcm .d64 .adf", aROM},
	{".ips .bps .ups .xdelta", "a patch for a ROM"},
	{".part .partial .crdownload .tmp", "a file that is still being written"},
	{".7z .rar", "an archive"},
	{".sav .sram .saveram .sa2 .eep .eeprom .sra .fla .flash .mpk .dsv .nv .nvm .nvram .brm .bkr .bcr .smpc", aBatterySave},
	{".mcr .mcd .gme .ps2 .vmu .vms .gci", aBatterySave}, // memory cards
	{".reel", "a bundle"},
}

// Reject says what a file in a folder is, such as "a picture", if it is not a save
// state, and otherwise returns "". The data may be just the first 512 bytes.
//
// A raw state can be any bytes under any name, so a file is a state unless
// there is good reason to think not, and one named like a state needs more.
func Reject(path string, data []byte) (why string) {
	name, head := strings.ToLower(filepath.Base(path)), data[:min(len(data), headSize)]
	original := copySuffix.ReplaceAllString(name, "")
	ext := filepath.Ext(original)
	why = rejectAs(name, ext, head, slices.Concat(neverStates, seldomStates))
	switch {
	case why != "" || isText(head) || saysState(name, head):
	case original == "rom"+ext: // stable-retro's name, on every console
		return aROM
	case firmwareName.MatchString(original):
		return firmware
	}
	return why
}

// rejectChosen is Reject for a file that has been chosen as a state.
func rejectChosen(path string, data []byte) (why string) {
	name := strings.ToLower(filepath.Base(path))
	return rejectAs(name, filepath.Ext(name), data[:min(len(data), headSize)], neverStates)
}

func rejectAs(name, ext string, head []byte, extensions []extensionList) (why string) {
	note := slices.Contains(strings.Fields(".txt .md .rtf .nfo .log .ini .cfg .csv .tsv .html"), ext) ||
		slices.Contains([]string{"readme", "notes", "license", "licence"}, name)
	switch {
	case slices.Contains([]string{".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", ".directory", "icon\r"}, name),
		strings.HasPrefix(name, "._"), strings.HasPrefix(name, ".git"):
		return "a file that the system or a tool left"
	case len(head) == 0:
		return "empty"
	case saysState(name, head):
		return ""
	case note && isText(head):
		return plainText
	}
	for _, e := range extensions {
		if slices.Contains(strings.Fields(e.list), ext) {
			return e.why
		}
	}
	for _, s := range signatures {
		if len(head) > s.at && bytes.HasPrefix(head[s.at:], []byte(s.magic)) {
			return s.why
		}
	}
	return ""
}

// saysState is [Announces] without RetroArch's compression, which battery saves have too.
func saysState(name string, head []byte) bool {
	return namedLikeState(name) || namedLikeState(firstMember(head)) ||
		slices.ContainsFunc(stateMagics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
}

func namedLikeState(name string) bool { return stateName.MatchString(strings.ToLower(name)) }

// Announces reports whether a file says that it is a save state, by its name or
// by its first bytes. The data may be just the first 512 bytes.
func Announces(path string, data []byte) bool {
	return saysState(filepath.Base(path), data) || bytes.HasPrefix(data, []byte(rzipMagic))
}

// isText reports whether head is UTF-16 with a mark, or has no control codes.
func isText(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		head = bytes.ReplaceAll(head[2:], []byte{0}, nil)
	}
	return !slices.ContainsFunc(head, func(b byte) bool { return b < ' ' && (b < '\t' || b > '\r') })
}
