package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// A capPolicy keeps a store under its cap. It decides when to merge and collect,
// which keyframes to thin and which recordings to evict. Its methods are in the
// files cap*.go. It is safe for concurrent use.
type capPolicy struct {
	store *Store

	mu      sync.Mutex
	overrun overrun
	told    map[string]bool // the damage that has been warned of, by its subject
}

// The sizes that a store may reach by writing a journal, and by writing a pack.
var (
	journalLimit = budget.Budget.Journals
	packLimit    = budget.Budget.Packs
)

func sizeText(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// An overrun lets writers go on for a while after a collection fell short,
// since another one at once would fall short too. If pinned recordings take 128 MB
// under a cap of 100 MB, writers may go on to 160 MB, for a minute, before they collect again.
type overrun struct {
	limit  int64 // the size that the store may reach
	cap    int64 // under which it was allowed; another cap ends it
	until  time.Time
	warned bool // that the cap cannot be held
}

// writeOptions returns the options of a transaction that adds to a recording.
func (cp *capPolicy) writeOptions(recording string) objects.TxOptions {
	return objects.TxOptions{MakeRoom: func(ctx context.Context, need int64) (int64, error) {
		return cp.makeRoom(ctx, request{recording: recording, need: need, limitOf: packLimit})
	}}
}

// A request is a write that waits for room.
type request struct {
	recording string // that it adds to, if any
	need      int64  // bytes
	later     int64  // that are known to follow, and without which these are of no use
	limitOf   func(budget.Budget) int64
}

// makeRoom collects until a request fits under its limit. It returns the size that
// the store may then reach. That is past the cap only if what is protected, or damage,
// leaves no choice.
func (cp *capPolicy) makeRoom(ctx context.Context, r request) (int64, error) {
	need, limitOf := r.need, r.limitOf
	for {
		b := cp.store.budget()
		var limit int64
		fits := func() bool {
			size, err := cp.store.objects.Size(ctx)
			limit = max(limitOf(b), cp.overrunLimit(b))
			return b.Cap == 0 || err == nil && size+need <= limit
		}
		release, alone, err := cp.awaitCollectorLease(ctx, fits)
		if err != nil {
			return 0, err
		}
		if fits() {
			release()
			return limit, nil
		}
		g := sizeGoal{
			size: max(1, min(b.Target(), limitOf(b)-need-r.later)), most: b.Collector() - need - r.later,
			cap: b.Cap, evict: true, incoming: true, beingWritten: r.recording,
		}
		out, err := cp.enforce(ctx, g, false)
		release()
		cp.warnLeftAlone(out.leftAlone)
		switch {
		case errors.Is(err, ErrCorrupt):
			cp.warnCannotCollect(err)
			return cp.startOverrun(b, out.size+need, true), nil
		case backend.IsOverLimit(err): // unfinished writes have taken the collector's room
			return cp.allowOverrun(b, out.size+need, false), nil
		case err != nil:
			return 0, fmt.Errorf("make room under the cap of %s: %w", sizeText(b.Cap), err)
		case out.size+need <= limitOf(b):
			return limitOf(b), nil
		case alone || out.size-out.garbage+need > limitOf(b):
			return cp.allowOverrun(b, out.size+need, out.hopeless), nil
		}
		// The garbage can go once another collector has finished its step.
	}
}

// makeRoomForJournal is makeRoom for a recorder's journal. The branch's earlier journals
// are about to become packs and be deleted, which may be room enough, so it first
// waits for that. Failure returns the error that has stopped the recorder, if any.
func (cp *capPolicy) makeRoomForJournal(ctx context.Context, recording string, branch schema.Identity, need int64, failure func() error) (int64, error) {
	for {
		b := cp.store.budget()
		limit := max(b.Journals(), cp.overrunLimit(b))
		size, err := cp.store.objects.Size(ctx)
		if err != nil || size+need <= limit {
			return limit, err
		}
		j, err := cp.store.listJournals(ctx)
		if err != nil {
			return 0, err
		}
		if len(j.Of(branch)) <= 1 || failure() != nil {
			return cp.makeRoom(ctx, request{recording: recording, need: need, limitOf: journalLimit})
		}
		if err := sleep(ctx, sealPoll); err != nil {
			return 0, err
		}
	}
}

const sealPoll = 10 * time.Millisecond

func (cp *capPolicy) overrunLimit(b budget.Budget) int64 {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.overrun.cap != b.Cap || time.Now().After(cp.overrun.until) {
		return 0
	}
	return cp.overrun.limit
}

// allowOverrun starts an overrun because all that is left is protected.
func (cp *capPolicy) allowOverrun(b budget.Budget, size int64, hopeless bool) int64 {
	limit := cp.startOverrun(b, size, hopeless)
	cp.mu.Lock()
	tell := size > b.Cap && !cp.overrun.warned
	cp.overrun.warned = cp.overrun.warned || tell
	cp.mu.Unlock()
	if tell {
		cp.warnOverCap(size, b.Cap)
	}
	return limit
}

// startOverrun returns the size that a store of this size may reach for a while.
// Where the cap cannot be held the steps are large, so that there are few of them.
func (cp *capPolicy) startOverrun(b budget.Budget, size int64, hopeless bool) int64 {
	limit := size + size/32
	if size <= b.Collector() {
		limit = min(limit, b.Collector())
	} else if hopeless {
		limit = size + size/4
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.overrun = overrun{limit: limit, cap: b.Cap, until: time.Now().Add(time.Minute), warned: cp.overrun.warned}
	return limit
}

func (cp *capPolicy) warnOverCap(size, limit int64) {
	cp.store.warn("the store takes %s, past its cap of %s: what is pinned, being written or cannot be rebuilt does not fit by itself; raise the cap, or unpin or remove recordings",
		sizeText(size), sizeText(limit))
}

// tidy does what follows a write to a recording: it thins the recording if it
// has tiers, merges small packs, and collects if the store is nearing its cap.
// The write is safe already, so failures are only warned of.
func (cp *capPolicy) tidy(ctx context.Context, recording string, effort objects.MergeEffort) {
	b := cp.store.budget()
	cp.warnIfTidyFailed(ctx, cp.mergeAndEnforce(ctx, sizeGoal{size: b.Target(), most: b.Collector(), cap: b.Cap, evict: true, beingWritten: recording}, b.Trigger(), effort))
}

func (cp *capPolicy) warnIfTidyFailed(ctx context.Context, err error) {
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, ErrDiskFull):
	case errors.Is(err, ErrCorrupt):
		cp.warnCannotCollect(err)
	default:
		cp.store.warn("could not merge or collect in %s: %v", cp.store.at, err)
	}
}

// mergeAndEnforce merges, and enforces a goal if the store is larger than trigger. It
// leaves both to another collector that is at work.
func (cp *capPolicy) mergeAndEnforce(ctx context.Context, g sizeGoal, trigger int64, effort objects.MergeEffort) error {
	var garbage int64
	var err error
	if g.beingWritten != "" {
		var damage LeftOut
		garbage, err = cp.thinToOwnTiers(ctx, g.beingWritten, &damage)
		if err != nil {
			return err
		}
		cp.warnLeftAlone(damage)
	}
	release, got, err := cp.tryCollectorLease(ctx)
	if err != nil || !got {
		return err
	}
	defer release()
	if garbage > 0 {
		// Marking the whole store, and copying a pack, must each be worth it.
		size, err := cp.store.objects.Size(ctx)
		if err == nil && garbage > (size-cp.store.budget().Reserve())/32 {
			err = cp.store.objects.Collect(ctx, objects.CollectOptions{Waste: 0.3})
		}
		if err != nil {
			return err
		}
	}
	if err := cp.store.objects.Merge(ctx, effort); err != nil {
		return err
	}
	b := cp.store.budget()
	size, err := cp.store.objects.Size(ctx)
	allowed := cp.overrunLimit(b)
	if effort != objects.LeanMerge { // a write has ended, and none may follow to hold the cap
		allowed = min(allowed, b.Cap)
	}
	if err != nil || b.Cap == 0 || size <= max(trigger, allowed) {
		return err
	}
	out, err := cp.enforce(ctx, g, false)
	cp.warnLeftAlone(out.leftAlone)
	if errors.Is(err, ErrCorrupt) {
		cp.startOverrun(b, out.size, true)
	}
	if err == nil && g.evict && out.size > trigger {
		cp.allowOverrun(b, out.size, out.hopeless)
	}
	return err
}

// noTrigger makes mergeAndEnforce merge, and enforce nothing.
const noTrigger = 1 << 62
