package movie

import (
	"encoding/binary"
	"iter"

	"github.com/reel/reel/emu/pad"
)

// Frames holds a movie's inputs as runs, so that a long wait takes no room, and a
// change of input about three bytes. Frames count from 1, as a recording's entries
// do. The zero value is empty.
type Frames struct {
	// blocks hold all runs but the last, as appendRun writes them. They are
	// small, so that growing never copies much.
	blocks [][]byte
	last   Run
	count  int64 // of runs
}

const blockSize = 1 << 20

// A Run is an input that is held for Count frames, starting with frame First.
type Run struct {
	First, Count int64
	Input        pad.Input
}

// Add appends count frames of one input.
func (f *Frames) Add(in pad.Input, count int64) {
	switch {
	case count <= 0:
		return
	case f.count > 0 && f.last.Input == in:
		f.last.Count += count
		return
	case f.count > 0:
		if len(f.blocks) == 0 {
			f.blocks = append(f.blocks, nil)
		} else if len(f.blocks[len(f.blocks)-1]) > blockSize-maxRunSize {
			f.blocks = append(f.blocks, make([]byte, 0, blockSize))
		}
		block := &f.blocks[len(f.blocks)-1]
		*block = appendRun(*block, f.last)
	}
	f.last = Run{First: f.Len() + 1, Count: count, Input: in}
	f.count++
}

// A run in a block is a byte of flags, then each pad that holds something, then the
// count if that is not 1. Flag N is for pad N, and these follow.
const (
	runReset = 1 << (pad.Players + iota)
	runPower
	runCounted

	maxRunSize = 1 + 2*pad.Players + binary.MaxVarintLen64
)

func appendRun(block []byte, r Run) []byte {
	flags := len(block)
	block = append(block, 0)
	for p, held := range r.Input.Pads {
		if held != 0 {
			block = binary.LittleEndian.AppendUint16(block, uint16(held))
			block[flags] |= 1 << p
		}
	}
	if r.Input.Reset {
		block[flags] |= runReset
	}
	if r.Input.Power {
		block[flags] |= runPower
	}
	if r.Count > 1 {
		block = binary.AppendUvarint(block, uint64(r.Count))
		block[flags] |= runCounted
	}
	return block
}

// cutRun reads the first run of a block, but for its First.
func cutRun(block []byte) (r Run, rest []byte) {
	flags, rest := block[0], block[1:]
	r = Run{Count: 1, Input: pad.Input{Reset: flags&runReset != 0, Power: flags&runPower != 0}}
	for p := range r.Input.Pads {
		if flags&(1<<p) != 0 {
			r.Input.Pads[p], rest = pad.Buttons(binary.LittleEndian.Uint16(rest)), rest[2:]
		}
	}
	if flags&runCounted != 0 {
		count, size := binary.Uvarint(rest)
		r.Count, rest = int64(count), rest[size:]
	}
	return r, rest
}

// Len returns the number of frames.
func (f Frames) Len() int64 { return max(f.last.First+f.last.Count-1, 0) }

// Runs yields the runs in order.
func (f Frames) Runs() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		first := int64(1)
		for _, block := range f.blocks {
			for len(block) > 0 {
				var r Run
				r, block = cutRun(block)
				r.First, first = first, first+r.Count
				if !yield(r) {
					return
				}
			}
		}
		if f.count > 0 {
			yield(f.last)
		}
	}
}

// All yields each frame's number and input.
func (f Frames) All() iter.Seq2[int64, pad.Input] {
	return func(yield func(int64, pad.Input) bool) {
		for r := range f.Runs() {
			for i := range r.Count {
				if !yield(r.First+i, r.Input) {
					return
				}
			}
		}
	}
}

// used returns everything that is held on any frame.
func (f Frames) used() pad.Input {
	var all pad.Input
	for r := range f.Runs() {
		all = union(all, r.Input)
	}
	return all
}

// outside finds the first frame that holds something which allowed does not,
// and returns what that is.
func (f Frames) outside(allowed pad.Input) (frame int64, extra pad.Input, found bool) {
	for r := range f.Runs() {
		if extra := without(r.Input, allowed); extra != (pad.Input{}) {
			return r.First, extra, true
		}
	}
	return 0, pad.Input{}, false
}

func union(a, b pad.Input) pad.Input {
	for p := range a.Pads {
		a.Pads[p] |= b.Pads[p]
	}
	a.Reset, a.Power = a.Reset || b.Reset, a.Power || b.Power
	return a
}

func without(a, b pad.Input) pad.Input {
	for p := range a.Pads {
		a.Pads[p] &^= b.Pads[p]
	}
	a.Reset, a.Power = a.Reset && !b.Reset, a.Power && !b.Power
	return a
}

// pads returns an input that holds the same buttons on the first n pads.
func pads(n int, held pad.Buttons) pad.Input {
	var in pad.Input
	for p := range min(n, pad.Players) {
		in.Pads[p] = held
	}
	return in
}

// players returns the number of the last pad on which in holds something.
func players(in pad.Input) int {
	n := pad.Players
	for n > 0 && in.Pads[n-1] == 0 {
		n--
	}
	return n
}
