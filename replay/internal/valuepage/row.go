// Package valuepage is the stored form of values: the named numbers that a frame may
// have, such as a reward. In a journal they are a row for each frame. In a pack they are
// a [Page] of columns, for up to 4,096 frames. In memory, NaN stands for a frame that lacks one.
package valuepage

import (
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/replay/internal/schema"
)

// A Row is the values of one frame, encoded.
type Row[F ~int64] struct {
	Frame F
	Data  []byte
}

// AppendValue appends one value to a row's Data.
func AppendValue(dst []byte, name string, v float64) []byte {
	return schema.AppendNumber(wire.AppendBytes(dst, name), v)
}

// ReadRow calls visit with each value in the rest of r.
func ReadRow(r *wire.Reader, visit func(name []byte, v float64)) {
	for r.More() {
		name, v := r.Bytes(), schema.ReadNumber(r)
		if r.Err() == nil {
			visit(name, v)
		}
	}
}
