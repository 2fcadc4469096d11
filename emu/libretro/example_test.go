package libretro_test

import (
	"fmt"

	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/emu/pad"
)

func Example() {
	m, err := libretro.Open(libretro.Options{ROM: "game.nes"})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer m.Close()

	right := pad.Input{Pads: [pad.Players]pad.Buttons{pad.Right}}.Append(nil)
	for range 60 {
		if err := m.Step(right); err != nil {
			fmt.Println(err)
			return
		}
	}
	fmt.Printf("%x %v\n", m.RAM()[0].Data[:16], m.Picture().Bounds())
}
