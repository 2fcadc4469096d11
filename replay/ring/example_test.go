package ring_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/replay/ring"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Push a state on every frame, and pop them while the player holds rewind.
func ExampleRewind() {
	m, r := arena.New(), ring.NewRewind(0)
	var state []byte
	var err error
	sums := map[int64]uint64{}
	for frame := int64(1); frame <= 600; frame++ {
		check(m.Step(nil))
		state, err = m.Snapshot(state[:0])
		check(err)
		check(r.Push(frame, state))
		sums[frame] = m.Checksum()
	}

	var frame int64
	for range 120 {
		state, frame, err = r.Pop(state[:0])
		check(err)
		check(m.Restore(state))
	}
	fmt.Println("at frame", frame, "exactly:", m.Checksum() == sums[frame])
	fmt.Println(r.Len(), "frames to go")
	// Output:
	// at frame 481 exactly: true
	// 480 frames to go
}

// When an input arrives late, go back to the frame before it and run again.
func ExampleRollback() {
	m, r := arena.New(), ring.NewRollback(8)
	inputs := map[int64][]byte{}
	var state []byte
	run := func(from, to int64) {
		for frame := from; frame <= to; frame++ {
			check(m.Step(inputs[frame]))
			var err error
			state, err = m.Snapshot(state[:0])
			check(err)
			check(r.Save(frame, state))
		}
	}
	run(1, 20)
	fmt.Printf("x = %.1f\n", m.Bodies()[0].Position.X)

	inputs[16] = pad.Input{Pads: [pad.Players]pad.Buttons{pad.Right}}.Append(nil)
	before, err := r.Restore(15)
	check(err)
	check(m.Restore(before))
	run(16, 20)
	fmt.Printf("x = %.1f\n", m.Bodies()[0].Position.X)

	_, err = r.Restore(12)
	fmt.Println(errors.Is(err, ring.ErrEvicted))
	// Output:
	// x = 160.0
	// x = 160.6
	// true
}
