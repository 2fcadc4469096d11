package schema

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/wire"
)

// A Total sums up one named value over some frames, taken in order. The values 3, 5
// and 2 have the Sum 10, the Last 2, the Min 2 and the Max 5.
type Total struct {
	Name                string
	Sum, Last, Min, Max float64
}

// Totals are sorted by name, and never changed in place.
type Totals []Total

// With returns the totals after more values of one name. NaN stands for no value.
func (t Totals) With(name string, values []float64) Totals {
	i, known := slices.BinarySearchFunc(t, name, func(t Total, name string) int { return strings.Compare(t.Name, name) })
	total := Total{Name: name, Min: math.Inf(1), Max: math.Inf(-1)}
	if known {
		total = t[i]
	}
	for _, v := range values {
		if !math.IsNaN(v) {
			total.Sum = max(-math.MaxFloat64, min(total.Sum+v, math.MaxFloat64))
			total.Last, total.Min, total.Max = v, min(total.Min, v), max(total.Max, v)
		}
	}
	switch {
	case total.Min > total.Max:
		return t
	case known:
		return slices.Concat(t[:i], Totals{total}, t[i+1:])
	}
	return slices.Concat(t[:i], Totals{total}, t[i:])
}

// AppendTo appends the totals as they are stored.
func (t Totals) AppendTo(dst []byte) []byte {
	dst = wire.AppendInt(dst, len(t))
	for _, total := range t {
		dst = wire.AppendBytes(dst, total.Name)
		for _, v := range [...]float64{total.Sum, total.Last, total.Min, total.Max} {
			dst = AppendNumber(dst, v)
		}
	}
	return dst
}

// ReadTotals reads what [Totals.AppendTo] wrote.
func ReadTotals(r *wire.Reader) (t Totals) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		total := Total{r.Text(), ReadNumber(r), ReadNumber(r), ReadNumber(r), ReadNumber(r)}
		if len(t) > 0 && t[len(t)-1].Name >= total.Name {
			r.Fail(errors.New("its totals are out of order"))
		}
		t = append(t, total)
	}
	return t
}

// IsWhole reports whether a number is an integer that converts to int64 and back unchanged.
func IsWhole(v float64) bool {
	return math.Abs(v) <= 1<<53 && math.Float64bits(float64(int64(v))) == math.Float64bits(v)
}

// AppendNumber appends a finite number: a whole one as a varint, and any other as 0 and its bits.
func AppendNumber(dst []byte, v float64) []byte {
	if IsWhole(v) {
		n := int64(v)
		return wire.AppendInt(dst, uint64(n<<1^n>>63)+1)
	}
	return binary.LittleEndian.AppendUint64(append(dst, 0), math.Float64bits(v))
}

// ReadNumber reads what AppendNumber wrote.
func ReadNumber(r *wire.Reader) float64 {
	if n := r.Uint(); n > 0 {
		n--
		return float64(int64(n>>1) ^ -int64(n&1))
	}
	bits := r.Take(8)
	if bits == nil {
		return 0
	}
	v := math.Float64frombits(binary.LittleEndian.Uint64(bits))
	if math.IsNaN(v) || math.IsInf(v, 0) {
		r.Fail(errors.New("a number is not finite"))
	}
	return v
}
