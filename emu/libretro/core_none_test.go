//go:build !cgo || !(linux || darwin)

package libretro_test

import (
	"errors"
	"testing"

	"github.com/reel/reel/emu/libretro"
)

func TestOpenSaysWhyItCannotRun(t *testing.T) {
	if _, err := libretro.Open(libretro.Options{ROM: "game.nes"}); !errors.Is(err, libretro.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
