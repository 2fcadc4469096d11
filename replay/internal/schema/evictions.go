package schema

import (
	"time"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
)

// An Eviction is a recording that was deleted to hold the cap.
type Eviction struct {
	Recording string
	At        time.Time
	Written   time.Time // when the recording was last written to
	Branches  int
	Bytes     int64 // an estimate of what it freed
}

// EncodeEvictions returns the blob that EvictionsRef points to.
func EncodeEvictions(list []Eviction) pack.Object {
	var b []byte
	for _, e := range list {
		b = wire.AppendBytes(b, e.Recording)
		for _, n := range []int64{e.At.UnixMilli(), e.Written.UnixMilli(), int64(e.Branches), e.Bytes} {
			b = wire.AppendInt(b, max(n, 0))
		}
	}
	return pack.Object{Kind: KindBlob, Body: b}
}

// DecodeEvictions reads what [EncodeEvictions] wrote.
func DecodeEvictions(o pack.Object) (list []Eviction, err error) {
	r := wire.NewReader(o.Body)
	for r.More() {
		e := Eviction{r.Text(), time.UnixMilli(r.Int64()), time.UnixMilli(r.Int64()), int(r.Int(1<<31 - 1)), r.Int64()}
		r.Fail(CheckName("recording", e.Recording))
		list = append(list, e)
	}
	return list, r.Done()
}
