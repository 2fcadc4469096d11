package libretro

import (
	"io"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

// A core is one private copy of a libretro library. Slices that it returns are
// the library's own memory. The interface keeps cgo in one file.
type core interface {
	about() about
	// load starts the core and gives it a game.
	load(g game) (timing, error)
	// options returns the values that each option may have, the default first.
	options() map[string][]string
	connect(ports int, device uint)

	// setClock sets the time that the core is told. run reports whether it asked.
	setClock(now time.Time)
	run(pads [pad.Players]pad.Buttons) (clockRead bool)
	reset()

	stateSize() int
	serialize(state []byte) bool
	unserialize(state []byte) bool
	memory() memory

	// frame returns the last picture, which has no pixels if there is none.
	frame() frame
	// keepFrame copies the picture, before something other than run draws over it.
	keepFrame()
	// forget drops the picture and the sound.
	forget()
	sound() []int16

	close()
}

// about is what a library says of itself.
type about struct {
	name, version string
	extensions    []string
	needsPath     bool // it reads the ROM from a file itself
}

// A game is what a core is started with.
type game struct {
	rom                []byte
	path               string
	systemDir, saveDir string
	options            map[string]string
	borrowFrame        bool
	// database is what nestopia finds when it opens its database of games.
	database []byte
	log      io.Writer
}

type timing struct {
	width, height         int
	frameRate, sampleRate float64
}

// memory is all the RAM that a core shows.
type memory struct {
	system, save []byte
	maps         []emu.Region // unnamed; valid until the next call
}
