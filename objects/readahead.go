package objects

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/internal/storage/packbridge"
)

const (
	// roundBytes is about the most that one round fetches.
	roundBytes = 8 << 20
	// leadBytes is how much is fetched beyond the next wave that the reader has yet to reach.
	leadBytes = 8 << 20
	maxWaves  = 16
	// aheadBytes bounds the memory for what was fetched. It has room for the wave that is being
	// read, the next, the lead, the round that passes the lead, and the indexes of them all.
	aheadBytes = 48 << 20

	// surprisesPerWave is how many reads of what was not fetched count as reaching a wave, so that
	// a reader who has passed over some wants is caught up with.
	surprisesPerWave = 16
)

// A readAhead fetches objects of a distant store before they are read, so that reading
// many takes few round trips. It is safe for concurrent use.
//
// It works in rounds. Each looks for the wanted objects in the bytes that have come so far,
// and then fetches all that those searches lacked at once. From a bucket that is a few rounds
// for each level of links. The far side of SSH does the same search itself, and streams all that
// it leads to in one: see [storeBridge.Gather].
//
// It only saves time. What arrives is the packs' own bytes, which are checked as they are read,
// and whatever was not wanted, or was not sent, is fetched when it is read.
//
// It keeps a few megabytes ahead of the reader. The objects that one round made readable are a
// wave, and it pauses until the reader has reached the waves before.
type readAhead struct {
	store   *Store
	cache   *rangeCache
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	changed   chan struct{}       // closed and replaced whenever something that is waited for happens
	added     []objectbridge.Want // that the walk has yet to take
	working   bool                // whether more may come without the reader doing anything
	err       error               // that ended the work
	fetched   int64
	current   wave        // that the reader is in
	waves     []wave      // that the reader has yet to reach
	early     map[ID]bool // read since the last pass began, and in no wave
	surprises int         // reads of what was not fetched, since the last wave was reached
}

type wave struct {
	objects map[ID]bool
	fetched int64 // by the time that it was complete
}

type readAheadKey struct{ store *Store }

func (s storeBridge) ReadAhead(ctx context.Context) (context.Context, objectbridge.ReadAhead) {
	a := &readAhead{store: s.Store, cancel: func() {}, changed: make(chan struct{}), early: map[ID]bool{}}
	if s.local != nil {
		return ctx, a
	}
	a.cache = newRangeCache(aheadBytes)
	ctx = context.WithValue(ctx, readAheadKey{s.Store}, a)
	var work context.Context
	work, a.cancel = context.WithCancel(ctx)
	a.running.Go(func() {
		err := a.run(work)
		a.update(func() {
			if work.Err() != nil {
				err = errStopped
			}
			a.working, a.err = false, err
		})
	})
	return ctx, a
}

var errStopped = errors.New("reading ahead has stopped")

// readAheadIn returns the readAhead that reads with ctx use, or nil.
func (s *Store) readAheadIn(ctx context.Context) *readAhead {
	if s.local != nil {
		return nil
	}
	a, _ := ctx.Value(readAheadKey{s}).(*readAhead)
	return a
}

// Add starts to fetch objects that will be read next, in this order. It does not wait.
func (a *readAhead) Add(wants ...objectbridge.Want) {
	if a.cache == nil || len(wants) == 0 {
		return
	}
	a.update(func() {
		a.added = append(a.added, wants...)
		a.waves, a.working = nil, a.err == nil
	})
}

// Stop ends the fetching, and waits for that.
func (a *readAhead) Stop() {
	a.cancel()
	a.running.Wait()
}

// update makes a change, and wakes all who wait for one.
func (a *readAhead) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.wake()
}

// wake needs a.mu held.
func (a *readAhead) wake() {
	close(a.changed)
	a.changed = make(chan struct{})
}

// scout returns one for the bytes that have come, which has tells of.
func (a *readAhead) scout(has func(byteRange) bool) *scout {
	return &scout{view: a.store.view(), atHand: func(r byteRange) (readable, unsent bool) {
		readable = has(r)
		return readable, !readable
	}}
}

// search offers an object's copies to use as soon as they have come, and reports whether one
// served. It gives up once nothing more is on its way.
func (a *readAhead) search(ctx context.Context, id ID, use func(place) error) (bool, error) {
	for {
		a.mu.Lock()
		changed, working, failure := a.changed, a.working, a.err
		a.mu.Unlock()
		err := a.scout(a.cache.has).search(ctx, id, use)
		switch {
		case err == nil:
			a.noteRead(id)
			return true, nil
		case !errors.Is(err, packbridge.ErrNotAtHand):
			return false, nil
		case failure != nil && !errors.Is(failure, errStopped):
			return false, failure // rather than wait for a silent server once more
		case !working:
			a.noteSurprise()
			return false, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func (a *readAhead) noteRead(id ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current.objects[id] {
		return
	}
	i := slices.IndexFunc(a.waves, func(w wave) bool { return w.objects[id] })
	if i >= 0 {
		a.reachWave(i)
	} else if a.working && len(a.early) < maxWidth {
		a.early[id] = true
	}
}

func (a *readAhead) noteSurprise() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.surprises++
	if a.surprises >= surprisesPerWave && len(a.waves) > 0 {
		a.reachWave(0)
	}
}

// reachWave needs a.mu held.
func (a *readAhead) reachWave(i int) {
	a.current = a.waves[i]
	a.waves, a.surprises, a.working = slices.Delete(a.waves, 0, i+1), 0, a.err == nil
	a.wake()
}

// addWave notes the objects that a pass found readable.
func (a *readAhead) addWave(objects []ID) {
	w := wave{objects: make(map[ID]bool, len(objects))}
	for _, id := range objects {
		w.objects[id] = true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	w.fetched = a.fetched
	if slices.ContainsFunc(objects, func(id ID) bool { return a.early[id] }) {
		a.current, a.waves = w, nil
	} else if len(objects) > 0 {
		a.waves = append(a.waves, w)
	}
	clear(a.early)
}

// readerIsNear needs a.mu held.
func (a *readAhead) readerIsNear() bool {
	return len(a.waves) == 0 || len(a.waves) < maxWaves && a.fetched-a.waves[0].fetched < leadBytes
}

// awaitTurn waits until wants have been added, which it returns, or until the reader
// is near enough for more to be fetched, if there is more.
func (a *readAhead) awaitTurn(ctx context.Context, more bool) ([]objectbridge.Want, error) {
	for {
		a.mu.Lock()
		added := a.added
		ready := len(added) > 0 || more && a.readerIsNear()
		if a.working != ready {
			a.wake()
		}
		a.added, a.working = nil, ready
		changed := a.changed
		a.mu.Unlock()
		if ready {
			return added, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// run fetches until ctx ends or the network fails.
func (a *readAhead) run(ctx context.Context) error {
	f := newFetcher(a)
	var w walk
	var last pass
	for {
		added, err := a.awaitTurn(ctx, len(w.stack) > 0)
		if err != nil {
			return err
		}
		if len(added) > 0 {
			w.add(added)
		} else if err := f.fetch(ctx, last); err != nil {
			return err
		}
		s := a.scout(a.cache.renew)
		s.skip = f.gone
		if last, err = w.pass(ctx, s, f.width, f.limit); err != nil {
			return err
		}
		f.adaptWidth(last)
		a.addWave(last.leaves)
	}
}
