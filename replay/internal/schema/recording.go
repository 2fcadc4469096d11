package schema

import (
	"errors"
	"time"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// A Recording is the object that a recording's ref points to. Its name is the ref's.
type Recording[F ~int64] struct {
	Identity Identity
	HeaderID objects.ID
	Created  int64 // Unix nanoseconds
	Pinned   bool
	Tiers    []Tier[F] // what it is always thinned to, if anything
	ROMPath  string

	// What a later version wrote is kept as it is.
	Unknown      wire.Fields
	unknownLinks []objects.ID
}

const (
	recordingIdentity wire.Tag = iota + 1
	recordingCreated
	recordingPinned
	recordingTier
	recordingROMPath
)

// Encode returns the object that stores the recording.
func (r *Recording[F]) Encode() pack.Object {
	var f wire.Fields
	f.Raw(recordingIdentity, r.Identity[:])
	f.Int(recordingCreated, r.Created)
	f.Flag(recordingPinned, r.Pinned)
	for _, t := range r.Tiers {
		f.Raw(recordingTier, wire.AppendInt(wire.AppendInt(nil, t.Age), t.Every))
	}
	f.Text(recordingROMPath, r.ROMPath)
	return pack.Object{Kind: KindRecording, Links: append([]objects.ID{r.HeaderID}, r.unknownLinks...), Body: append(f, r.Unknown...)}
}

// DecodeRecording reads what [Recording.Encode] wrote.
func DecodeRecording[F ~int64](o pack.Object) (*Recording[F], error) {
	if len(o.Links) == 0 {
		return nil, errors.New("it has no header")
	}
	r := &Recording[F]{HeaderID: o.Links[0], unknownLinks: o.Links[1:]}
	var err error
	r.Unknown, err = wire.ReadFields(o.Body, func(tag wire.Tag, in *wire.Reader) bool {
		switch tag {
		case recordingIdentity:
			r.Identity = readIdentity(in)
		case recordingCreated:
			r.Created = in.Int64()
		case recordingPinned:
			r.Pinned = true
		case recordingTier:
			r.Tiers = append(r.Tiers, Tier[F]{Age: time.Duration(in.Int64()), Every: F(in.Int(LastFrame))})
		case recordingROMPath:
			r.ROMPath = string(in.Rest())
		default:
			return false
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return r, CheckTiers(r.Tiers)
}
