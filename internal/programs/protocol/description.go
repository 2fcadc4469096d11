package protocol

import (
	"errors"
	"fmt"

	"github.com/reel/reel/emu"
)

// A Description is what another program says of its machine: what it is, as in
// [emu.Info], and which requests it answers.
type Description struct {
	Name        string            `json:"name,omitempty"`
	Version     string            `json:"version,omitempty"`
	Options     map[string]string `json:"options,omitempty"`
	ROMHash     string            `json:"rom_hash,omitempty"`
	System      string            `json:"system,omitempty"`
	FrameRate   [2]uint32         `json:"frame_rate,omitzero"`
	InputFormat string            `json:"input_format,omitempty"`
	Buttons     []string          `json:"buttons,omitempty"`
	Players     int               `json:"players,omitempty"`
	Disturbs    bool              `json:"snapshot_disturbs,omitempty"`
	Inexact     bool              `json:"inexact,omitempty"`

	Checksum    bool     `json:"checksum,omitempty"`
	Snapshots   bool     `json:"snapshots,omitempty"`
	Picture     bool     `json:"picture,omitempty"`
	RAM         []Region `json:"ram,omitempty"`
	RandomInput bool     `json:"random_input,omitempty"`
}

// A Region describes a piece of a machine's RAM.
type Region struct {
	Name    string `json:"name"`
	Address uint64 `json:"address"`
	Size    int    `json:"size"`
}

// Describe returns the description of a machine of which only its Info is known.
func Describe(i emu.Info) Description {
	return Description{
		Name: i.Name, Version: i.Version, Options: i.Options, ROMHash: i.ROMHash, System: i.System,
		FrameRate: [2]uint32{i.FrameRate.Num, i.FrameRate.Den}, InputFormat: i.InputFormat, Buttons: i.Buttons, Players: i.Players,
		Disturbs: i.SnapshotDisturbs, Inexact: i.Inexact, Snapshots: !i.StartOnly,
	}
}

func (d *Description) info() emu.Info {
	return emu.Info{
		Name: d.Name, Version: d.Version, Options: d.Options, ROMHash: d.ROMHash, System: d.System,
		FrameRate: emu.Rate{Num: d.FrameRate[0], Den: d.FrameRate[1]}, InputFormat: d.InputFormat, Buttons: d.Buttons, Players: d.Players,
		SnapshotDisturbs: d.Disturbs, Inexact: d.Inexact, StartOnly: !d.Snapshots,
	}
}

// check returns the size of all the RAM, if the description is sound.
func (d *Description) check() (ramSize int, err error) {
	const maxPlayers = 4
	switch {
	case !d.Snapshots && !d.Checksum:
		return 0, errors.New("a machine without snapshots needs a checksum, or no replay of it could be checked")
	case d.Players < 0 || d.Players > maxPlayers:
		return 0, fmt.Errorf("a machine cannot have %d players; the limit is %d", d.Players, maxPlayers)
	}
	named := map[string]bool{}
	for _, r := range d.RAM {
		if r.Name == "" || named[r.Name] {
			return 0, fmt.Errorf("each region of RAM needs a name of its own, and one has %q", r.Name)
		}
		if r.Size < 0 || r.Size > MaxState-ramSize {
			return 0, fmt.Errorf("the region %q cannot have %d bytes; the limit for all RAM is 1 GiB", r.Name, r.Size)
		}
		named[r.Name] = true
		ramSize += r.Size
	}
	return ramSize, nil
}
