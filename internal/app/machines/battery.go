package machines

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/internal/libretrobridge"
	"github.com/reel/reel/replay"
)

const maxBattery = 32 << 20

// ReadBattery reads a battery save, which RetroArch may have compressed, for [Choice.Battery].
func ReadBattery(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the battery save: %w", err)
	}
	defer f.Close()
	save, err := io.ReadAll(io.LimitReader(f, maxBattery+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the battery save: %w", err)
	case len(save) > maxBattery:
		return nil, fmt.Errorf("the battery save %s is larger than the limit of %d MiB", path, maxBattery>>20)
	case len(save) == 0:
		return nil, fmt.Errorf("the battery save %s is empty", path)
	case !bytes.HasPrefix(save, []byte("#RZIPv")): // a raw save may begin like any other wrapper
		return save, nil
	}
	if save, _, err = statefile.Unwrap(save); err != nil {
		return nil, fmt.Errorf("the battery save %s: %w", path, err)
	}
	return save, nil
}

// BatteryOf returns the battery save that a recording was started with, from
// its state at frame 0. If there was none it returns nil, and opens no machine.
func (c Choice) BatteryOf(r replay.RecordingInfo, start []byte) ([]byte, error) {
	if libretrobridge.BatterySize(r.Header.Machine) == 0 {
		return nil, nil
	}
	c, err := c.For(r)
	if err != nil {
		return nil, err
	}
	m, err := c.openCore()
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if err := m.Restore(start); err != nil {
		return nil, fmt.Errorf("read the battery save of %s: %w", r.Name, err)
	}
	return m.Battery(), nil
}
