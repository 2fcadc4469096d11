package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"slices"

	"github.com/reel/reel/emu"
)

// maxSide bounds a picture's width and height.
const maxSide = 8192

// A Link carries requests to the program that has the machine.
type Link interface {
	// Ask sends a request, and appends the body of its answer to dst. One of over
	// limit bytes is an error.
	Ask(dst []byte, t Type, body []byte, limit int) ([]byte, error)
	Close() error
}

// A Machine is another program's machine. It asks for RAM and pictures only when they are
// looked at, and sends back what was written to its copy of RAM before anything depends on it.
// It is not safe for concurrent use.
//
// RAM, Picture, Checksum and SampleInput cannot return an error. One that they meet is
// returned by Step, Snapshot and Err until the next Restore.
type Machine struct {
	link        Link
	description Description
	err         error

	sum      uint64
	sumKnown bool
	answer   []byte

	regions []emu.Region // which are slices of ram
	ram     []byte
	// asRead is what ram was when it was read or sent back, and empty if the machine has moved since.
	asRead  []byte
	ramSize int

	picture image.RGBA
	pixels  []byte // the answer that picture is a view of
	drawn   bool

	trail *trail // set for a machine without snapshots
}

// NewMachine returns the machine that a description is of. Give others [Machine.Declared].
func NewMachine(link Link, d Description) (*Machine, error) {
	ramSize, err := d.check()
	if err != nil {
		return nil, err
	}
	m := &Machine{link: link, description: d, ramSize: ramSize}
	if !d.Snapshots {
		m.trail = &trail{}
	}
	return m, nil
}

// Declared is a [Machine] that is an [emu.Checksummer] or an [emu.Display] just if its description says so.
type Declared interface {
	emu.Machine
	emu.Describer
	emu.Memory
	emu.Sampler
	emu.Fallible
	Close() error
}

type (
	summed      struct{ *Machine }
	shown       struct{ *Machine }
	summedShown struct{ summed }
)

func (m summed) Checksum() uint64          { return m.checksum() }
func (m shown) Picture() *image.RGBA       { return m.draw() }
func (m summedShown) Picture() *image.RGBA { return m.draw() }

// Declared returns m with the optional methods that it has declared.
func (m *Machine) Declared() Declared {
	switch d := &m.description; {
	case d.Checksum && d.Picture:
		return summedShown{summed{m}}
	case d.Checksum:
		return summed{m}
	case d.Picture:
		return shown{m}
	}
	return m
}

// Info describes the machine.
func (m *Machine) Info() emu.Info { return m.description.info() }

// Err is as in [emu.Fallible].
func (m *Machine) Err() error { return m.err }

// Close closes the link.
func (m *Machine) Close() error { return m.link.Close() }

// Step runs one frame.
func (m *Machine) Step(input []byte) error {
	if err := m.sendWrites(); err != nil {
		return err
	}
	if err := m.change(Step, input); err != nil {
		return err
	}
	// What the frame will be checked by is fetched now, while a failure can still be returned.
	switch d := &m.description; {
	case d.Checksum:
	case len(d.RAM) > 0:
		m.RAM()
	case d.Picture:
		m.draw()
	}
	return m.err
}

// Snapshot appends the machine's state to dst.
func (m *Machine) Snapshot(dst []byte) ([]byte, error) {
	if err := m.sendWrites(); err != nil {
		return dst, err
	}
	if m.trail != nil {
		err := m.trail.begin(m.link)
		return m.trail.appendState(dst), err
	}
	if m.description.Disturbs {
		m.moved()
	}
	return m.link.Ask(dst, Snapshot, nil, MaxState)
}

// Restore returns the machine to a snapshot.
func (m *Machine) Restore(state []byte) error {
	failed := m.err != nil
	m.err = nil
	if m.trail != nil {
		m.trail.lost = m.trail.lost || failed
		return m.retrace(state)
	}
	return m.request(Restore, state)
}

// Stepped tells m of a step that its program took by itself, and the checksum after that.
func (m *Machine) Stepped(checksum uint64) {
	m.moved()
	m.sum, m.sumKnown = checksum, true
}

// moved forgets all that was read of the machine.
func (m *Machine) moved() { m.sumKnown, m.drawn, m.asRead = false, false, m.asRead[:0] }

// change sends a step or a write, and keeps it in the trail if there is one.
func (m *Machine) change(t Type, body []byte) error {
	if m.trail == nil {
		return m.request(t, body)
	}
	if err := m.trail.begin(m.link); err != nil {
		return err
	}
	err := m.request(t, body)
	m.trail.add(t, body, err)
	return err
}

// request sends one of the requests whose answer is the checksum.
func (m *Machine) request(t Type, body []byte) (err error) {
	m.moved()
	return m.askChecksum(t, body)
}

func (m *Machine) askChecksum(t Type, body []byte) (err error) {
	m.answer, err = m.link.Ask(m.answer[:0], t, body, 8)
	if err = cmp.Or(err, wrongSize("a checksum", m.answer, 8)); err != nil {
		return err
	}
	m.sum, m.sumKnown = le.Uint64(m.answer), true
	return nil
}

func wrongSize(what string, answer []byte, want int) error {
	if len(answer) == want {
		return nil
	}
	return fmt.Errorf("the machine failed: %w", Brokenf("it sent %s of %d bytes, not %d", what, len(answer), want))
}

func (m *Machine) checksum() uint64 {
	m.err = m.sendWrites()
	if m.err == nil && !m.sumKnown {
		m.err = m.askChecksum(Checksum, nil)
	}
	return m.sum
}

// RAM returns a copy of the machine's RAM, which may be written to as if it were the RAM itself.
func (m *Machine) RAM() []emu.Region {
	if m.regions == nil && len(m.description.RAM) > 0 {
		m.ram = make([]byte, m.ramSize)
		rest := m.ram
		for _, r := range m.description.RAM {
			m.regions = append(m.regions, emu.Region{Name: r.Name, Address: r.Address, Data: rest[:r.Size:r.Size]})
			rest = rest[r.Size:]
		}
	}
	if m.err != nil || len(m.asRead) == m.ramSize {
		return m.regions
	}
	read, err := m.link.Ask(m.asRead[:0], ReadRAM, nil, m.ramSize)
	m.err = cmp.Or(err, wrongSize("RAM", read, m.ramSize))
	if m.err == nil {
		m.asRead = read
		copy(m.ram, read)
	}
	return m.regions
}

// sendWrites sends each run of bytes that has been changed in the copy of RAM.
func (m *Machine) sendWrites() error {
	if m.err != nil || len(m.asRead) == 0 || bytes.Equal(m.ram, m.asRead) {
		return m.err
	}
	was := slices.Clone(m.asRead)
	for index, r := range m.regions {
		for start := 0; start < len(r.Data); start++ {
			end := start
			for end < len(r.Data) && r.Data[end] != was[end] {
				end++
			}
			if end == start {
				continue
			}
			body := le.AppendUint32(le.AppendUint32(nil, uint32(index)), uint32(start))
			if err := m.change(WriteRAM, append(body, r.Data[start:end]...)); err != nil {
				return err
			}
			start = end
		}
		was = was[len(r.Data):]
	}
	m.asRead = append(m.asRead[:0], m.ram...) // since the caller may still hold the regions
	return nil
}

func (m *Machine) draw() *image.RGBA {
	if m.err == nil && !m.drawn {
		m.err = m.askPicture()
	}
	if m.err != nil {
		m.picture = image.RGBA{Pix: []byte{0, 0, 0, 0xff}, Stride: 4, Rect: image.Rect(0, 0, 1, 1)}
	}
	return &m.picture
}

func (m *Machine) askPicture() (err error) {
	m.pixels, err = m.link.Ask(m.pixels[:0], Picture, nil, 8+4*maxSide*maxSide)
	if err != nil {
		return err
	}
	var width, height uint32
	if len(m.pixels) >= 8 {
		width, height = le.Uint32(m.pixels), le.Uint32(m.pixels[4:])
	}
	if min(width, height) == 0 || max(width, height) > maxSide {
		return fmt.Errorf("the machine failed: %w", Brokenf("its picture is %d by %d, and each side must be from 1 to %d", width, height, maxSide))
	}
	m.picture = image.RGBA{Pix: m.pixels[8:], Stride: 4 * int(width), Rect: image.Rect(0, 0, int(width), int(height))}
	m.drawn = true
	return wrongSize(fmt.Sprintf("a %d by %d picture", width, height), m.picture.Pix, 4*int(width*height))
}

// SampleInput has the machine make up an input, if it can.
func (m *Machine) SampleInput(seed uint64) (input []byte, ok bool) {
	if m.err != nil || !m.description.RandomInput {
		return nil, false
	}
	input, m.err = m.link.Ask(nil, Sample, le.AppendUint64(nil, seed), MaxInput)
	return input, m.err == nil
}
