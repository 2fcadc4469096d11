package machines

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/libretro"
	"github.com/reel/reel/replay"
)

func recordingOn(t *testing.T, machine string) replay.RecordingInfo {
	rom := libretro.ROM{Data: []byte("a game")}
	path := filepath.Join(t.TempDir(), "game.nes")
	if err := os.WriteFile(path, rom.Data, 0o666); err != nil {
		t.Fatal(err)
	}
	info := emu.Info{Name: machine, ROMHash: rom.Hash(), Options: map[string]string{"a": "1", "b": "2"}}
	return replay.RecordingInfo{Name: "run", ROMPath: path, Header: replay.Header{Machine: info}}
}

func TestFlagsOverrideWhatARecordingSays(t *testing.T) {
	r := recordingOn(t, "libretro/nestopia")
	got, err := Choice{CoreOptions: map[string]string{"b": "3"}}.For(r)
	if err != nil || got.ROM != r.ROMPath || got.Core != "nestopia" || !maps.Equal(got.CoreOptions, map[string]string{"a": "1", "b": "3"}) {
		t.Errorf("the choice is %+v, %v", got, err)
	}
	if r.Header.Machine.Options["b"] != "2" {
		t.Error("the header was changed")
	}
	got, err = (Choice{Core: "/opt/mine.so"}).For(r)
	if err != nil || got.Core != "/opt/mine.so" {
		t.Errorf("the choice is %+v, %v", got, err)
	}
}

func TestARecordingCannotChooseALibrary(t *testing.T) {
	for _, machine := range []string{"libretro/../x", "libretro//tmp/x.so", "/tmp/x.so", "box2d", ""} {
		got, err := Choice{}.For(recordingOn(t, machine))
		if err == nil || !strings.Contains(err.Error(), "only by the program that recorded it") {
			t.Errorf("the machine %q gives %+v, %v", machine, got, err)
		}
	}
}
