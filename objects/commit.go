package objects

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// Commit replaces the store's root with what edit makes of the latest one.
// Edit may Get and Put, should be quick, and may run more than once. When
// Commit returns nil the new root and all that it reaches are durable. After an
// error, either root may be in place.
func (tx *Tx) Commit(ctx context.Context, edit func(root ID) (ID, error)) error {
	if tx.committed {
		return errors.New("the transaction has been committed already")
	}
	if tx.lost != nil {
		return tx.lost
	}
	// Under a lock edit runs once, so its objects can share a pack with the rest.
	local := tx.store.local != nil
	if tx.builder != nil && (!local || len(tx.written) > 0 || tx.builder.reaches(sharedPackBytes)) {
		if err := tx.flush(ctx); err != nil {
			return err
		}
	}
	if err := tx.session.claim(ctx); err != nil {
		return err
	}
	limit := tx.store.budget().Packs()
	for {
		refused, err := tx.try(ctx, edit, limit)
		if refused != nil && (!backend.IsOverLimit(err) || tx.options.MakeRoom == nil) {
			tx.lost = err
			return err
		}
		if refused != nil {
			// Room is made outside the lock. What edit then puts is small, and
			// may use the margin that is kept for collectors.
			if err := tx.write(ctx, *refused); err != nil {
				return err
			}
			limit = tx.store.budget().Collector()
			if tx.pastCap(ctx, limit) {
				limit = 0
			}
			continue
		}
		tx.committed = err == nil
		return err
	}
}

// pastCap reports whether the store is at limit already, which MakeRoom has then allowed.
func (tx *Tx) pastCap(ctx context.Context, limit int64) bool {
	size, err := tx.store.Size(ctx)
	return err == nil && size >= limit-sharedPackBytes/8
}

// try attempts the swap once. If the last pack could not be written, it
// returns that pack.
func (tx *Tx) try(ctx context.Context, edit func(root ID) (ID, error), limit int64) (refused *builtPack, err error) {
	tx.editing = true
	defer func() { tx.editing = false }()
	err = tx.store.swap(ctx, func(v *view, next *manifest) (err error) {
		if err := tx.recheck(ctx, v); err != nil {
			return err
		}
		if next.root, err = edit(v.root); err != nil {
			return err
		}
		if tx.builder != nil {
			d, err := tx.finish()
			if err != nil {
				return err
			}
			p, err := tx.put(ctx, d, limit)
			if err != nil {
				refused = &d
				return err
			}
			tx.keep(p, d)
		}
		if err := tx.session.list(next, tx.written); err != nil {
			return err
		}
		tx.session.withdraw(next)
		for i := range next.packs {
			p := &next.packs[i]
			p.damaged = p.damaged || slices.Contains(tx.damaged, p.name)
			if tx.found[p.name] != nil || sessionOf(p.name) == tx.session.name {
				p.heldUntil = 0
			}
		}
		return nil
	})
	if err == nil {
		tx.session.inDoubt = false
	}
	return refused, err
}

// recheck makes sure that v still has all that the transaction did not write
// because it was stored, and all that the transaction listed early.
func (tx *Tx) recheck(ctx context.Context, v *view) error {
	for _, p := range tx.written[:tx.listed] {
		if v.entry(p.name) == nil {
			return errStale
		}
	}
	for name, ids := range tx.found {
		if v.entry(name) != nil {
			continue
		}
		for _, id := range ids {
			err := v.search(ctx, id, func(place) error { return nil })
			if errors.Is(err, pack.ErrCorrupt) {
				return errStale
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkpoint lists the finished packs without moving the root.
func (tx *Tx) checkpoint(ctx context.Context) error {
	fresh := tx.written[tx.listed:]
	for i := range fresh {
		fresh[i].heldUntil = time.Now().Add(holdFor).Unix()
	}
	err := tx.store.swap(ctx, func(_ *view, next *manifest) error { return tx.session.list(next, fresh) })
	if err == nil {
		tx.listed, tx.session.inDoubt = len(tx.written), false
	}
	return err
}
