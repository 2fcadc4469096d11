package inputlog

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
)

// The columns of a row.
const (
	columnInput = iota
	columnHuman
	columnWrites
	columnDecisions
	columnFlags
	columns
)

// The flags of a row.
const (
	FlagSnapshot = 1 << iota // a snapshot was taken after the step
	FlagKeyframe             // and was kept
	FlagChecked              // the row's Check is set
)

// flagValues holds each value of columnFlags, so that none is allocated.
var flagValues = [8][]byte{nil, {1}, {2}, {3}, {4}, {5}, {6}, {7}}

// A Row is an entry with its columns still encoded: the input, a person's input,
// the writes, the decisions and the flags. An entry that only holds a button has one
// byte of input, and perhaps one of flags. A row's bytes are never changed.
type Row struct {
	cells [columns][]byte
	Check uint16
}

func (r *Row) size() (n int) {
	for _, cell := range r.cells[:columnFlags] {
		n += len(cell)
	}
	return n
}

// Has reports whether a flag is set.
func (r *Row) Has(flag byte) bool {
	return len(r.cells[columnFlags]) > 0 && r.cells[columnFlags][0]&flag != 0
}

// SetFlags sets all three flags.
func (r *Row) SetFlags(snapshot, keyframe, checked bool) {
	flags := 0
	if snapshot {
		flags |= FlagSnapshot
	}
	if keyframe {
		flags |= FlagKeyframe
	}
	if checked {
		flags |= FlagChecked
	}
	r.cells[columnFlags] = flagValues[flags]
}

// Equal reports whether two rows are stored alike.
func (r *Row) Equal(other *Row) bool {
	return r.Check == other.Check && slices.EqualFunc(r.cells[:], other.cells[:], bytes.Equal)
}

// AppendTo appends the row on its own, as a journal holds it.
func (r *Row) AppendTo(dst []byte) []byte {
	for _, cell := range r.cells {
		dst = wire.AppendBytes(dst, cell)
	}
	return binary.LittleEndian.AppendUint16(dst, r.Check)
}

// ReadRow reads what [Row.AppendTo] wrote. The row shares the reader's bytes.
func ReadRow(in *wire.Reader) (r Row) {
	for i := range r.cells {
		r.cells[i] = in.Bytes()
	}
	b := in.Take(2)
	if b != nil {
		r.Check = binary.LittleEndian.Uint16(b)
	}
	return r
}

// SameEffect reports whether two rows do the same to a machine.
func (r *Row) SameEffect(other *Row) bool {
	return bytes.Equal(r.cells[columnInput], other.cells[columnInput]) && bytes.Equal(r.cells[columnWrites], other.cells[columnWrites])
}
