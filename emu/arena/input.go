package arena

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/emu/pad"
)

// A Verb says what an operation does.
type Verb uint8

// The verbs, with the fields of [Op] that each uses.
const (
	Create  Verb = iota + 1 // Kind, X, Y, VX, VY
	Destroy                 // Body
	Push                    // Body, VX, VY: adds to the body's velocity
)

// An Op is an operation on the world. Step refuses one that names a body which
// does not exist, creates or destroys a player, creates a body outside the
// world, or creates one when there are 48 already.
type Op struct {
	Verb   Verb
	Kind   Kind
	Body   uint64 // an ordinal
	X, Y   int16  // in pixels
	VX, VY int16  // in 256ths of a pixel a frame
}

// An Input is what the arena takes for one frame.
type Input struct {
	Pad pad.Input
	Ops []Op
}

const opSize = 18

// Append appends the input's bytes to dst. Without operations they are the
// pad's own. Otherwise those are padded with zeros to [pad.Size], and each
// operation follows in 18 bytes: its fields in order, little-endian.
func (in Input) Append(dst []byte) []byte {
	start := len(dst)
	dst = in.Pad.Append(dst)
	if len(in.Ops) == 0 {
		return dst
	}
	dst = append(dst, make([]byte, start+pad.Size-len(dst))...)
	for _, op := range in.Ops {
		dst = append(dst, byte(op.Verb), byte(op.Kind))
		dst = le.AppendUint64(dst, op.Body)
		for _, n := range [...]int16{op.X, op.Y, op.VX, op.VY} {
			dst = le.AppendUint16(dst, uint16(n))
		}
	}
	return dst
}

// Decode reads what [Input.Append] wrote.
func Decode(input []byte) (Input, error) {
	split := min(len(input), pad.Size)
	held, err := pad.Decode(input[:split])
	if err != nil {
		return Input{}, err
	}
	in, ops := Input{Pad: held}, input[split:]
	if len(ops)%opSize != 0 {
		return Input{}, fmt.Errorf("an arena operation has %d bytes, and this input ends with one of %d", opSize, len(ops)%opSize)
	}
	for ; len(ops) > 0; ops = ops[opSize:] {
		number := func(at int) int16 { return int16(le.Uint16(ops[at:])) }
		op := Op{Verb(ops[0]), Kind(ops[1]), le.Uint64(ops[2:]), number(10), number(12), number(14), number(16)}
		if op.Verb < Create || op.Verb > Push {
			return Input{}, fmt.Errorf("arena operation %d: unknown verb %d", len(in.Ops)+1, op.Verb)
		}
		in.Ops = append(in.Ops, op)
	}
	return in, nil
}

func (w *world) apply(op Op) error {
	velocity := vec{int64(op.VX), int64(op.VY)}.scale(pixel, 256)
	if op.Verb == Create {
		switch {
		case !op.Kind.creatable():
			return fmt.Errorf("cannot create a %v", op.Kind)
		case op.X < 0 || op.X >= Width || op.Y < 0 || op.Y >= Height:
			return fmt.Errorf("(%d, %d) is outside the world, which is %d by %d", op.X, op.Y, Width, Height)
		case w.count >= crowd:
			return fmt.Errorf("no room for a %v: the limit is %d bodies", op.Kind, crowd)
		}
		w.create(op.Kind, vec{int64(op.X) * pixel, int64(op.Y) * pixel}, velocity)
		return nil
	}
	i := slices.IndexFunc(w.live(), func(b body) bool { return b.ordinal == op.Body })
	switch {
	case i < 0:
		return fmt.Errorf("there is no body %d", op.Body)
	case op.Verb == Push:
		w.bodies[i].velocity = w.bodies[i].velocity.add(velocity)
		w.bodies[i].confine()
	case i == 0:
		return errors.New("cannot destroy the player")
	default:
		w.count = len(slices.Delete(w.live(), i, i+1))
	}
	return nil
}
