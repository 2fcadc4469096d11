package movie

import (
	"bytes"
	"slices"
	"testing"

	"github.com/reel/reel/emu/libretro"
)

func TestACopiersHeaderIsNoPartOfAMoviesGame(t *testing.T) {
	header, plain, interleaved := make([]byte, 512), make([]byte, 32<<10), make([]byte, 32<<10)
	copy(plain[0x100:], "SEGA")
	copy(interleaved[0x80:], "EA")
	copy(interleaved[0x2080:], "SG")
	for name, system := range map[string]string{"a.smc": "SNES", "a.gb": "GB", "a.smd": "GEN"} {
		rom := libretro.ROM{Name: name, Data: slices.Concat(header, plain)}
		if name == "a.smd" {
			rom.Data = slices.Concat(header, interleaved)
		}
		for _, hashed := range [][]byte{plain, rom.Data} {
			if err := hashOf("sha1", hashed).Check(rom); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		m, err := Parse(t.Context(), []byte("5 A"))
		if err != nil {
			t.Fatal(err)
		}
		m.System = system
		var file bytes.Buffer
		if _, err := Write(&file, m, BizHawk, rom); err != nil {
			t.Fatal(err)
		}
		if m, err = Parse(t.Context(), file.Bytes()); err != nil {
			t.Fatal(err)
		}
		if m.ROM != hashOf("sha1", plain) {
			t.Errorf("%s is exported with the hash %v", name, m.ROM)
		}
	}
}
