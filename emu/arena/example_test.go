package arena_test

import (
	"encoding/binary"
	"fmt"
	"log"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/emu/pad"
)

// chase heads for the nearest coin.
func chase(ram []byte) pad.Input {
	at := binary.LittleEndian.Uint16
	held := pad.Left
	if at(ram[arena.AtTargetX:]) > at(ram[arena.AtPlayerX:]) {
		held = pad.Right
	}
	if at(ram[arena.AtTargetY:]) > at(ram[arena.AtPlayerY:]) {
		return pad.Input{Pads: [pad.Players]pad.Buttons{held | pad.Down}}
	}
	return pad.Input{Pads: [pad.Players]pad.Buttons{held | pad.Up}}
}

// A bot reads its position and its target from RAM, and writes its own health.
func Example() {
	m := arena.New()
	for range 600 {
		ram := m.RAM()[0].Data
		ram[arena.AtHealth] = arena.MaxHealth
		if err := m.Step(chase(ram).Append(nil)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("score", binary.LittleEndian.Uint32(m.RAM()[0].Data[arena.AtScore:]))
	// Output: score 90
}

func ExampleInput() {
	m := arena.New()
	in := arena.Input{Ops: []arena.Op{
		{Verb: arena.Destroy, Body: 1},
		{Verb: arena.Create, Kind: arena.Heart, X: 40, Y: 60},
	}}
	if err := m.Step(in.Append(nil)); err != nil {
		log.Fatal(err)
	}
	bodies := m.Bodies()
	last := bodies[len(bodies)-1]
	fmt.Println(last.Ordinal, last.Kind, last.Position)
	fmt.Println(m.Step(in.Append(nil)))
	// Output:
	// 11 heart {40 60}
	// arena operation 1: there is no body 1
}
