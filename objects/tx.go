package objects

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/pack"
)

// TxOptions say how a transaction takes space.
type TxOptions struct {
	// MakeRoom is called, with no lock held, when need more bytes would bring
	// the store too near its cap. It returns the size that the store may reach
	// on the next try, or 0 for any size. Without it the write fails.
	MakeRoom func(ctx context.Context, need int64) (limit int64, err error)
	// Frees marks a small write that leads to more free space, such as the
	// removal of a ref. It works at the cap and on a full disk.
	Frees bool
	// Urgent marks a small write that frees nothing, such as a change of a setting.
	// It works as with Frees, but leaves half of the reserve for writes that do.
	Urgent bool
	// Resumable lists each pack as soon as it is finished, and makes packs
	// small. If the transaction fails, the next one finds their objects stored.
	Resumable bool
}

const (
	// sharedPackBytes is the most that is written under the commit's lock.
	sharedPackBytes    = 128 << 10
	resumablePackBytes = 1 << 20
	// holdFor is how long the packs of a failed transfer wait for the next one.
	holdFor = 24 * time.Hour
	// maxTries bounds how often work starts again after losing to other writers.
	maxTries = 50
)

// A Tx adds objects to a store and moves its root. It is not safe for
// concurrent use.
//
// Collectors run beside it, so there is one rule. Each link of an object that
// is Put must be to an object that this Tx has Put or found with Has, or that is
// reachable from the root which Commit's edit is given. To link to something
// read earlier, check in edit that the ref which led to it has not moved.
type Tx struct {
	ctx       context.Context // of Update, for Has
	store     *Store
	options   TxOptions
	session   *session
	builder   *builder // nil between packs
	batches   bool     // whether the builder works beside the caller
	fullPacks bool     // whether a resumable transaction does without small packs
	cutter    cutter
	written   []packInfo
	own       []ownPack        // one for each of written
	listed    int              // how many of written are in the manifest
	found     map[string][]ID  // objects that were not written, by the pack that had them
	searches  map[string]int64 // how often each distant pack has been searched
	damaged   []string
	reuse     bool // whether to look for objects in the store
	editing   bool
	committed bool
	lost      error // why some objects that were Put are gone, which rules out a commit
	scratch   []byte
}

// Update calls write with a new transaction, and discards what it did not
// commit. If a collection removed something that the transaction relied on, or
// the reserve was given up for it, write runs again with another.
func (s *Store) Update(ctx context.Context, o TxOptions, write func(*Tx) error) error {
	if _, err := s.reload(ctx); err != nil {
		return err
	}
	run := func() error { return s.transact(ctx, o, write) }
	switch {
	case o.Frees:
		return s.withReserve(ctx, 0, run)
	case o.Urgent:
		return s.withReserve(ctx, s.reserveFloor(), run)
	}
	if err := s.keepReserve(ctx, s.budget()); err != nil {
		return fmt.Errorf("write to %s: %w", s.at, err)
	}
	return run()
}

// transact runs write until no collection gets in its way.
func (s *Store) transact(ctx context.Context, o TxOptions, write func(*Tx) error) error {
	for try, missed := 0, (misses{}); ; try++ {
		began := s.view().generation
		tx := &Tx{ctx: ctx, store: s, options: o, session: s.newSession(), found: map[string][]ID{}, searches: map[string]int64{}, reuse: try < 2}
		tx.options.Resumable = o.Resumable && tx.reuse
		// A pack is then cut a batch late, which matters only under a small cap.
		tx.batches = tx.options.Resumable && s.budget().Pack() >= 8*resumablePackBytes
		err := write(tx)
		tx.session.close(ctx)
		overtaken := errors.Is(err, errStale) || missed.mayPass(err) && s.view().generation != began
		crowded := (o.Frees || o.Urgent) && backend.IsOverLimit(err) // by a collector's step, which will end
		if !overtaken && !crowded || tx.committed || try == maxTries {
			return err
		}
		if err := pause(ctx, try); err != nil {
			return err
		}
	}
}

func (tx txBridge) UseFullPacks() { tx.fullPacks, tx.batches = true, false }

// Written returns the size of the packs that the transaction has finished.
func (tx *Tx) Written() (size int64) {
	for _, p := range tx.written {
		size += p.bytes()
	}
	return size
}

// Get returns an object of the transaction or of the store.
func (tx *Tx) Get(ctx context.Context, id ID) (pack.Object, error) {
	if tx.builder.has(id) {
		return tx.builder.get(id)
	}
	if at, ok, err := tx.findOwn(ctx, id); err != nil {
		return pack.Object{}, err
	} else if ok {
		return at.reader.Read(at.ordinal, nil)
	}
	return tx.store.Get(ctx, id)
}

// Has reports whether Put would find the object stored, and if so lets the
// transaction link to it. That says nothing of the object's own links. Spare is
// as in [pack.Hint]. The context of [Store.Update] bounds it.
func (tx *Tx) Has(id ID, spare bool) (bool, error) {
	return tx.has(tx.ctx, id, spare, nil)
}

// has compares a stored copy with o, if there is one to compare with.
func (tx *Tx) has(ctx context.Context, id ID, spare bool, o *pack.Object) (bool, error) {
	if tx.builder.has(id) {
		return true, nil
	}
	if _, ok, err := tx.findOwn(ctx, id); ok || err != nil || !tx.reuse || tx.editing {
		return ok, err
	}
	v := tx.store.view()
	local := tx.store.local != nil
	// Across a network a search costs more than most objects do. It is
	// worth it for what a cut transfer left, and for what the caller asks about.
	skips := func(p packInfo) bool {
		return p.damaged || sessionOf(p.name) == tx.session.name || !local && p.heldUntil == 0 && (spare || o != nil)
	}
	if !local {
		tx.probe(ctx, v, skips, id)
	}
	for i, p := range slices.Backward(v.packs) {
		if skips(p) {
			continue
		}
		at, ok, err := v.handles[i].find(ctx, id)
		if ok && err == nil && local {
			ok, err = tx.usable(at, spare, o)
		}
		switch {
		case errors.Is(err, pack.ErrCorrupt): // or collected since, and then no longer listed
			tx.damaged = append(tx.damaged, p.name)
		case err != nil:
			return false, err
		case ok:
			tx.found[p.name] = append(tx.found[p.name], id)
			return true, nil
		}
	}
	return false, nil
}

// usable reports whether a copy is whole, and is kept as safely as is asked.
func (tx *Tx) usable(at place, spare bool, o *pack.Object) (bool, error) {
	info, err := at.reader.Stat(at.ordinal)
	if err != nil || info.Spare && !spare {
		return false, err
	}
	stored, err := at.reader.Read(at.ordinal, tx.scratch[:0])
	tx.scratch = stored.Body
	return err == nil && (o == nil || bytes.Equal(stored.Body, o.Body)), err
}

// Put adds an object unless it is stored already. It does not keep o's slices.
func (tx *Tx) Put(ctx context.Context, o pack.Object, h pack.Hint) (ID, error) {
	if h.ID.IsZero() {
		h.ID = o.ID()
	}
	// What links to a new object is new too, which saves a search of every pack.
	isNew := !tx.builder.has(h.ID) && slices.ContainsFunc(o.Links, tx.builder.has)
	if !isNew {
		if ok, err := tx.has(ctx, h.ID, h.Spare, &o); ok || err != nil {
			return h.ID, err
		}
	}
	full, err := tx.add(o, tx.store.hint(o, h))
	if err != nil {
		return ID{}, err
	}
	if !full {
		return h.ID, ctx.Err()
	}
	if err := tx.flush(ctx); err != nil || !tx.options.Resumable {
		return h.ID, err
	}
	return h.ID, tx.checkpoint(ctx)
}

// add puts an object in the pack under construction, and reports whether to cut that.
func (tx *Tx) add(o pack.Object, h pack.Hint) (full bool, err error) {
	if tx.builder == nil {
		tx.builder = newBuilder()
	}
	if !tx.batches || tx.editing || len(o.Body) > resumablePackBytes {
		err := tx.builder.add(o, h)
		return err == nil && !tx.editing && tx.isFull(o, h), err
	}
	if !tx.builder.queue(o, h) {
		return false, nil
	}
	if err := tx.builder.wait(); err != nil {
		return false, err
	}
	if tx.isFull(o, h) {
		return true, nil
	}
	tx.builder.start()
	return false, nil
}

// isFull reports whether to cut the pack to which o has just been added.
func (tx *Tx) isFull(o pack.Object, h pack.Hint) bool {
	if tx.options.Resumable && !tx.fullPacks {
		// Each pack starts with a whole state, so they grow with the transfer.
		return tx.cutter.isFull(tx.builder.writer, o, tx.store.budget(), max(resumablePackBytes, tx.Written()/8))
	}
	full := tx.cutter.isFull(tx.builder.writer, o, tx.store.budget(), math.MaxInt64)
	if h.Spare {
		tx.store.noteState(tx.cutter.state)
	}
	return full
}

// flush writes out the pack under construction.
func (tx *Tx) flush(ctx context.Context) error {
	if tx.builder == nil {
		return nil
	}
	built, err := tx.finish()
	if err != nil {
		return err
	}
	return tx.write(ctx, built)
}

func (tx *Tx) finish() (built builtPack, err error) {
	b := tx.builder
	tx.builder = nil
	if err = b.settle(); err == nil {
		built, err = tx.store.finish(b.writer)
	}
	for id := range b.hasLinks {
		built.keys = append(built.keys, keyOf(id))
	}
	slices.Sort(built.keys)
	if err != nil {
		tx.lost = err
	}
	return built, err
}

// write writes a pack, making room for it if need be.
func (tx *Tx) write(ctx context.Context, built builtPack) (err error) {
	defer func() { tx.lost = cmp.Or(tx.lost, err) }()
	if err := tx.session.claim(ctx); err != nil {
		return err
	}
	p, err := tx.put(ctx, built, tx.store.budget().Packs())
	for backend.IsOverLimit(err) && tx.options.MakeRoom != nil {
		var limit int64
		if limit, err = tx.options.MakeRoom(ctx, built.bytes()); err != nil {
			break
		}
		p, err = tx.put(ctx, built, limit)
	}
	if err == nil {
		tx.keep(p, built)
	}
	return err
}

func (tx *Tx) put(ctx context.Context, built builtPack, limit int64) (packInfo, error) {
	if tx.options.Frees || tx.options.Urgent {
		return tx.session.putUrgently(ctx, built, true)
	}
	return tx.session.put(ctx, built, limit)
}
