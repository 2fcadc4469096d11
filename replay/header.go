package replay

import (
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// A Header says what a recording was made on. It never changes.
type Header struct {
	Machine emu.Info
	Regions []Region
	Check   CheckSource
	// NoLog marks a recording of imported states, which has keyframes alone.
	NoLog bool
}

// A Region describes a piece of the machine's RAM.
type Region struct {
	Name    string
	Address uint64
	Size    int
}

// header is a Header as stored.
type header struct {
	Header
	start objects.ID // the start state
}

func headerOf(m emu.Machine, info emu.Info) Header {
	h := Header{Machine: info, Check: checkSourceOf(m)}
	memory, ok := m.(emu.Memory)
	if ok {
		for _, r := range memory.RAM() {
			h.Regions = append(h.Regions, Region{r.Name, r.Address, len(r.Data)})
		}
	}
	return h
}

// rebuildable reports whether keyframes are only a cache of the log.
func (h *Header) rebuildable() bool { return !h.NoLog && !h.Machine.Inexact }

// admit refuses a machine that the recording was not made on, and warns of one
// that may merely behave differently.
func (s *Store) admit(recording string, h *Header, m emu.Machine) error {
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

const (
	headerName wire.Tag = iota + 1
	headerVersion
	headerSystem
	headerOptions
	headerROMHash
	headerInputFormat
	headerButton
	headerPlayers
	headerFrameRate
	headerDisturbs
	headerInexact
	headerRegion
	headerCheck
	headerCheckAlgorithm
	headerNoLog
)

const checkAlgorithm = "xxh3-16"

func (h *header) encode() pack.Object {
	var f wire.Fields
	m := &h.Machine
	f.Text(headerName, m.Name)
	f.Text(headerVersion, m.Version)
	f.Text(headerSystem, m.System)
	f.Map(headerOptions, m.Options)
	f.Text(headerROMHash, m.ROMHash)
	f.Text(headerInputFormat, m.InputFormat)
	for _, button := range m.Buttons {
		f.Text(headerButton, button)
	}
	f.Int(headerPlayers, int64(max(m.Players, 0)))
	if m.FrameRate != (emu.Rate{}) {
		f.Raw(headerFrameRate, wire.AppendInt(wire.AppendInt(nil, m.FrameRate.Num), m.FrameRate.Den))
	}
	f.Flag(headerDisturbs, m.SnapshotDisturbs)
	f.Flag(headerInexact, m.Inexact)
	for _, r := range h.Regions {
		f.Raw(headerRegion, wire.AppendInt(wire.AppendInt(wire.AppendBytes(nil, r.Name), r.Address), r.Size))
	}
	if !h.NoLog {
		f.Text(headerCheck, string(h.Check))
		f.Text(headerCheckAlgorithm, checkAlgorithm)
	}
	f.Flag(headerNoLog, h.NoLog)
	return pack.Object{Kind: kindHeader, Links: []objects.ID{h.start}, Body: f}
}

func decodeHeader(o pack.Object) (*header, error) {
	if len(o.Links) == 0 {
		return nil, errors.New("it has no start state")
	}
	h := &header{start: o.Links[0]}
	_, err := wire.ReadFields(o.Body, h.readField)
	return h, err
}

func (h *header) readField(tag wire.Tag, r *wire.Reader) bool {
	m := &h.Machine
	switch tag {
	case headerName:
		m.Name = string(r.Rest())
	case headerVersion:
		m.Version = string(r.Rest())
	case headerSystem:
		m.System = string(r.Rest())
	case headerOptions:
		m.Options = r.Map()
	case headerROMHash:
		m.ROMHash = string(r.Rest())
	case headerInputFormat:
		m.InputFormat = string(r.Rest())
	case headerButton:
		m.Buttons = append(m.Buttons, string(r.Rest()))
	case headerPlayers:
		m.Players = int(r.Int(math.MaxInt32))
	case headerFrameRate:
		m.FrameRate = emu.Rate{Num: uint32(r.Int(math.MaxUint32)), Den: uint32(r.Int(math.MaxUint32))}
	case headerDisturbs:
		m.SnapshotDisturbs = true
	case headerInexact:
		m.Inexact = true
	case headerRegion:
		h.Regions = append(h.Regions, Region{Name: r.Text(), Address: r.Uint(), Size: int(r.Int(math.MaxInt))})
	case headerCheck:
		h.Check = CheckSource(r.Rest())
	case headerCheckAlgorithm:
		name := r.Rest()
		if string(name) != checkAlgorithm {
			r.Fail(fmt.Errorf("%w: the checks are made with %q", ErrNewerFormat, name))
		}
	case headerNoLog:
		h.NoLog = true
	default:
		return false
	}
	return true
}
