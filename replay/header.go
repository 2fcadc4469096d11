package replay

import (
	"fmt"
	"maps"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/replay/internal/schema"
)

// A Region describes a piece of the machine's RAM.
type Region struct {
	Name    string
	Address uint64
	Size    int
}

// A Header says what a recording was made on. It never changes.
type Header struct {
	Machine emu.Info
	Regions []Region
	Check   CheckSource
	// NoLog marks a recording of imported states, which has keyframes alone.
	NoLog bool
}

// header is a Header as stored.
type header struct {
	Header
	start objects.ID // the start state
}

func headerOf(m emu.Machine, info emu.Info) Header {
	return Header{Machine: info, Regions: ram.Layout[Region](ram.Of(m)), Check: checkSourceOf(m)}
}

// rebuildable reports whether keyframes are only a cache of the log.
func (h *Header) rebuildable() bool { return !h.NoLog && !h.Machine.Inexact }

// checkMachine refuses a machine that the recording was not made on, and warns of one
// that may merely behave differently.
func (s *Store) checkMachine(recording string, h *Header, m emu.Machine) error {
	adapter, ok := m.(emu.Adapter)
	if ok {
		if err := adapter.Adapt(h.Machine); err != nil {
			return fmt.Errorf("set the machine up as %s was recorded: %w", recording, err)
		}
	}
	have, want := emu.Describe(m), h.Machine
	switch {
	case have.Name != "" && want.Name != "" && have.Name != want.Name:
		return fmt.Errorf("%w: %s was recorded on %s, not on %s", ErrWrongMachine, recording, want.Name, have.Name)
	case have.ROMHash != "" && want.ROMHash != "" && have.ROMHash != want.ROMHash:
		return fmt.Errorf("%w: %s was recorded with a different ROM (%.23s, and this one is %.23s)",
			ErrWrongMachine, recording, want.ROMHash, have.ROMHash)
	case !h.NoLog && !h.Check.offeredBy(m):
		return fmt.Errorf("%w: %s is checked by its %s, which this machine does not offer", ErrWrongMachine, recording, h.Check)
	case have.Name == "" || want.Name == "":
	case have.Version != want.Version:
		s.warn("%s was recorded on %s version %q and this is %q, so it may not replay exactly",
			recording, want.Name, want.Version, have.Version)
	case !maps.Equal(have.Options, want.Options):
		s.warn("%s was recorded with the options %v and this machine has %v, so it may not replay exactly",
			recording, want.Options, have.Options)
	}
	return nil
}

func (h *header) encode() pack.Object {
	regions := convertAll(h.Regions, func(r Region) schema.Region { return schema.Region(r) })
	stored := schema.Header{Machine: h.Machine, Regions: regions, Check: string(h.Check), NoLog: h.NoLog, Start: h.start}
	return stored.Encode()
}

func decodeHeader(o pack.Object) (*header, error) {
	h, err := schema.DecodeHeader(o)
	if err != nil {
		return nil, err
	}
	regions := convertAll(h.Regions, func(r schema.Region) Region { return Region(r) })
	return &header{Header{Machine: h.Machine, Regions: regions, Check: CheckSource(h.Check), NoLog: h.NoLog}, h.Start}, nil
}
