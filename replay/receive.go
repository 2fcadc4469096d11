package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/objects"
)

// Receive makes a store ready for need more bytes from a transfer: it seals
// the journals of dead writers, merges small packs, and collects and thins
// until they fit under the cap, if they can. It evicts nothing. [Sync] does this
// by itself; Receive is for serving a store to a sender elsewhere.
func (s *Store) Receive(ctx context.Context, need int64) error { return s.receive(ctx, need, "") }

func (s *Store) receive(ctx context.Context, need int64, untouched string) error {
	keeper, ok := s.backend.(backend.Keeper)
	if ok {
		return keeper.Keep(ctx, need)
	}
	if need == 0 {
		if err := s.recoverAll(ctx); err != nil {
			return err
		}
		s.warnUntidy(ctx, s.keep(ctx, goal{}, noTrigger, objects.FullMerge))
		return nil
	}
	release, _, err := s.awaitCollector(ctx, func() bool { return false })
	if err != nil {
		return err
	}
	defer release()
	b := s.budget()
	if b.Cap > 0 && need < b.Cap {
		_, err = s.enforce(ctx, goal{size: max(1, b.Packs()-need), cap: b.Cap, untouched: untouched}, false)
	}
	return err
}

// receiving returns how a transaction makes room without evicting. What names
// its contents, and written, if set, returns how much of them has arrived.
func (s *Store) receiving(untouched, what string, written func() int64) func(context.Context, int64) (int64, error) {
	return func(ctx context.Context, need int64) (int64, error) {
		if err := s.receive(ctx, need, untouched); err != nil {
			return 0, err
		}
		b := s.budget()
		size, err := s.objects.Size(ctx)
		if err != nil || b.Cap == 0 || size+need <= b.Packs() {
			return b.Packs(), err
		}
		var arrived int64
		if written != nil {
			arrived = written()
		}
		return 0, fmt.Errorf("%s %w of %s: it takes at least %s, the store holds %s, and the cap is %s, of which %s is kept free for collecting; raise the cap or remove recordings",
			what, ErrOverCap, s.at, sizeText(arrived+need), sizeText(size-arrived), sizeText(b.Cap), sizeText(b.Cap-b.Packs()))
	}
}
