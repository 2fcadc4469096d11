package objects

import (
	"context"
	"errors"
	"slices"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// ErrPackKept marks the damage to a pack without a twin, which has cost a recovery something.
// Nothing says what else it holds, so only [CollectOptions.DropKept] deletes it.
var ErrPackKept = errors.New("it may hold recordings that recover could not read, and is kept")

func (s storeBridge) HasKeptPacks() bool {
	return slices.ContainsFunc(s.view().packs, func(p packInfo) bool { return p.kept })
}

// A Recovery is a store whose manifest has been rebuilt, and whose root may still
// lack things. Only the caller knows what objects mean, so it is the caller who
// commits a root that has all it wants from Rivals and from Scan, and then calls
// Finish. Until then nothing is collected, even after a crash, and Recover may be
// called again. A Recovery is not safe for concurrent use.
type Recovery struct {
	// Store is the caller's to close.
	Store *Store
	// Rivals are the roots of other lines of commits than the store's own, such
	// as that of a copy whose files were poured into it.
	Rivals []ID
	// Damage is what [Store.Check] finds in the packs.
	Damage []Damage
	// Incomplete is for the caller to set before Finish, if damage may have hidden anything from it.
	Incomplete bool

	view *view
}

// Recover opens a store whose manifest may be lost, damaged or out of date, and
// durably gives it one that lists every pack. It deletes nothing. Progress is as
// in [Store.Check].
func Recover(ctx context.Context, at Location, o Options, progress func(done, total int64)) (_ *Recovery, err error) {
	s, err := connect(ctx, at, o)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	o.Create = false
	if err := s.load(ctx, o); err != nil && !errors.Is(err, ErrNeedsRecovery) {
		return nil, err
	}
	if err := s.rebuildManifest(ctx); err != nil {
		return nil, err
	}
	r := &Recovery{Store: s, Rivals: s.view().rivals, view: s.view()}
	r.Damage, err = s.checkPacks(ctx, progress)
	if err != nil {
		return nil, err
	}
	return r, r.flagDamage(ctx)
}

// flagDamage makes the manifest say which packs are damaged, and which no longer are.
func (r *Recovery) flagDamage(ctx context.Context) error {
	damaged := map[string]bool{}
	for _, d := range r.Damage {
		damaged[d.File] = true
	}
	if !slices.ContainsFunc(r.view.packs, func(p packInfo) bool { return p.damaged != damaged[backend.Packs+p.name] }) {
		return nil
	}
	err := r.Store.swap(ctx, func(_ *view, next *manifest) error {
		for i := range next.packs {
			p := &next.packs[i]
			p.damaged = damaged[backend.Packs+p.name]
			if p.kept && !p.damaged { // a sound copy is back, with what the root has gone without
				p.kept, p.stray = false, true
			}
		}
		return nil
	})
	r.view = r.Store.view()
	return err
}

// HasStrays reports whether any pack was listed by no manifest that could be read.
func (r *Recovery) HasStrays() bool {
	return slices.ContainsFunc(r.view.packs, func(p packInfo) bool { return p.stray })
}

// Scanned is an object that [Recovery.Scan] came upon. It may well be garbage.
type Scanned struct {
	ID     ID
	Object pack.Object
	// Pack numbers the pack that has it, and Stray says that no manifest listed that.
	Pack  int
	Stray bool
}

// Scan calls visit with each object of the given kinds that can be read, pack by
// pack, and within a pack in the order of writing.
func (r *Recovery) Scan(ctx context.Context, kinds []pack.Kind, visit func(Scanned)) error {
	v := r.view.detached()
	for i, h := range v.handles {
		reader, err := h.open(ctx)
		for ordinal := 0; reader != nil && ordinal < reader.Len(); ordinal++ {
			var info pack.Info
			info, err = reader.Stat(ordinal)
			if err == nil && slices.Contains(kinds, info.Kind) {
				var o pack.Object
				o, err = reader.Read(ordinal, nil)
				if err == nil {
					visit(Scanned{ID: o.ID(), Object: o, Pack: i, Stray: v.packs[i].stray})
				}
			}
			if err != nil && !errors.Is(err, pack.ErrCorrupt) {
				return err
			}
		}
		if err != nil && !errors.Is(err, pack.ErrCorrupt) {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Finish durably says that the root now has all that is wanted, so that collection
// may go on. It then copies what is in use out of each damaged pack, if all of that
// can be read, and makes the twins that are missing. The next collection deletes
// the damaged files.
func (r *Recovery) Finish(ctx context.Context) error {
	s := r.Store
	err := s.swap(ctx, func(_ *view, next *manifest) error {
		// Another recovery may have begun since, with more to take in.
		next.rivals = slices.DeleteFunc(next.rivals, func(root ID) bool { return slices.Contains(r.Rivals, root) })
		next.lossesKnown = true
		next.recovering = len(next.rivals) > 0
		for i := range next.packs {
			p := &next.packs[i]
			p.stray = p.stray && r.view.entry(p.name) == nil
			p.kept = p.kept || p.damaged && p.twinSize == 0 && r.Incomplete
			next.recovering = next.recovering || p.stray
		}
		return nil
	})
	if err != nil {
		return err
	}
	_, err = s.retry(ctx, leisurelyTries, func(v *view) error { return s.retireDamaged(ctx, v) })
	if err != nil && !errors.Is(err, pack.ErrCorrupt) {
		return err
	}
	return s.addTwins(ctx, true)
}

func (s *Store) retireDamaged(ctx context.Context, v *view) error {
	if !slices.ContainsFunc(v.packs, func(p packInfo) bool { return p.damaged }) {
		return nil
	}
	m, err := markAll(ctx, v)
	if err != nil {
		return err
	}
	for _, p := range v.packs {
		if !p.damaged || p.kept {
			continue
		}
		err := s.replace(ctx, s.view(), m, []packInfo{p}, false, nil)
		if err != nil && !errors.Is(err, pack.ErrCorrupt) && !outOfRoom(err) {
			return err
		}
	}
	return nil
}
