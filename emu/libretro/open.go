// Package libretro runs libretro cores without a window, as machines that take
// [pad] inputs.
//
// Every machine has a private copy of its core, so any number can run at once.
// Running a core needs cgo, and Linux or macOS. Elsewhere the package still
// builds, and [Open] fails with [ErrUnsupported].
package libretro

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
	// ROM is the path of the game, which may be zipped. See [ReadROM].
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
	// Recorded, unless it is zero, describes the machine of a recording that is
	// to be played. It saves the time that [Machine.Adapt] would take.
	Recorded emu.Info
	// Patience is how long the core may take over one frame, or anything else,
	// before it is taken to hang: 30 seconds if zero. See [ErrCoreFailed].
	Patience time.Duration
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
	m := &Machine{rom: rom, romPath: o.ROM, log: o.Log, patience: cmp.Or(o.Patience, defaultPatience), options: map[string]string{}}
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
	m.follow(o.Recorded)
	err = m.start(o.Recorded)
	if err == nil {
		err = m.grant(o.Console)
	}
	if err == nil && o.Battery != nil {
		err = m.insertBattery(o.Battery)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// start boots the machine with the options that it has now, and describes it.
// Recorded is as in [Options].
func (m *Machine) start(recorded emu.Info) error {
	if err := m.reboot(); err != nil {
		return err
	}
	m.chooseRegions()
	m.findRegions()
	m.bootSum = m.ramSum()
	m.info = emu.Info{
		Name:             namePrefix + stem(m.corePath),
		Version:          m.core.about().version,
		System:           m.system.name,
		ROMHash:          m.content.hash(),
		InputFormat:      pad.Format,
		Players:          m.system.players,
		FrameRate:        fraction(m.timing.frameRate),
		SnapshotDisturbs: true,
		Inexact:          m.quirks.inexact || m.core.declared()&unreliable != 0,
	}
	switch {
	case m.quirks.steadyRate:
	case m.canPlay(recorded):
		m.info.FrameRate = recorded.FrameRate
	default:
		m.scout()
	}
	m.console = m.findConsole()
	if m.core.declared()&singleSession != 0 {
		m.warn("%s says that its states are good only until it is unloaded, so seeking in the recording may fail", stem(m.corePath))
	}
	if extension(m.content.name) == "m3u" && bytes.Count(m.content.data, []byte("\n")) > 1 {
		m.warn("discs cannot be changed, so only the first in %s is played", m.rom.Name)
	}
	return m.core.failure()
}

// spare returns a second machine with the same game at its start, to try things on.
func (m *Machine) spare(patience time.Duration) (*Machine, error) {
	s := &Machine{
		rom: m.rom, content: m.content, romPath: m.romPath, corePath: m.corePath, image: m.image,
		options: maps.Clone(m.options), system: m.system, patience: patience,
	}
	return s, s.boot()
}

func identify(rom ROM) (*system, error) {
	sys := systemOf(extension(rom.Name))
	if sys == nil {
		return &otherSystem, nil
	}
	if sys.check != nil {
		if err := sys.check(rom.Bare()); err != nil {
			return nil, fmt.Errorf("%s is not a ROM for the %s: %w", rom.Name, sys.name, err)
		}
	}
	return sys, nil
}

// boot loads a new copy of the core, and the game into it.
func (m *Machine) boot() error {
	c, err := openCore(m.image, m.patience)
	if err != nil {
		return fmt.Errorf("cannot use %s as a libretro core: %w", m.corePath, err)
	}
	m.core, m.ready = c, false
	if err := m.loadGame(); err != nil {
		m.shutDown()
		return fmt.Errorf("cannot run %s on %s: %w", m.rom.Name, stem(m.corePath), err)
	}
	return nil
}

// reboot replaces the core with a new copy, which has the battery save that the machine starts with.
func (m *Machine) reboot() error {
	m.shutDown()
	if err := m.boot(); err != nil {
		return err
	}
	if m.firstSave != nil {
		m.putBattery(m.firstSave)
	}
	return nil
}

func (m *Machine) loadGame() error {
	about := m.core.about()
	m.quirks = quirksOf(about)
	if m.content.name == "" {
		c, err := m.rom.contentFor(about, m.system)
		if err != nil {
			return err
		}
		m.content = c
	}
	g := game{rom: m.content.data, options: m.options, borrowFrame: m.quirks.steadyFrame, log: m.log}
	if err := m.giveFiles(&g, about.needsPath); err != nil {
		return err
	}
	if m.quirks.ownDatabase {
		g.database = nestopiaDatabase(m.image)
	}
	m.core.setClock(epoch)
	if err := m.core.load(g); err != nil {
		return m.explain(err)
	}
	m.timing = m.core.timing()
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
	return m.core.failure()
}

// explain adds to an error the last that the core said while it loaded the game.
func (m *Machine) explain(err error) error {
	const mostLines, mostBytes = 6, 400
	said := strings.ReplaceAll(m.core.remarks(), nowhere, "$REEL_BIOS")
	if m.saveDir != "" {
		said = strings.ReplaceAll(said, m.saveDir+"/", "")
	}
	var lines []string
	for _, line := range slices.Backward(strings.Split(said, "\n")) {
		words := strings.Fields(strings.ToValidUTF8(line, "?"))
		if len(words) > 0 && len(lines) < mostLines && len(strings.Join(lines, "")) < mostBytes {
			lines = slices.Insert(lines, 0, fmt.Sprintf("%.200s", strings.Join(words, " ")))
		}
	}
	if len(lines) > 0 {
		err = fmt.Errorf("%w, saying: %s", err, strings.Join(lines, " | "))
	}
	if os.Getenv("REEL_BIOS") == "" && (m.system == &otherSystem || extension(m.content.name) == "fds") {
		err = fmt.Errorf("%w; if it needs firmware, name that folder in $REEL_BIOS", err)
	}
	return err
}

// nowhere is a folder that cannot exist.
const nowhere = "/dev/null/reel"

// giveFiles chooses the paths that the core is told. The ROM's real place and
// neighbours are hidden, so that a run depends on nothing but its content.
func (m *Machine) giveFiles(g *game, needsPath bool) error {
	g.systemDir, g.saveDir = nowhere, nowhere
	if dir := os.Getenv("REEL_BIOS"); dir != "" {
		const limit = 200 // nestopia copies it into 256 bytes, unchecked
		g.systemDir = dir
		if len(dir) > limit {
			return fmt.Errorf("$REEL_BIOS is longer than %d bytes", limit)
		}
	}
	several := m.content.listing != ""
	if !m.quirks.writesNoFiles || several {
		// On a full disk the core goes without.
		if dir, err := os.MkdirTemp("", "reel-core-"); err == nil {
			m.saveDir, g.saveDir = dir, dir
		}
	}
	g.path = filepath.Join(g.saveDir, m.content.name)
	if !needsPath && !several {
		return nil
	}
	err := m.content.layOut(g.saveDir)
	usersFileWillDo := !several && m.rom.archive == nil && len(m.content.data) == len(m.rom.Data)
	if err != nil && !usersFileWillDo {
		return fmt.Errorf("the core needs a copy of the game in the folder for temporary files: %w", err)
	}
	if err != nil {
		g.path = m.romPath
	}
	return nil
}

func (m *Machine) shutDown() {
	if m.core != nil {
		_ = m.core.close() // one that crashes on its way out has done its work
		m.core = nil
	}
	if m.saveDir != "" {
		os.RemoveAll(m.saveDir)
		m.saveDir = ""
	}
}
