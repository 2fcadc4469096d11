package movie

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/emu/pad"
)

// A cursor reads little-endian binary data. Past the end it gives zeros and
// sets short, so a caller checks once after several reads.
type cursor struct {
	data  []byte
	short bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.data, c.short = nil, true
		return nil
	}
	b := c.data[:n]
	c.data = c.data[n:]
	return b
}

func (c *cursor) uint(size uint64) uint64 {
	var b [8]byte
	copy(b[:], c.take(size))
	return binary.LittleEndian.Uint64(b[:])
}

// libretro's devices, and the id that stands for a whole pad.
const (
	deviceJoypad = 1
	deviceAnalog = 5
	devicePoint  = 6
	idWholePad   = 256
)

var deviceNames = map[uint64]string{
	2: "a mouse", 3: "the keyboard", 4: "a light gun", deviceAnalog: "an analog stick", devicePoint: "a pointer",
}

// parseReplay reads a RetroArch replay. A record holds what the core was told
// during one run, and the first is the run that follows the start state.
func parseReplay(data []byte) (*Movie, error) {
	c := &cursor{data: data[4:]}
	version, crc, startSize := c.uint(4), c.uint(4), c.uint(4)
	c.take(8) // the identifier
	var promised uint64
	var layout blockLayout
	if version == 2 {
		promised, layout = c.uint(4), blockLayout{c.uint(4), c.uint(4)}
		c.take(4) // settings for writing
	}
	switch {
	case c.short:
		return nil, fmt.Errorf("%w in the replay's header", ErrCutOff)
	case version == 0:
		return nil, errors.New("a RetroArch replay of version 0 cannot be read without running its core: record it again with a newer RetroArch")
	case version > 2:
		return nil, fmt.Errorf("this RetroArch replay has version %d, and only versions 1 and 2 can be read", version)
	case startSize > MaxSize:
		return nil, tooLarge("the start state")
	}
	m := &Movie{Meta: Meta{Format: RetroArch}}
	if crc != 0 {
		m.ROM = ROMHash{"crc32", fmt.Sprintf("%08x", crc)}
	}
	if version == 1 && startSize > 0 {
		m.Start = slices.Clone(c.take(startSize))
	} else if startSize > 0 {
		start := readCheckpoint(c)
		if !c.short {
			var err error
			if m.Start, err = start.decode(layout); err != nil {
				return nil, fmt.Errorf("the replay's start state: %w", err)
			}
		}
	}
	if c.short {
		return nil, fmt.Errorf("%w in the replay's start state", ErrCutOff)
	}
	if err := m.readReplayFrames(c, version); err != nil {
		return nil, err
	}
	if have := uint64(m.Frames.Len()); promised > have+1 { // RetroArch's counter may run one ahead
		m.note("the replay's header gives %d frames and the file holds %d: RetroArch crashed, or the file is cut off", promised, have)
	}
	return m, nil
}

func (m *Movie) readReplayFrames(c *cursor, version uint64) error {
	var checkpoints, first int64
	for len(c.data) > 0 {
		frame := m.Frames.Len() + 1
		if version == 2 {
			c.take(4) // the distance back to the last frame
		}
		keys := c.uint(1)
		if keys > 0 {
			c.take(12 * keys)
			m.cannotPlay("the keyboard")
		}
		in := m.readReplayInputs(c.take(8 * c.uint(2)))
		token := c.uint(1)
		switch token {
		case 'c':
			c.take(c.uint(8))
		case 'C':
			readCheckpoint(c)
		}
		switch {
		case c.short:
			return fmt.Errorf("%w in frame %d", ErrCutOff, frame)
		case token == 'c' || token == 'C':
			checkpoints++
			if first == 0 {
				first = frame
			}
		case token != 'f':
			return fmt.Errorf("the replay is damaged: frame %d ends with the unknown token %#02x", frame, token)
		}
		if err := m.add(in, 1); err != nil {
			return err
		}
	}
	if checkpoints > 0 {
		m.note("the replay's checkpoints (%d, the first at frame %d) are not loaded: every frame is played from the inputs", checkpoints, first)
	}
	return nil
}

func (m *Movie) readReplayInputs(events []byte) pad.Input {
	var in pad.Input
	for e := (cursor{data: events}); len(e.data) > 0; {
		port, device, _, id, value := e.uint(1), e.uint(1), e.uint(2), e.uint(2), e.uint(2)
		switch {
		case value == 0:
		case device != deviceJoypad:
			name, ok := deviceNames[device]
			if !ok {
				name = fmt.Sprintf("libretro's device %d", device)
			}
			m.cannotPlay(name)
		case port >= pad.Players:
			m.cannotPlay(fmt.Sprintf("more than %d players", pad.Players))
		case id == idWholePad:
			in.Pads[port] |= pad.Buttons(value)
		case id < 16:
			in.Pads[port] |= 1 << id
		default:
			m.cannotPlay(fmt.Sprintf("the button %d, which a pad does not have", id))
		}
	}
	return in
}
