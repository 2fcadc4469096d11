//go:build !cgo || !(linux || darwin)

package libretro

import (
	"fmt"
	"runtime"
	"time"
)

func supported() error {
	if runtime.GOOS == "linux" || runtime.GOOS == "darwin" {
		return fmt.Errorf("%w: this program was built without cgo; install a C compiler and build it again with CGO_ENABLED=1", ErrUnsupported)
	}
	return fmt.Errorf("%w: they need Linux or macOS, and this is %s", ErrUnsupported, runtime.GOOS)
}

func openCore([]byte, time.Duration) (core, error) { return nil, supported() }
