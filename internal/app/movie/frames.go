package movie

import (
	"iter"

	"github.com/reel/reel/emu/pad"
)

// Frames holds a movie's inputs as runs, so that a long wait takes no room.
// Frames count from 1, as a recording's entries do. The zero value is empty.
type Frames struct {
	runs []Run
}

// A Run is an input that is held for Count frames, starting with frame First.
type Run struct {
	First, Count int64
	Input        pad.Input
}

// Add appends count frames of one input.
func (f *Frames) Add(in pad.Input, count int64) {
	if count <= 0 {
		return
	}
	if n := len(f.runs); n > 0 && f.runs[n-1].Input == in {
		f.runs[n-1].Count += count
		return
	}
	f.runs = append(f.runs, Run{First: f.Len() + 1, Count: count, Input: in})
}

// Len returns the number of frames.
func (f Frames) Len() int64 {
	if len(f.runs) == 0 {
		return 0
	}
	last := f.runs[len(f.runs)-1]
	return last.First + last.Count - 1
}

// Runs returns the runs in order. The caller must not change them.
func (f Frames) Runs() []Run { return f.runs }

// All yields each frame's number and input.
func (f Frames) All() iter.Seq2[int64, pad.Input] {
	return func(yield func(int64, pad.Input) bool) {
		for _, r := range f.runs {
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
	for _, r := range f.runs {
		all = union(all, r.Input)
	}
	return all
}

// outside finds the first frame that holds something which allowed does not,
// and returns what that is.
func (f Frames) outside(allowed pad.Input) (frame int64, extra pad.Input, found bool) {
	for _, r := range f.runs {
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
