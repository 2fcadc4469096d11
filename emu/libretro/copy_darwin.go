//go:build cgo

package libretro

import (
	"errors"
	"fmt"
	"os"
)

// privateCopy returns a path from which the loader will take image for a
// library that it has not seen.
func privateCopy(image []byte) (path string, release func(), err error) {
	f, err := os.CreateTemp("", "reel-core-*.dylib")
	if err != nil {
		return "", nil, fmt.Errorf("making a private copy: %w", err)
	}
	release = func() { os.Remove(f.Name()) }
	_, err = f.Write(image)
	if err = errors.Join(err, f.Close()); err != nil {
		release()
		return "", nil, fmt.Errorf("making a private copy: %w", err)
	}
	return f.Name(), release, nil
}

// memoryFile is never opened on macOS, where a core's imports are left alone.
func memoryFile([]byte) (path string, release func(), err error) { return "", func() {}, nil }

func holdConstructors(image []byte) (_ []byte, size uint64) { return image, 0 }
