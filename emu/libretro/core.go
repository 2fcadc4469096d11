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
	load(g game) error
	// remarks returns what the core said while it loaded, unless that went to a log.
	remarks() string
	// failure returns an ErrCoreFailed once the core has crashed or hung. From
	// then on the other methods do nothing.
	failure() error
	timing() timing
	// retimed reports whether the core has announced new rates since the last call.
	retimed() bool
	declared() declaredQuirks
	// options returns the values that each option may have, the default first.
	options() map[string][]string
	// ports returns how many ports the core says that it has, up to four.
	ports() int
	connect(ports int, device uint)

	// setClock sets the time that the core is told. run reports whether it asked.
	setClock(now time.Time)
	run(pads [pad.Players]pad.Buttons) (clockRead bool)
	// inputRead reports whether the core asked for any input in the last run.
	inputRead() bool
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

	close() error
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
	aspect                float64 // 0 for square pixels
	frameRate, sampleRate float64
}

// declaredQuirks are what a core says of its own states, in libretro's bits.
type declaredQuirks uint64

const (
	incomplete     declaredQuirks = 1 << 0
	mustInitialize declaredQuirks = 1 << 1
	singleSession  declaredQuirks = 1 << 4

	// unreliable are those with which a replay from a state may differ.
	unreliable = incomplete | singleSession
)

// memory is all the RAM that a core shows.
type memory struct {
	system, save []byte
	maps         []emu.Region // unnamed; valid until the next call
}
