package libretro_test

import (
	"path/filepath"
	"testing"

	"github.com/reel/reel/emu/pad"
)

func BenchmarkMachine(b *testing.B) {
	for _, rom := range realGames(b) {
		m := open(b, rom)
		hold(b, m, pad.Input{}, 300)
		state := snapshot(b, m)
		buffer := make([]byte, 0, 2*len(state))
		for _, op := range []struct {
			name string
			do   func() error
		}{
			{"Step", func() error { return m.Step(nil) }},
			{"Picture", func() error { m.Picture(); return nil }},
			{"Snapshot", func() error { _, err := m.Snapshot(buffer); return err }},
			{"Restore", func() error { return m.Restore(state) }},
			{"StepAndRestart", func() error { must(b, m.Step(nil)); return m.Restart() }},
		} {
			b.Run(filepath.Base(rom)+"/"+op.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := op.do(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		m.Close()
	}
}
