// Package libretro runs libretro cores without a window, as machines that take
// [pad] inputs.
//
// Every machine has a private copy of its core, so any number can run at once.
// Running a core needs cgo, and Linux or macOS. Elsewhere the package still
// builds, and [Open] fails with [ErrUnsupported].
package libretro

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

var (
	// ErrUnsupported says that this build of the program cannot run any core.
	ErrUnsupported = errors.New("cannot run libretro cores")
	// ErrNoCore says that the core is not installed.
	ErrNoCore = errors.New("found no libretro core")
)

// Options say which game to run, and how.
type Options struct {
	// ROM is the path of the game, which may be zipped.
	ROM string
	// Core is the name or the path of a core; when it is empty the ROM's
	// extension chooses. A core is code, so this must come from the user, or
	// from [CoreName].
	Core string
	// CoreOptions are the core's own settings. Unknown keys and values are refused.
	CoreOptions map[string]string
	// Console is the variant of the console that is wanted. It adds to
	// CoreOptions, which overrule it. See [Machine.Unmet].
	Console Console
	// Battery, unless it is nil, is a raw battery save to start with.
	Battery []byte
	// Log takes what the core logs and prints. When it is nil that is dropped.
	Log io.Writer
}

// Open starts a game, at frame 0. Cores are looked
// for in the folders of $REEL_CORES, then in the system's and RetroArch's, and
// they look for firmware in $REEL_BIOS. The caller must close the machine.
func Open(o Options) (*Machine, error) {
	if err := supported(); err != nil {
		return nil, err
	}
	rom, err := ReadROM(o.ROM)
	if err != nil {
		return nil, err
	}
	m := &Machine{rom: rom, romPath: o.ROM, log: o.Log, options: map[string]string{}}
	maps.Copy(m.options, o.CoreOptions)
	if m.system, err = identify(rom); err != nil {
		return nil, err
	}
	if m.corePath, err = findCore(o.Core, rom, m.system); err != nil {
		return nil, err
	}
	// The bytes are kept, so that an upgrade cannot change the core under a running game.
	if m.image, err = readFile(m.corePath); err != nil {
		return nil, fmt.Errorf("reading the core: %w", err)
	}
	err = m.start()
	if err == nil {
		err = m.grant(o.Console)
	}
	if err == nil && o.Battery != nil {
		err = m.insertBattery(o.Battery)
	}
	if err != nil {
		m.shutDown()
		return nil, err
	}
	return m, nil
}

// start boots the machine with the options that it has now, and describes it.
func (m *Machine) start() error {
	m.shutDown()
	if err := m.boot(); err != nil {
		return err
	}
	m.chooseRegions()
	m.findRegions()
	m.bootSum = m.ramSum()
	m.info = emu.Info{
		Name:             namePrefix + stem(m.corePath),
		Version:          m.core.about().version,
		System:           m.system.name,
		ROMHash:          m.rom.Hash(),
		InputFormat:      pad.Format,
		Players:          m.system.players,
		FrameRate:        fraction(m.timing.frameRate),
		SnapshotDisturbs: true,
		Inexact:          m.quirks.inexact,
	}
	m.console = m.findConsole()
	return nil
}

func identify(rom ROM) (*system, error) {
	sys := systemOf(extension(rom.Name))
	if sys == nil {
		return &otherSystem, nil
	}
	if sys.check != nil {
		if err := sys.check(rom.Data); err != nil {
			return nil, fmt.Errorf("%s is not a ROM for the %s: %w", rom.Name, sys.name, err)
		}
	}
	return sys, nil
}

// boot loads a new copy of the core, and the game into it.
func (m *Machine) boot() error {
	c, err := openCore(m.image)
	if err != nil {
		return fmt.Errorf("cannot use %s as a libretro core: %w", m.corePath, err)
	}
	m.core = c
	if err := m.loadGame(); err != nil {
		m.shutDown()
		return fmt.Errorf("cannot run %s on %s: %w", m.rom.Name, stem(m.corePath), err)
	}
	return nil
}

func (m *Machine) loadGame() error {
	about, ext := m.core.about(), extension(m.rom.Name)
	m.quirks = quirksOf(about)
	plays := func(e string) bool { return e == "" || e == ext || slices.Contains(m.system.extensions, e) }
	if !slices.ContainsFunc(about.extensions, plays) {
		return fmt.Errorf("the core takes only .%s files", strings.Join(about.extensions, " ."))
	}
	g := game{rom: m.rom.Data, options: m.options, borrowFrame: m.quirks.steadyFrame, log: m.log}
	if err := m.giveFiles(&g, about.needsPath); err != nil {
		return err
	}
	if m.quirks.ownDatabase {
		g.database = nestopiaDatabase(m.image)
	}
	m.core.setClock(epoch)
	var err error
	if m.timing, err = m.core.load(g); err != nil {
		return err
	}
	if err := m.checkOptions(); err != nil {
		return err
	}
	device := uint(plainPad)
	if m.options[fourPadsOption] == "enabled" {
		device = m.quirks.fourPads
	}
	m.core.connect(m.system.players, device)
	if m.quirks.mgba {
		m.core.stateSize() // the core attaches its save memory on first use
	}
	m.fillRAM()
	return nil
}

// nowhere is a folder that cannot exist.
const nowhere = "/dev/null/reel"

// giveFiles chooses the paths that the core is told. The ROM's real name and
// neighbours are hidden, so that a run depends on nothing but its bytes.
func (m *Machine) giveFiles(g *game, needsPath bool) error {
	g.systemDir, g.saveDir = nowhere, nowhere
	if dir := os.Getenv("REEL_BIOS"); dir != "" {
		const limit = 200 // nestopia copies it into 256 bytes, unchecked
		g.systemDir = dir
		if len(dir) > limit {
			return fmt.Errorf("$REEL_BIOS is longer than %d bytes", limit)
		}
	}
	if !m.quirks.writesNoFiles {
		// On a full disk the core goes without.
		if dir, err := os.MkdirTemp("", "reel-core-"); err == nil {
			m.saveDir, g.saveDir = dir, dir
		}
	}
	g.path = filepath.Join(g.saveDir, "game."+extension(m.rom.Name))
	if !needsPath {
		return nil
	}
	if err := os.WriteFile(g.path, g.rom, 0o600); err != nil {
		if filepath.Base(m.romPath) != m.rom.Name {
			return fmt.Errorf("the core needs the ROM unzipped: %w", err)
		}
		g.path = m.romPath
	}
	return nil
}

func (m *Machine) shutDown() {
	if m.core != nil {
		m.core.close()
		m.core = nil
	}
	if m.saveDir != "" {
		os.RemoveAll(m.saveDir)
		m.saveDir = ""
	}
}

// validOptions returns the values that each option may have, ours included.
func (m *Machine) validOptions() map[string][]string {
	valid := m.core.options()
	for _, key := range m.quirks.fixedOptions {
		if values := valid[key]; values != nil {
			valid[key] = values[:1]
		}
	}
	if m.quirks.fourPads != 0 {
		valid[fourPadsOption] = []string{"disabled", "enabled"}
	}
	if m.system.name == "NES" {
		valid[ramOption] = []string{string(Zeros), string(Ones), string(Stripes)}
	}
	return valid
}

func (m *Machine) checkOptions() error {
	if len(m.options) == 0 {
		return nil
	}
	valid := m.validOptions()
	for _, key := range slices.Sorted(maps.Keys(m.options)) {
		values, ok := valid[key]
		switch {
		case key == batteryOption:
		case len(valid) == 0:
			return fmt.Errorf("unknown core option %q (the core has none)", key)
		case !ok:
			return fmt.Errorf("unknown core option %q (the options are %s)", key, strings.Join(slices.Sorted(maps.Keys(valid)), ", "))
		case !slices.Contains(values, m.options[key]):
			return fmt.Errorf("the core option %s cannot be %q (its values are %s)", key, m.options[key], strings.Join(values, ", "))
		}
	}
	return nil
}

// fraction returns the simplest fraction that is as good as rate, by continued fractions.
func fraction(rate float64) emu.Rate {
	if !(rate >= 0.01 && rate <= 1e6) {
		return emu.Rate{}
	}
	num, den, lastNum, lastDen := 1.0, 0.0, 0.0, 1.0
	for x := rate; ; x = 1 / (x - math.Floor(x)) {
		n, d := math.Floor(x)*num+lastNum, math.Floor(x)*den+lastDen
		if n > math.MaxInt32 || d > math.MaxInt32 {
			break
		}
		num, den, lastNum, lastDen = n, d, num, den
		if math.Abs(num/den-rate) < rate*1e-12 {
			break
		}
	}
	return emu.Rate{Num: uint32(num), Den: uint32(den)}
}
