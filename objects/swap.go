package objects

import (
	"context"
	"fmt"

	"github.com/reel/reel/internal/storage/backend"
)

// swap replaces the manifest with what edit makes of a copy of it. Edit may
// run again after a lost race, but takes effect once. The result is durable.
func (s *Store) swap(ctx context.Context, edit func(v *view, next *manifest) error) error {
	nonce := randomName()
	var before *manifest
	var written []byte
	err := s.backend.Update(ctx, func(old []byte) ([]byte, error) {
		if old == nil {
			return nil, fmt.Errorf("%w at %s any more", ErrNoStore, s.at)
		}
		v, err := s.adopt(old)
		if err != nil {
			return nil, err
		}
		if v.holds(nonce) { // the answer to an earlier try was lost
			written = old
			return nil, nil
		}
		before = v.manifest
		next := v.successor()
		next.vital = s.vitalKinds()
		if s.local == nil {
			next.remember(nonce)
		}
		if err := edit(v, next); err != nil {
			return nil, err
		}
		written = next.encode()
		return written, nil
	})
	if err != nil {
		return err
	}
	v, err := s.adopt(written)
	if err != nil {
		return err
	}
	if s.putReceipt(ctx, v.manifest, written) == nil {
		_ = s.backend.Remove(context.WithoutCancel(ctx), backend.Packs+before.receiptName()) // or else it is debris
	}
	s.tellOfUpgrade(before)
	return nil
}

// putReceipt writes the second copy of a manifest that has been swapped in. The
// swap stands without it, and the next one writes another.
func (s *Store) putReceipt(ctx context.Context, m *manifest, data []byte) error {
	ctx, cancel := finishing(ctx)
	defer cancel()
	// The margin that is kept under the cap for swapping the manifest has room for it.
	if err := s.backend.Put(ctx, backend.Packs+m.receiptName(), data, 0); err != nil {
		return fmt.Errorf("write a copy of the manifest of %s: %w", s.at, err)
	}
	return nil
}

func (s *Store) tellOfUpgrade(before *manifest) {
	if before != nil && before.version < formatVersion && s.options.Upgraded != nil {
		s.options.Upgraded(int(before.version), formatVersion)
	}
}
