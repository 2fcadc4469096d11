package libretro_test

import (
	"bytes"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/testkit/testrom"
)

func TestOnlyARecordingOfTheSameGameSetsTheFrameRate(t *testing.T) {
	o := puppet(t)()
	own, slow := testrom.Open(t, o).Info(), emu.Rate{Num: 25, Den: 1}
	for hash, want := range map[string]emu.Rate{own.ROMHash: slow, "": slow, "sha256:other": own.FrameRate} {
		recorded := own
		recorded.ROMHash, recorded.FrameRate = hash, slow
		adapted := testrom.Open(t, o)
		must(t, adapted.Adapt(recorded))
		told := o
		told.Recorded = recorded
		if a, b := adapted.Info().FrameRate, testrom.Open(t, told).Info().FrameRate; a != want || b != want {
			t.Errorf("with the hash %q the rate is %v after Adapt and %v after Open, want %v", hash, a, b, want)
		}
	}
}

func TestAMachineThatAdaptsKeepsTheSaveThatItStartsWith(t *testing.T) {
	o := puppet(t)()
	o.Battery = []byte{41, 7, 0, 0}
	m := testrom.Open(t, o)
	recorded := m.Info()
	recorded.System = "another"
	must(t, m.Adapt(recorded))
	must(t, m.Restart())
	if got := m.Battery(); !bytes.Equal(got, o.Battery) {
		t.Errorf("the save is %v", got)
	}
}
