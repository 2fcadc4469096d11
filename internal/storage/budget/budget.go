// Package budget divides a store's cap among those who write to it.
//
// Each kind of writer stops at a lower limit than the one that comes to its
// aid, so there is always room to seal a journal, and then to collect:
//
//	Target < Trigger < Journals < Packs < Collector < the cap
package budget

import "github.com/reel/reel/internal/storage/backend"

// A Budget gives sizes in bytes. Without a cap every limit is 0, which means none.
type Budget struct {
	Cap  int64 // 0 is no cap
	disk int64 // 0 is unknown
}

// Of returns the budget of a store with the given cap, or none if it is not positive.
func Of(capBytes int64, b backend.Backend) Budget {
	budget := Budget{Cap: max(capBytes, 0)}
	if local, ok := b.(backend.Local); ok {
		budget.disk = local.Capacity()
	}
	return budget
}

// share returns a part of the cap or of the disk, whichever is smaller.
func (b Budget) share(parts, least, most int64) int64 {
	for _, whole := range []int64{b.Cap, b.disk} {
		if whole > 0 {
			most = min(most, whole/parts)
		}
	}
	return max(least, most)
}

// Pack is the size at which a pack is cut, and past which packs do not merge.
func (b Budget) Pack() int64 { return b.share(16, 32<<10, 32<<20) }

// Journal is the size at which a journal is sealed.
func (b Budget) Journal() int64 { return b.share(64, 16<<10, 4<<20) }

// Reserve is the size of the file that is given up on a full disk. On a small
// disk it is enough to copy a pack.
func (b Budget) Reserve() int64 {
	size := Budget{disk: b.disk}.share(12, 0, 1<<20)
	if b.Cap > 0 {
		size = min(size, b.Cap/32)
	}
	return size
}

// below returns the cap less that many 32nds of it. A very large cap keeps
// only what the largest packs need.
func (b Budget) below(parts int64) int64 { return b.Cap - parts*min(b.Cap/32, 32<<20) }

// Collector limits writes that free space. The rest is for swapping the manifest.
func (b Budget) Collector() int64 { return b.Cap - min(b.Cap/64, 256<<10) }

// Packs limits ordinary commits.
func (b Budget) Packs() int64 { return b.below(3) }

// Journals limits the growth of journals.
func (b Budget) Journals() int64 { return b.below(4) }

// Trigger is the size at which writers start to collect.
func (b Budget) Trigger() int64 { return b.below(5) }

// Target is the size at which they stop.
func (b Budget) Target() int64 { return b.below(7) }
