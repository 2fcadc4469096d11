package movie

import (
	"errors"
	"fmt"
	"io"

	"github.com/reel/reel/emu/pad"
)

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
func parseReplay(s source) (*Movie, error) {
	c := newStream(s)
	c.skip(4) // the magic
	version, crc, startSize := c.uint(4), c.uint(4), c.uint(4)
	c.skip(8) // the identifier
	var promised uint64
	var layout blockLayout
	if version == 2 {
		promised, layout = c.uint(4), blockLayout{c.uint(4), c.uint(4)}
		c.skip(4) // settings for writing
	}
	switch {
	case c.err != nil:
		return nil, c.failure("the replay's header")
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
	var err error
	if version == 1 && startSize > 0 {
		m.Start = make([]byte, min(startSize, c.left))
		_, err = io.ReadFull(c.section(startSize), m.Start)
	} else if startSize > 0 {
		start := readCheckpoint(c)
		payload := c.section(start.storedSize)
		if c.err == nil {
			m.Start, err = start.decode(payload, layout)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, payload)
		}
	}
	if c.err != nil {
		return nil, c.failure("the replay's start state")
	} else if err != nil {
		return nil, fmt.Errorf("the replay's start state: %w", err)
	}
	records, err := m.readReplayFrames(c, version)
	if err != nil {
		return nil, err
	}
	if promised > records+1 { // RetroArch's counter may run one ahead
		m.note("the replay's header gives %d frames and the file holds %d: RetroArch crashed, or the file is cut off", promised, records)
	}
	return m, nil
}

// readReplayFrames returns the number of records that it read.
func (m *Movie) readReplayFrames(c *stream, version uint64) (records uint64, err error) {
	var checkpoints, first int64
	for ; c.left > 0; records++ {
		frame := m.Frames.Len() + 1
		if version == 2 {
			c.skip(4) // the distance back to the last frame
		}
		keys := c.uint(1)
		if keys > 0 {
			c.skip(12 * keys)
			m.cannotPlay("the keyboard")
		}
		events := c.uint(2)
		in := m.readReplayInputs(c.take(8 * events))
		token := c.uint(1)
		switch token {
		case 'c':
			c.skip(c.uint(8))
		case 'C':
			c.skip(readCheckpoint(c).storedSize)
		}
		switch {
		case c.err != nil:
			return 0, c.failure(fmt.Sprintf("frame %d", frame))
		case token == 'c' || token == 'C':
			checkpoints++
			if first == 0 {
				first = frame
			}
		case token != 'f':
			return 0, fmt.Errorf("the replay is damaged: frame %d ends with the unknown token %#02x", frame, token)
		}
		// Until September 2025 RetroArch wrote a record before the core had run, and
		// discarded it on playback. A core that ran would have asked for some input.
		if records == 0 && keys+events == 0 {
			if version == 2 {
				m.note("the replay's first record is empty, and is dropped as early versions of RetroArch drop it; --shift 1 keeps it")
			}
			continue
		}
		if err := m.add(in, 1); err != nil {
			return 0, err
		}
	}
	if checkpoints > 0 {
		m.note("the replay's checkpoints (%d, the first at frame %d) are not loaded: every frame is played from the inputs", checkpoints, first)
	}
	return records, nil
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
