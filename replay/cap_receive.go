package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/reel/reel/internal/storage/objectbridge"
)

// Receive makes a store ready for need more bytes from a transfer: it seals
// the journals of dead writers, merges small packs, and collects and thins
// until they fit under the cap, if they can. It evicts nothing. [Sync] does this
// by itself; Receive is for serving a store to a sender elsewhere.
func (s *Store) Receive(ctx context.Context, need int64) error {
	return s.capPolicy.prepareToReceive(ctx, need, "")
}

// prepareToReceive is [Store.Receive], sparing one recording from thinning.
func (cp *capPolicy) prepareToReceive(ctx context.Context, need int64, untouched string) error {
	if cp.store.keeper != nil {
		return cp.store.keeper.Keep(ctx, need)
	}
	if need == 0 {
		if err := cp.store.sealAbandonedJournals(ctx); err != nil {
			return err
		}
		cp.warnIfTidyFailed(ctx, cp.mergeAndEnforce(ctx, sizeGoal{}, noTrigger, objectbridge.PatientMerge))
		return nil
	}
	release, _, err := cp.awaitCollectorLease(ctx, func() bool { return false })
	if err != nil {
		return err
	}
	defer release()
	b := cp.store.budget()
	if b.Cap == 0 || need >= b.Cap {
		return nil
	}
	size := max(1, b.Packs()-need)
	out, err := cp.enforce(ctx, sizeGoal{size: size, most: size, incoming: true, cap: b.Cap, untouched: untouched}, false)
	cp.warnLeftAlone(out.leftAlone)
	if errors.Is(err, ErrCorrupt) {
		cp.warnCannotCollect(err)
		return nil
	}
	return err
}

// makeRoomWithoutEvicting returns how a transaction makes room without evicting. What names
// its contents, and written, if set, returns how much of them has arrived.
func (cp *capPolicy) makeRoomWithoutEvicting(untouched, what string, written func() int64) func(context.Context, int64) (int64, error) {
	return func(ctx context.Context, need int64) (int64, error) {
		if err := cp.prepareToReceive(ctx, need, untouched); err != nil {
			return 0, err
		}
		b := cp.store.budget()
		size, err := cp.store.objects.Size(ctx)
		if err != nil || b.Cap == 0 || size+need <= b.Packs() {
			return b.Packs(), err
		}
		var arrived int64
		if written != nil {
			arrived = written()
		}
		return 0, fmt.Errorf("%s %w of %s: it takes at least %s, the store holds %s, and the cap is %s, of which %s is kept free for collecting; raise the cap or remove recordings",
			what, ErrOverCap, cp.store.at, sizeText(arrived+need), sizeText(size-arrived), sizeText(b.Cap), sizeText(b.Cap-b.Packs()))
	}
}
