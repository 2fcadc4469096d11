package bot

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/replay"
)

// A watch is a range of RAM that a process has asked to see.
type watch struct {
	region, offset, size int
	sent                 []byte // the range as the process knows it; nil before the first frame
}

func newWatches(ranges []wanted, regions []replay.Region) ([]watch, error) {
	var watches []watch
	var ram, total int
	for _, r := range regions {
		ram += r.Size
	}
	for _, r := range ranges {
		size := 1
		if r.Size != nil {
			size = *r.Size
		}
		if size < 1 {
			return nil, fmt.Errorf("it asked for a range of %d bytes", size)
		}
		region, offset, err := r.find(regions, size)
		if err != nil {
			return nil, fmt.Errorf("a range that it asked for is %w", err)
		}
		if r.Size == nil {
			size = regions[region].Size - offset
		}
		total += size
		if total > 4*ram {
			return nil, fmt.Errorf("the ranges that it asked for are past the limit of 4 times the machine's %d bytes of RAM", ram)
		}
		watches = append(watches, watch{region: region, offset: offset, size: size})
	}
	return watches, nil
}

const (
	// skipBlock is how much unchanged RAM is passed over in one comparison.
	skipBlock = 256
	// mergeGap is the least unchanged stretch that parts two changes. Parsing one
	// more change costs a bot more than this many bytes do.
	mergeGap = 32
)

// changes yields the offset and the bytes of each stretch that has changed since
// the last call. The first call yields the whole range.
func (w *watch) changes(ram []emu.Region) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		now := ram[w.region].Data[w.offset:][:w.size]
		if w.sent == nil {
			w.sent = bytes.Clone(now)
			yield(0, now)
			return
		}
		for at := 0; at < len(now); {
			blockEnd := min(at+skipBlock, len(now))
			if bytes.Equal(now[at:blockEnd], w.sent[at:blockEnd]) {
				at = blockEnd
				continue
			}
			for now[at] == w.sent[at] {
				at++
			}
			end := at + 1
			for i := end; i < min(end+mergeGap, len(now)); i++ {
				if now[i] != w.sent[i] {
					end = i + 1
				}
			}
			copy(w.sent[at:], now[at:end])
			if !yield(at, now[at:end]) {
				return
			}
			at = end
		}
	}
}
