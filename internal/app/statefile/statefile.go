// Package statefile takes save states out of the wrappers that emulators put
// around them, puts them back, and picks the states out of a folder.
package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// MaxSize bounds a state, a file, and what each wrapper expands to.
const MaxSize = 1 << 30

const maxLayers = 4

// Errors that reading wraps.
var (
	ErrNotState = errors.New("not a save state")
	ErrDamaged  = errors.New("cut off or damaged")
	ErrTooLarge = errors.New("too large")
)

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%s is %w: the limit is %d MiB", what, ErrTooLarge, limit>>20)
}

func damaged(kind Kind, why string) error {
	return fmt.Errorf("the %s file is %w: %s", kind, ErrDamaged, why)
}

// A Kind is a kind of wrapper.
type Kind string

// The kinds of wrapper.
const (
	Gzip      Kind = "gzip"
	Rzip      Kind = "rzip"    // RetroArch's compression
	Container Kind = "RASTATE" // RetroArch's blocks, of which one is the state
	Zip       Kind = "zip"     // the compression of an archive's members
)

// A Wrapper lists the layers around a state, outermost first. It is empty for a
// raw state, and can be kept as JSON.
type Wrapper []Layer

// A Layer is all that is needed to put one wrapper back.
type Layer struct {
	Kind Kind `json:"kind"`
	// Name and Time are from a gzip header. Time is in seconds since 1970.
	Name string `json:"name,omitempty"`
	Time int64  `json:"time,omitempty"`
	// Version (1 for zlib, 2 for zstd) and ChunkSize are from an rzip header.
	Version   int `json:"version,omitempty"`
	ChunkSize int `json:"chunk_size,omitempty"`
	// Before and After are a container's other blocks, on each side of the state.
	Before []byte `json:"before,omitempty"`
	After  []byte `json:"after,omitempty"`
	// Methods say how each member of a zip archive was compressed.
	Methods []uint16 `json:"methods,omitempty"`
}

// ReadFile unwraps the state in a file or a pipe, for a machine to load. It refuses
// what [ReadInto] does, and a state of BizHawk's, whose names are like RetroArch's.
func ReadFile(path string) ([]byte, Wrapper, error) {
	state, w, err := ReadInto(nil, path)
	if strings.HasPrefix(firstMember(state), "BizState") {
		return nil, nil, fmt.Errorf("%s is %w that a libretro core can load: it is a BizHawk state", path, ErrNotState)
	}
	return state, w, err
}

// ReadInto unwraps any emulator's state, and refuses what is plainly another kind of file. A
// raw state is read straight into the buffer, and is not copied again.
func ReadInto(buffer []byte, path string) ([]byte, Wrapper, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data := bytes.NewBuffer(buffer[:0])
	info, err := f.Stat()
	if err == nil {
		if info.Size() > MaxSize {
			return nil, nil, tooLarge(path, MaxSize)
		}
		data.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err := data.ReadFrom(io.LimitReader(f, MaxSize+1)); err != nil {
		return nil, nil, err
	}
	why := rejectChosen(path, data.Bytes())
	if why != "" {
		return nil, nil, fmt.Errorf("%s is %w: it is %s", path, ErrNotState, why)
	}
	state, w, err := Unwrap(data.Bytes())
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, w, nil
}

// Unwrap returns the core's own state and what was around it. Bytes that are in
// no known wrapper are a raw state. The result may share memory with data.
func Unwrap(data []byte) ([]byte, Wrapper, error) { return unwrap(data, MaxSize) }

func unwrap(data []byte, limit int) ([]byte, Wrapper, error) {
	if len(data) > limit {
		return nil, nil, tooLarge("the file", limit)
	}
	var w Wrapper
	// What a container holds is the core's, whatever it looks like.
	for len(w) == 0 || w[len(w)-1].Kind != Container {
		inner, layer, err := peel(data, limit)
		if errors.Is(err, errRaw) {
			break
		}
		if err != nil {
			return nil, nil, err
		}
		if len(w) == maxLayers {
			return nil, nil, fmt.Errorf("the nest of wrappers is %w: the limit is %d deep", ErrTooLarge, maxLayers)
		}
		data, w = inner, append(w, layer)
	}
	if len(data) == 0 {
		return nil, nil, fmt.Errorf("%w: it is empty", ErrNotState)
	}
	return data, w, nil
}

var errRaw = errors.New("no wrapper")

func peel(data []byte, limit int) ([]byte, Layer, error) {
	switch {
	case bytes.HasPrefix(data, []byte(gzipMagic)):
		return peelGzip(data, limit)
	case bytes.HasPrefix(data, []byte(rzipMagic)):
		return peelRzip(data, limit)
	case bytes.HasPrefix(data, []byte(containerMagic)):
		return peelContainer(data)
	case bytes.HasPrefix(data, []byte(zipMagic)):
		return peelZip(data, limit)
	}
	return nil, Layer{}, errRaw
}

// Wrap puts a state in the same kinds of wrapper. Compressed bytes may differ
// from the original file's; what they hold does not.
func (w Wrapper) Wrap(state []byte) ([]byte, error) {
	if len(w) > maxLayers {
		return nil, fmt.Errorf("the nest of wrappers is %w: the limit is %d deep", ErrTooLarge, maxLayers)
	}
	for _, layer := range slices.Backward(w) {
		if len(state) > MaxSize {
			return nil, tooLarge("the state", MaxSize)
		}
		var err error
		switch layer.Kind {
		case Gzip:
			state, err = wrapGzip(state, layer)
		case Rzip:
			state, err = wrapRzip(state, layer)
		case Container:
			state = wrapContainer(state, layer)
		case Zip:
			state, err = wrapZip(state, layer)
		default:
			err = fmt.Errorf("unknown kind of wrapper %q", layer.Kind)
		}
		if err != nil {
			return nil, err
		}
	}
	return state, nil
}
