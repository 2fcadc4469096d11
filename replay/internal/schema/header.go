package schema

import (
	"errors"
	"fmt"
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
	Check   string     // what the checks are taken from, such as "ram"
	NoLog   bool       // the recording is of imported states
	Start   objects.ID // the start state
}

// A Region describes a piece of the machine's RAM.
type Region struct {
	Name    string
	Address uint64
	Size    int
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
	headerStartOnly
)

const checkAlgorithm = "xxh3-16"

// Encode returns the object that stores the header.
func (h *Header) Encode() pack.Object {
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
		f.Text(headerCheck, h.Check)
		f.Text(headerCheckAlgorithm, checkAlgorithm)
	}
	f.Flag(headerNoLog, h.NoLog)
	f.Flag(headerStartOnly, m.StartOnly)
	return pack.Object{Kind: KindHeader, Links: []objects.ID{h.Start}, Body: f}
}

// DecodeHeader reads what [Header.Encode] wrote.
func DecodeHeader(o pack.Object) (*Header, error) {
	if len(o.Links) == 0 {
		return nil, errors.New("it has no start state")
	}
	h := &Header{Start: o.Links[0]}
	_, err := wire.ReadFields(o.Body, h.readField)
	return h, err
}

func (h *Header) readField(tag wire.Tag, r *wire.Reader) bool {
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
		h.Check = string(r.Rest())
	case headerCheckAlgorithm:
		name := r.Rest()
		if string(name) != checkAlgorithm {
			r.Fail(fmt.Errorf("%w: the checks are made with %q", pack.ErrNewerFormat, name))
		}
	case headerStartOnly:
		m.StartOnly = true
	case headerNoLog:
		h.NoLog = true
	default:
		return false
	}
	return true
}
