package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reel/reel/internal/storage/budget"
	"github.com/reel/reel/objects"
)

var (
	journalLimit = budget.Budget.Journals
	packLimit    = budget.Budget.Packs
)

func sizeText(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// An overrun lets writers go on for a while after a collection fell short,
// since another one at once would fall short too.
type overrun struct {
	limit  int64
	cap    int64
	until  time.Time
	warned bool
}

// writing returns the options of a transaction that adds to a recording.
func (s *Store) writing(recording string) objects.TxOptions {
	return objects.TxOptions{MakeRoom: func(ctx context.Context, need int64) (int64, error) {
		return s.makeRoom(ctx, recording, need, packLimit)
	}}
}

// makeRoom collects until need more bytes fit under a limit, sparing one
// recording. It returns the size that the store may then reach. That is past
// the cap only if what is protected leaves no choice.
func (s *Store) makeRoom(ctx context.Context, spare string, need int64, limitOf func(budget.Budget) int64) (int64, error) {
	for {
		b := s.budget()
		var limit int64
		fits := func() bool {
			size, err := s.objects.Size(ctx)
			limit = max(limitOf(b), s.overrunLimit(b))
			return b.Cap == 0 || err == nil && size+need <= limit
		}
		release, alone, err := s.awaitCollector(ctx, fits)
		if err != nil {
			return 0, err
		}
		if fits() {
			release()
			return limit, nil
		}
		out, err := s.enforce(ctx, goal{size: max(1, min(b.Target(), limitOf(b)-need)), cap: b.Cap, evict: true, spare: spare}, false)
		release()
		switch {
		case err != nil:
			return 0, fmt.Errorf("make room under the cap of %s: %w", sizeText(b.Cap), err)
		case out.size+need <= limitOf(b) || out.size <= b.Target() && need <= limitOf(b)-b.Target():
			return limitOf(b), nil
		case alone || out.size-out.garbage+need > limitOf(b):
			return s.allowOverrun(b, out.size+need), nil
		}
		// The garbage can go once another collector has finished its step.
	}
}

func (s *Store) overrunLimit(b budget.Budget) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overrun.cap != b.Cap || time.Now().After(s.overrun.until) {
		return 0
	}
	return s.overrun.limit
}

func (s *Store) allowOverrun(b budget.Budget, size int64) int64 {
	s.mu.Lock()
	limit := size + size/32
	if size <= b.Collector() {
		limit = min(limit, b.Collector())
	}
	tell := size > b.Cap && !s.overrun.warned
	s.overrun = overrun{limit: limit, cap: b.Cap, until: time.Now().Add(time.Minute), warned: s.overrun.warned || tell}
	s.mu.Unlock()
	if tell {
		s.warnOverCap(size, b.Cap)
	}
	return limit
}

func (s *Store) warnOverCap(size, limit int64) {
	s.warn("the store takes %s, past its cap of %s: what is left is pinned, being written or cannot be rebuilt; raise the cap, or unpin or remove recordings",
		sizeText(size), sizeText(limit))
}

// tidy does what follows a write to a recording: it thins the recording if it
// has tiers, merges small packs, and collects if the store is nearing its cap.
// The write is safe already, so failures are only warned of.
func (s *Store) tidy(ctx context.Context, recording string, effort objects.MergeEffort) {
	b := s.budget()
	s.warnUntidy(ctx, s.keep(ctx, goal{size: b.Target(), cap: b.Cap, evict: true, spare: recording}, b.Trigger(), effort))
}

func (s *Store) warnUntidy(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrDiskFull) {
		s.warn("could not merge or collect in %s: %v", s.at, err)
	}
}

// keep merges, and enforces a goal if the store is larger than trigger. It
// leaves both to another collector that is at work.
func (s *Store) keep(ctx context.Context, g goal, trigger int64, effort objects.MergeEffort) error {
	var garbage int64
	var err error
	if g.spare != "" {
		garbage, err = s.thinToOwnTiers(ctx, g.spare)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	release, got, err := s.tryCollector(ctx)
	if err != nil || !got {
		return err
	}
	defer release()
	if garbage > 0 {
		// Marking the whole store, and copying a pack, must each be worth it.
		size, err := s.objects.Size(ctx)
		if err == nil && garbage > (size-s.budget().Reserve())/32 {
			err = s.objects.Collect(ctx, objects.CollectOptions{Waste: 0.3})
		}
		if err != nil {
			return err
		}
	}
	if err := s.objects.Merge(ctx, effort); err != nil {
		return err
	}
	b := s.budget()
	size, err := s.objects.Size(ctx)
	if err != nil || b.Cap == 0 || size <= max(trigger, min(s.overrunLimit(b), b.Cap)) {
		return err
	}
	out, err := s.enforce(ctx, g, false)
	if err == nil && g.evict && out.size > trigger {
		s.allowOverrun(b, out.size)
	}
	return err
}

// noTrigger makes keep merge and enforce nothing.
const noTrigger = 1 << 62
