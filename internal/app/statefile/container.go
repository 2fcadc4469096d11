package statefile

import (
	"fmt"
	"slices"
)

// A container is the magic, a version, and blocks: a tag of 4 bytes, a length
// of 4, and data padded to a multiple of 8.
const (
	containerMagic   = "RASTATE"
	containerVersion = 1
	blockHeaderSize  = 8
	stateTag         = "MEM "
	endTag           = "END "
)

func peelContainer(data []byte) ([]byte, Layer, error) {
	const first = len(containerMagic) + 1
	layer := Layer{Kind: Container}
	if len(data) >= first && data[first-1] != containerVersion {
		return nil, layer, fmt.Errorf("the %s file has version %d, and only version %d can be read", Container, data[first-1], containerVersion)
	}
	var state []byte
	var start, end int // of the state's block
	for at := first; ; {
		if len(data)-at < blockHeaderSize {
			return nil, layer, damaged(Container, "it ends before its END block")
		}
		tag, size := string(data[at:at+4]), uint64(le.Uint32(data[at+4:]))
		if tag == endTag {
			break
		}
		body := data[at+blockHeaderSize:]
		padded := (size + 7) &^ 7
		if padded > uint64(len(body)) {
			return nil, layer, damaged(Container, fmt.Sprintf("it ends in its %q block", tag))
		}
		next := at + blockHeaderSize + int(padded)
		if tag == stateTag { // RetroArch loads each in turn, so the last one counts
			state, start, end = body[:size:size], at, next
		}
		at = next
	}
	if start == 0 {
		return nil, layer, damaged(Container, "it has no MEM block")
	}
	layer.Before, layer.After = slices.Clone(data[first:start]), slices.Clone(data[end:])
	return state, layer, nil
}

func wrapContainer(state []byte, layer Layer) []byte {
	return slices.Concat(
		append([]byte(containerMagic), containerVersion),
		layer.Before,
		le.AppendUint32([]byte(stateTag), uint32(len(state))),
		state,
		make([]byte, -len(state)&7),
		layer.After,
	)
}
