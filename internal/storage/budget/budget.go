// Package budget divides a store's cap among those who write to it.
//
// Each kind of writer stops at a lower limit than the one that comes to its
// aid, so there is always room to seal a journal, and then to collect:
//
//	Target < Trigger < Journals < Packs < Collector < the cap
//
// The margins between these are shares of the cap, and widen for what would not
// fit in them. Every journal and pack starts with a whole state, so under a cap of
// 5 MB states of 600 kB move Packs from 4.5 MB to 3.5, and Journals from 4.4 to 2.8.
// Trigger and Target stay, and writers then collect when they reach their own limit.
package budget

import "github.com/reel/reel/internal/storage/backend"

// A Budget gives sizes in bytes. Without a cap every limit is 0, which means none.
type Budget struct {
	Cap int64 // 0 is no cap
	// State is what the largest keyframe that is being written takes when stored
	// whole, or 0 if none is being written.
	State int64
	// Manifest is the size of the manifest, and Stored that of the packs that it lists.
	Manifest, Stored int64
	// Outgrown says that the cap is lost for now. Small steps then cost time and
	// space, and hold nothing.
	Outgrown bool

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

// Pack is the size past which packs do not merge, and so that of a step of collection.
func (b Budget) Pack() int64 {
	if b.Outgrown {
		return b.share(16, 128<<10, 32<<20)
	}
	return b.heldPack()
}

// heldPack is Pack under a cap that is held. Tiny packs compress badly, so under a
// tiny cap they take up to an eighth.
func (b Budget) heldPack() int64 {
	least := int64(32 << 10)
	if b.Cap > 0 {
		least = min(least, max(b.Cap/8, 4<<10))
	}
	return b.share(16, least, 32<<20)
}

// Cut is the size at which to cut a pack whose first state takes this much. The next
// pack will hold that state again, which should be a small part of it. Below 64 KiB
// a cut costs too much whatever the state.
func (b Budget) Cut(state int64) int64 {
	return max(b.Pack(), min(max(8*state, 64<<10), Budget{disk: b.disk}.Pack()))
}

// Journal is the size at which a journal is sealed.
func (b Budget) Journal() int64 {
	size := b.share(64, 16<<10, 4<<20)
	if b.Outgrown {
		return max(size, min(b.Stored/2, Budget{disk: b.disk}.Journal()))
	}
	return size
}

// Bulk is the part of a whole state that the margins' shares of the cap have no room for.
func (b Budget) Bulk() int64 { return min(max(0, b.State-b.Cap/64), b.Cap/6) }

// Reserve is the size of the file that is given up on a full disk. On a small
// disk it is enough to copy a pack.
func (b Budget) Reserve() int64 {
	size := Budget{disk: b.disk}.share(12, 0, 1<<20)
	if b.Cap > 0 {
		size = min(size, b.Cap/32)
	}
	return size
}

// largePack is the part of a pack that the collector's share of a tiny cap has no room for.
func (b Budget) largePack() int64 {
	if b.State == 0 {
		return 0
	}
	return min(max(0, b.heldPack()-b.Cap/16), b.Cap/16)
}

// swapping is the room kept for swapping the manifest. For a moment there is a
// new manifest and a new receipt beside the old ones, and a second writer may be as far.
func (b Budget) swapping() int64 { return max(b.leastSwapping(), min(4*b.Manifest, b.Cap/8)) }

func (b Budget) leastSwapping() int64 { return min(b.Cap/64, 256<<10) }

// below returns the cap less that many 32nds of it, and less what a large manifest
// needs. A very large cap keeps only what the largest packs need.
func (b Budget) below(parts int64) int64 {
	return b.Collector() + b.leastSwapping() - parts*min(b.Cap/32, 32<<20)
}

// Collector limits writes that free space.
func (b Budget) Collector() int64 { return b.Cap - b.swapping() }

// Packs limits ordinary commits. It leaves room to copy a pack of two whole states,
// which thinning makes of keyframes that are far apart.
func (b Budget) Packs() int64 { return b.below(3) - 2*b.Bulk() - b.largePack() }

// Journals limits the growth of journals.
func (b Budget) Journals() int64 { return b.below(4) - 3*b.Bulk() - b.largePack() }

// Trigger is the size at which writers start to collect.
func (b Budget) Trigger() int64 { return b.below(5) }

// Target is the size at which they stop.
func (b Budget) Target() int64 { return b.below(7) }
