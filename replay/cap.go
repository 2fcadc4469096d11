package replay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/objects"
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
// under a cap of 100 MB, writers may go on to 132 MB, for a minute, before they collect again.
type overrun struct {
	limit  int64 // the size that the store may reach
	cap    int64 // under which it was allowed; another cap ends it
	until  time.Time
	warned bool // that the cap cannot be held
}

// writeOptions returns the options of a transaction that adds to a recording.
func (cp *capPolicy) writeOptions(recording string) objects.TxOptions {
	return objects.TxOptions{MakeRoom: func(ctx context.Context, need int64) (int64, error) {
		return cp.makeRoom(ctx, recording, need, packLimit)
	}}
}

// makeRoom collects until need more bytes fit under a limit, sparing one
// recording. It returns the size that the store may then reach. That is past
// the cap only if what is protected, or damage, leaves no choice.
func (cp *capPolicy) makeRoom(ctx context.Context, spare string, need int64, limitOf func(budget.Budget) int64) (int64, error) {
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
		out, err := cp.enforce(ctx, sizeGoal{size: max(1, min(b.Target(), limitOf(b)-need)), cap: b.Cap, evict: true, beingWritten: spare}, false)
		release()
		cp.warnLeftAlone(out.leftAlone)
		switch {
		case errors.Is(err, ErrCorrupt):
			cp.warnCannotCollect(err)
			return cp.startOverrun(b, out.size+need), nil
		case err != nil:
			return 0, fmt.Errorf("make room under the cap of %s: %w", sizeText(b.Cap), err)
		case out.size+need <= limitOf(b) || out.size <= b.Target() && need <= limitOf(b)-b.Target():
			return limitOf(b), nil
		case alone || out.size-out.garbage+need > limitOf(b):
			return cp.allowOverrun(b, out.size+need), nil
		}
		// The garbage can go once another collector has finished its step.
	}
}

func (cp *capPolicy) overrunLimit(b budget.Budget) int64 {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.overrun.cap != b.Cap || time.Now().After(cp.overrun.until) {
		return 0
	}
	return cp.overrun.limit
}

// allowOverrun starts an overrun because all that is left is protected.
func (cp *capPolicy) allowOverrun(b budget.Budget, size int64) int64 {
	limit := cp.startOverrun(b, size)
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
func (cp *capPolicy) startOverrun(b budget.Budget, size int64) int64 {
	limit := size + size/32
	if size <= b.Collector() {
		limit = min(limit, b.Collector())
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.overrun = overrun{limit: limit, cap: b.Cap, until: time.Now().Add(time.Minute), warned: cp.overrun.warned}
	return limit
}

func (cp *capPolicy) warnOverCap(size, limit int64) {
	cp.store.warn("the store takes %s, past its cap of %s: what is left is pinned, being written or cannot be rebuilt; raise the cap, or unpin or remove recordings",
		sizeText(size), sizeText(limit))
}

// tidy does what follows a write to a recording: it thins the recording if it
// has tiers, merges small packs, and collects if the store is nearing its cap.
// The write is safe already, so failures are only warned of.
func (cp *capPolicy) tidy(ctx context.Context, recording string, effort objects.MergeEffort) {
	b := cp.store.budget()
	cp.warnIfTidyFailed(ctx, cp.mergeAndEnforce(ctx, sizeGoal{size: b.Target(), cap: b.Cap, evict: true, beingWritten: recording}, b.Trigger(), effort))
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
	if err != nil || b.Cap == 0 || size <= max(trigger, min(cp.overrunLimit(b), b.Cap)) {
		return err
	}
	out, err := cp.enforce(ctx, g, false)
	cp.warnLeftAlone(out.leftAlone)
	if errors.Is(err, ErrCorrupt) {
		cp.startOverrun(b, out.size)
	}
	if err == nil && g.evict && out.size > trigger {
		cp.allowOverrun(b, out.size)
	}
	return err
}

// noTrigger makes mergeAndEnforce merge, and enforce nothing.
const noTrigger = 1 << 62
