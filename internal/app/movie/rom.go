package movie

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"strings"

	"github.com/reel/reel/emu/libretro"
)

// A ROMHash identifies the game that a movie was made with. It is zero when
// the movie does not say.
type ROMHash struct {
	Algorithm string `json:"algorithm"` // "sha1", "md5" or "crc32"
	Hex       string `json:"hex"`       // in lower case
}

// ErrWrongROM is wrapped by [ROMHash.Check].
var ErrWrongROM = errors.New("the ROM is not the one that the movie was made with")

// hashFromHex tells the algorithm by the length, since BizHawk has written MD5
// and CRC32 sums under the key SHA1.
func hashFromHex(s string) (ROMHash, bool) {
	s = strings.ToLower(s[strings.LastIndexByte(s, ':')+1:])
	sum, err := hex.DecodeString(s)
	algorithm, ok := map[int]string{sha1.Size: "sha1", md5.Size: "md5", crc32.Size: "crc32"}[len(sum)]
	if err != nil || !ok {
		return ROMHash{}, false
	}
	return ROMHash{algorithm, s}, true
}

func hashOf(algorithm string, data []byte) ROMHash {
	switch algorithm {
	case "sha1":
		return ROMHash{algorithm, fmt.Sprintf("%x", sha1.Sum(data))}
	case "md5":
		return ROMHash{algorithm, fmt.Sprintf("%x", md5.Sum(data))}
	}
	return ROMHash{"crc32", fmt.Sprintf("%08x", crc32.ChecksumIEEE(data))}
}

// Check returns an error unless rom is the movie's game, or the hash is zero.
// Emulators differ on whether a ROM's header counts, so either way will do.
func (h ROMHash) Check(rom libretro.ROM) error {
	if h == (ROMHash{}) {
		return nil
	}
	for _, form := range [][]byte{rom.Data, rom.Bare(), withoutHeader(rom.Data), asFCEUXLoads(rom.Data)} {
		if hashOf(h.Algorithm, form) == h {
			return nil
		}
	}
	return fmt.Errorf("%w: the movie names %s %s, and the file has %s", ErrWrongROM, h.Algorithm, h.Hex, hashOf(h.Algorithm, rom.Data).Hex)
}

const inesHeader = 16

func isINES(rom []byte) bool { return len(rom) >= inesHeader && string(rom[:4]) == "NES\x1a" }

// withoutHeader strips an iNES or disk header, or what has the size of a copier's.
func withoutHeader(rom []byte) []byte {
	switch {
	case isINES(rom), len(rom) >= inesHeader && string(rom[:4]) == "FDS\x1a":
		return rom[inesHeader:]
	case len(rom)%1024 == 512:
		return rom[512:]
	}
	return rom
}

// asFCEUXLoads returns the bytes that FCEUX hashes: the program and then the
// graphics, each filled out to a power of two, with no trainer and no trailing
// title. For nearly every game that is the file without its header.
func asFCEUXLoads(rom []byte) []byte {
	body := withoutHeader(rom)
	if !isINES(rom) {
		return body
	}
	if rom[6]&4 != 0 {
		body = body[min(512, len(body)):]
	}
	var out []byte
	for _, size := range []int{int(rom[4]) << 14, int(rom[5]) << 13} {
		if size > len(body) {
			return withoutHeader(rom)
		}
		if size > 0 {
			out = append(out, body[:size]...)
			out = append(out, bytes.Repeat([]byte{0xff}, 1<<bits.Len(uint(size-1))-size)...)
			body = body[size:]
		}
	}
	if out == nil {
		return withoutHeader(rom)
	}
	return out
}
