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

// Movie is what Reject calls a movie.
const Movie = "a movie"

// stateName matches the names that emulators give states: Game.state,
// Game.state1, Game.state.auto, 120.state.gz.
var stateName = regexp.MustCompile(`\.state(\d*|\.auto)(\.gz)?$`)

// signatures are long enough that a raw state does not have one by chance.
var signatures = []struct {
	at         int
	magic, why string
}{
	{0, "\x89PNG\r\n\x1a\n", "a picture"},
	{0, "\xff\xd8\xff\xe0\x00\x10JFIF", "a picture"},
	{0, "GIF89a", "a picture"},
	{0, "%PDF-1.", "a document"},
	{0, "NES\x1a", "a ROM"},
	{4, "\x24\xff\xae\x51\x69\x9a\xa2\x21", "a ROM"},     // Game Boy Advance
	{0x104, "\xce\xed\x66\x66\xcc\x0d\x00\x0b", "a ROM"}, // Game Boy
	{0, "2VSB", Movie},
	{0, "version 3\n", Movie},
	{0, "version 3\r", Movie},
	{0, "PK\x03\x04", "a zip archive, such as a .bk2 movie or a BizHawk state"},
}

var extensions = []struct {
	list, why string
}{
	{".png .jpg .jpeg .gif .bmp .webp", "a picture"},
	{".nes .fds .sfc .smc .gb .gbc .gba .nds", "a ROM"},
	{".bk2 .fm2 .replay .tasproj", Movie},
	{".srm .rtc", "a battery save"},
}

// Reject says what a file is, such as "a picture", if it is not a save state,
// and otherwise returns "". The data may be just the first 512 bytes.
//
// A raw state can be any bytes under any name, so a file is a state unless
// there is good reason to think not, and one named like a state needs more.
func Reject(path string, data []byte) (why string) {
	name, head := strings.ToLower(filepath.Base(path)), data[:min(len(data), headSize)]
	ext := filepath.Ext(name)
	switch {
	case slices.Contains([]string{".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", ".directory", "icon\r"}, name),
		strings.HasPrefix(name, "._"), strings.HasPrefix(name, ".git"):
		return "a file that the system or a tool left"
	case len(head) == 0:
		return "empty"
	case stateName.MatchString(name):
		// BizHawk's states are named *.State too.
		if bytes.HasPrefix(head, []byte("PK\x03\x04")) && bytes.Contains(head, []byte("BizState")) {
			return "a BizHawk state, which no libretro core can load"
		}
		return ""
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
	note := slices.Contains(strings.Fields(".txt .md .rtf .nfo .log .ini .cfg .csv .tsv .html"), ext) ||
		slices.Contains([]string{"readme", "notes", "license", "licence"}, name)
	if note && isText(head) {
		return "text"
	}
	return ""
}

// Announces reports whether a file says that it is a save state, by its name or
// by a wrapper that nothing else has. The data may be just the first 512 bytes.
func Announces(path string, data []byte) bool {
	return stateName.MatchString(strings.ToLower(filepath.Base(path))) ||
		bytes.HasPrefix(data, []byte(rzipMagic)) || bytes.HasPrefix(data, []byte(containerMagic))
}

// isText reports whether head is UTF-16 with a mark, or has no control codes.
func isText(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		head = bytes.ReplaceAll(head[2:], []byte{0}, nil)
	}
	return !slices.ContainsFunc(head, func(b byte) bool { return b < ' ' && (b < '\t' || b > '\r') })
}
