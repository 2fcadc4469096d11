package libretro

import (
	"bytes"
	"slices"
)

// A copier is a kind of header that a dumping device or an emulator puts before
// a game, and that says nothing a core needs. The headers of iNES, Lynx and Atari
// 7800 files describe the cartridge, and so are part of the game.
type copier struct {
	extensions []string
	// bare is the extension of the game without it.
	bare string
	// strip returns the game, or nil if there is no header.
	strip func(file []byte) []byte
}

const copierHeader = 512

var copiers = []copier{
	{[]string{"sfc", "smc", "swc", "fig"}, "sfc", bySize(1<<10, checkSNES)},
	{[]string{"gb", "dmg"}, "gb", bySize(16<<10, checkGB)},
	{[]string{"gbc", "cgb"}, "gbc", bySize(16<<10, checkGB)},
	{[]string{"sgb"}, "sgb", bySize(16<<10, checkGB)},
	{[]string{"pce"}, "pce", bySize(8<<10, nil)},
	{[]string{"sgx"}, "sgx", bySize(8<<10, nil)},
	{[]string{"sms"}, "sms", bySize(8<<10, nil)},
	{[]string{"gg"}, "gg", bySize(8<<10, nil)},
	{[]string{"smd", "md", "gen", "bin"}, "md", stripMegaDrive},
	{[]string{"fds"}, "fds", stripFDS},
}

// bySize finds a header by the 512 bytes that it adds to a whole number of banks.
// Homebrew has any size, so check decides where it takes the file for a game in only
// one of the two ways.
func bySize(bank int, check func([]byte) error) func([]byte) []byte {
	return func(file []byte) []byte {
		if len(file) < bank {
			return nil
		}
		hasHeader := len(file)%bank == copierHeader
		if check != nil {
			whole, stripped := check(file) == nil, check(file[copierHeader:]) == nil
			if whole != stripped {
				hasHeader = stripped
			}
		}
		if !hasHeader {
			return nil
		}
		return file[copierHeader:]
	}
}

// stripMegaDrive also undoes the Super Magic Drive's order, in which each bank
// has its odd bytes first and then its even ones.
func stripMegaDrive(file []byte) []byte {
	const bank = 16 << 10
	if len(file) < bank || len(file)%bank != copierHeader {
		return nil
	}
	isGame := func(rom []byte) bool { return bytes.Contains(rom[0x100:0x105], []byte("SEGA")) }
	body := file[copierHeader:]
	if isGame(body) {
		return body
	}
	rom := make([]byte, len(body))
	for at := range rom {
		rom[at] = body[at&^(bank-1)+at%bank/2+(1-at%2)*bank/2]
	}
	if !isGame(rom) {
		return nil
	}
	return rom
}

// stripFDS drops a header that only counts the disk's sides.
func stripFDS(file []byte) []byte {
	const header = 16
	if len(file) <= header || !bytes.HasPrefix(file, []byte("FDS\x1a")) || !bytes.HasPrefix(file[header:], []byte("\x01*NINTENDO")) {
		return nil
	}
	return file[header:]
}

// Bare returns the game without a copier's header, which is Data if it has none.
func (r ROM) Bare() []byte {
	game, _ := r.bare()
	return game
}

func (r ROM) bare() (game []byte, ext string) {
	ext = extension(r.Name)
	for _, c := range copiers {
		if !slices.Contains(c.extensions, ext) {
			continue
		}
		if game := c.strip(r.Data); game != nil {
			return game, c.bare
		}
	}
	return r.Data, ext
}
