package valuepage

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/replay/internal/schema"
)

// How a column stores its numbers: in the first of these ways that keeps them all exactly.
const (
	asSteps   = iota // whole numbers, each as its difference from the one before
	asFloat32        // as most engines and environments have them
	asFloat64
)

// appendColumn encodes the values of one name, with repeats folded. The values
// 7 7 7 NaN 9 are three runs, of 3, 1 and 1 frames, and the numbers 7 and 9.
func appendColumn(dst []byte, values []float64) []byte {
	var runs []byte
	var numbers []float64
	count := 0
	for start, end := 0, 0; start < len(values); start = end {
		v := values[start]
		for end < len(values) && math.Float64bits(values[end]) == math.Float64bits(v) {
			end++
		}
		length := (end - start) << 1
		if math.IsNaN(v) {
			length |= 1
		} else {
			numbers = append(numbers, v)
		}
		runs, count = wire.AppendInt(runs, length), count+1
	}
	if len(numbers) == len(values) { // as in noise, where no value repeats or is lacking
		dst = wire.AppendInt(dst, count<<1|1)
	} else {
		dst = append(wire.AppendInt(dst, count<<1), runs...)
	}
	switch {
	case !slices.ContainsFunc(numbers, func(v float64) bool { return !schema.IsWhole(v) }):
		dst = append(dst, asSteps)
		var last int64
		for _, v := range numbers {
			dst, last = binary.AppendVarint(dst, int64(v)-last), int64(v)
		}
	case !slices.ContainsFunc(numbers, func(v float64) bool { return float64(float32(v)) != v }):
		dst = append(dst, asFloat32)
		for _, v := range numbers {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v)))
		}
	default:
		dst = append(dst, asFloat64)
		for _, v := range numbers {
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
		}
	}
	return dst
}

// readColumn fills values from the start of a column, which may be longer.
func readColumn(column []byte, values []float64) error {
	r := wire.NewReader(column)
	count := r.Number(Frames<<1 | 1)
	runs := slices.Repeat([]int{1 << 1}, count>>1)
	for i := 0; i < len(runs) && count&1 == 0; i++ {
		runs[i] = r.Number(Frames<<1 | 1)
	}
	next := numberReader(r)
	for _, run := range runs {
		v := math.NaN()
		if run&1 == 0 {
			v = next()
		}
		if math.IsInf(v, 0) {
			r.Fail(errors.New("a number is not finite"))
		}
		n := min(run>>1, len(values))
		for i := range n {
			values[i] = v
		}
		values = values[n:]
	}
	if len(values) > 0 {
		r.Fail(errors.New("a column is short"))
	}
	return r.Done()
}

// numberReader reads how a column stores its numbers, and returns what reads each.
func numberReader(r *wire.Reader) func() float64 {
	var zeros [8]byte
	take := func(n int) []byte {
		if b := r.Take(n); b != nil {
			return b
		}
		return zeros[:]
	}
	switch r.Number(asFloat64) {
	case asSteps:
		var last int64
		return func() float64 {
			step := r.Uint()
			last += int64(step>>1) ^ -int64(step&1)
			return float64(last)
		}
	case asFloat32:
		return func() float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(take(4)))) }
	}
	return func() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(take(8))) }
}
