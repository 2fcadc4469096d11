// Package arena is a small physics game: the machine that reel runs when it is
// given no other. It uses whole numbers only, so a run is the same on every
// platform.
//
// The player steers with the direction buttons, fires with A and brakes with
// B. Coins score, hearts heal, rocks get in the way, and mines give chase. When
// health runs out a new round begins, as it does on reset, which keeps the best
// score. Power makes the machine new again.
//
// An input is that of package pad, and may go on with operations on the
// world: see [Input]. The whole game lives in RAM: see [AtScore].
package arena

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
)

// Name is the arena's name in its [emu.Info].
const Name = "arena"

// The size of the world and of its picture, in pixels.
const (
	Width  = 320
	Height = 240
)

// A snapshot is magic, version and RAM. The version changes with the rules.
const (
	magic        = "reel arena\x00"
	version      = 1
	snapshotSize = len(magic) + 1 + ramSize
)

// A Machine is one game. It is not safe for concurrent use.
type Machine struct {
	ram     ram
	regions [1]emu.Region
	world   world // scratch: RAM is the truth between calls
	rays    rays
	picture *image.RGBA
	samples []int16
}

// New returns a game at its start. Every new game is the same.
func New() *Machine {
	m := new(Machine)
	m.world.powerOn()
	m.finishFrame()
	return m
}

// Info describes the arena.
func (m *Machine) Info() emu.Info {
	return emu.Info{
		Name:        Name,
		Version:     fmt.Sprint(version),
		InputFormat: pad.Format,
		Buttons:     (^pad.Buttons(0)).Names(),
		Players:     pad.Players,
		FrameRate:   emu.Rate{Num: frameRate, Den: 1},
	}
}

// Step runs one frame: the switches act, then the operations, then the first
// pad. Other pads and buttons are accepted and do nothing. After an error the
// machine is unchanged.
func (m *Machine) Step(input []byte) error {
	in, err := Decode(input)
	if err != nil {
		return err
	}
	w := &m.world
	w.load(&m.ram)
	switch {
	case in.Pad.Power:
		w.powerOn()
	case in.Pad.Reset:
		w.newRound()
	}
	for i, op := range in.Ops {
		if err := w.apply(op); err != nil {
			return fmt.Errorf("arena operation %d: %w", i+1, err)
		}
	}
	if in.Pad.Power {
		m.ram = ram{}
	}
	w.step(in.Pad.Pads[0])
	m.finishFrame()
	return nil
}

func (m *Machine) finishFrame() {
	m.rays.cast(&m.world)
	m.world.store(&m.ram)
	m.rays.store(&m.ram)
}

// Snapshot appends the game's state to dst.
func (m *Machine) Snapshot(dst []byte) ([]byte, error) {
	dst = append(dst, magic...)
	dst = append(dst, version)
	return append(dst, m.ram[:]...), nil
}

// Restore returns the game to a snapshot, with that frame's queries, picture
// and sound. It refuses bytes that are not an arena's, and then changes nothing.
func (m *Machine) Restore(state []byte) error {
	rest, ok := bytes.CutPrefix(state, []byte(magic))
	switch {
	case !ok:
		return errors.New("this is not a state of the arena")
	case len(rest) > 0 && rest[0] != version:
		return fmt.Errorf("this state is from version %d of the arena, and this is version %d", rest[0], version)
	case len(state) != snapshotSize:
		return fmt.Errorf("a state of the arena has %d bytes, and this one has %d", snapshotSize, len(state))
	}
	copy(m.ram[:], rest[1:])
	m.world.load(&m.ram)
	m.rays.cast(&m.world)
	return nil
}

// RAM returns one region, named "ram", at address 0. Any bytes may be written
// to it: the next Step brings values that are out of range back within it.
func (m *Machine) RAM() []emu.Region {
	m.regions[0] = emu.Region{Name: "ram", Data: m.ram[:]}
	return m.regions[:]
}

// Lagged is never true: the arena reads its input on every frame.
func (*Machine) Lagged() (lagged, known bool) { return false, true }

// Checksum sums up RAM and the hits of the last frame's queries.
func (m *Machine) Checksum() uint64 {
	sum := xxh3.Hash(m.ram[:])
	var b [17]byte
	for _, h := range m.rays.hits {
		b[0] = h.ray
		binary.LittleEndian.PutUint64(b[1:], h.body)
		binary.LittleEndian.PutUint64(b[9:], uint64(h.distance))
		sum = xxh3.HashSeed(b[:], sum)
	}
	return sum
}

// Bodies returns the bodies in the order of their creation, the player first.
// Velocities are in pixels a frame.
func (m *Machine) Bodies() []emu.Body {
	m.world.load(&m.ram)
	var out []emu.Body
	for _, b := range m.world.live() {
		r := vec{b.radius(), b.radius()}
		out = append(out, emu.Body{
			Ordinal:  b.ordinal,
			Kind:     b.kind.String(),
			Position: b.at.point(),
			Velocity: b.velocity.point(),
			Bounds:   emu.Box{Min: b.at.sub(r).point(), Max: b.at.add(r).point()},
		})
	}
	return out
}

// Queries returns the rays that the player cast at the end of the last frame:
// eight feelers, and a line of sight to the nearest coin if there is one.
func (m *Machine) Queries() []emu.Query {
	if m.ram.frame() == 0 {
		return nil
	}
	return m.rays.queries()
}
