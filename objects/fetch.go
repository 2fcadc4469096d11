package objects

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/internal/storage/backend"
)

const (
	// A round is for at most maxWidth objects, and for at least minWidth if there are that many.
	maxWidth = 32 << 10
	minWidth = 256

	// Ranges that are read side by side arrive together, so a cut link loses the whole round.
	// Such rounds start at firstRoundBytes, and grow or shrink so as to take about roundTime.
	firstRoundBytes = 2 << 20
	leastRoundBytes = 256 << 10
	roundTime       = 2 * time.Second

	// Ranges are read inFlight at a time, in requests of at most requestBytes. They are joined
	// over gaps of minGap, and over longer ones up to maxGap while that saves waiting a turn.
	inFlight     = 64
	requestBytes = 1 << 20
	minGap       = 2 << 10
	maxGap       = 128 << 10
)

// A fetcher gets the bytes that the passes of a readAhead lack.
type fetcher struct {
	*readAhead
	gatherer backend.Gatherer // nil if the far side cannot search for itself
	gone     map[string]bool  // packs that are not there, or are cut short
	width    int              // of the next pass
	limit    int64            // of the next pass, in bytes
	full     bool             // whether the last round fetched all that a round may
}

func newFetcher(a *readAhead) *fetcher {
	f := &fetcher{readAhead: a, width: maxWidth, limit: firstRoundBytes, gone: map[string]bool{}}
	if f.gatherer, _ = a.store.backend.(backend.Gatherer); f.gatherer != nil {
		f.limit = roundBytes
	}
	return f
}

// adaptLimit follows a round that fetched so many bytes by range.
func (f *fetcher) adaptLimit(bytes int64, took time.Duration) {
	switch {
	case took > 2*roundTime:
		f.limit = max(min(f.limit, bytes)/2, leastRoundBytes)
	case took < roundTime && bytes > f.limit/2:
		f.limit = min(2*f.limit, roundBytes)
	}
}

// adaptWidth keeps a round from asking for many more objects than fit in it.
func (f *fetcher) adaptWidth(p pass) {
	if !f.full {
		f.width = min(2*f.width, maxWidth)
	} else if len(p.leaves) > 0 {
		f.width = min(max(2*len(p.leaves), minWidth), maxWidth)
	}
}

func (f *fetcher) fetch(ctx context.Context, p pass) (err error) {
	before := f.fetched // which only this goroutine and its helpers change
	if f.gatherer != nil && len(p.stuck) > 0 {
		err = f.gather(ctx, p.stuck[:min(len(p.stuck), f.width)])
	}
	if errors.Is(err, errors.ErrUnsupported) {
		f.gatherer, f.limit, err = nil, firstRoundBytes, nil
	}
	if err == nil && f.fetched == before {
		start := time.Now()
		err = f.readRanges(ctx, p.unsent)
		f.adaptLimit(f.fetched-before, time.Since(start))
	}
	f.full = f.fetched-before > f.limit/2
	return err
}

// keep makes some bytes of a pack readable.
func (a *readAhead) keep(pack string, offset int64, data []byte) {
	added := a.cache.add(pack, offset, data)
	a.update(func() { a.fetched += added })
}

// readRanges reads ranges side by side.
func (f *fetcher) readRanges(ctx context.Context, ranges []byteRange) error {
	ranges = joinRanges(ranges, minGap)
	for gap := int64(2 * minGap); len(ranges) > inFlight && gap <= maxGap; gap *= 2 {
		wider := joinRanges(ranges, gap)
		if sizeOfRanges(wider) > 2*f.limit {
			break
		}
		ranges = wider
	}
	var mu sync.Mutex
	var gone []string
	requests, reading := errgroup.WithContext(ctx)
	requests.SetLimit(inFlight)
	for _, r := range ranges {
		for offset := r.offset; offset < r.end(); offset += requestBytes {
			requests.Go(func() error {
				data := make([]byte, min(requestBytes, r.end()-offset))
				n, err := f.store.files.readDistant(reading, backend.Packs+r.pack, data, offset)
				f.keep(r.pack, offset, data[:n])
				if n == len(data) {
					return nil
				}
				if err != io.EOF && !errors.Is(err, fs.ErrNotExist) { //nolint:errorlint // A wrapped EOF is a lost connection.
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				gone = append(gone, r.pack)
				return nil
			})
		}
	}
	if err := requests.Wait(); err != nil || len(gone) == 0 {
		return err
	}
	for _, name := range gone {
		f.gone[name] = true
	}
	_, err := f.store.reload(ctx) // a collection may have moved their objects
	return err
}

func sizeOfRanges(ranges []byteRange) (size int64) {
	for _, r := range ranges {
		size += r.size
	}
	return size
}

// A pack's buckets are fetched whole after fewSearches of it, and one more for each
// objectsPerSearch that it has. Their buckets take 32 KiB.
const (
	fewSearches      = 4
	objectsPerSearch = 8 << 10
)

// probe is [Store.probe] for a transaction, which may look for thousands of objects in a distant
// store, and mostly in vain. After a few searches of a pack, it fetches all that later ones take.
func (tx *Tx) probe(ctx context.Context, v *view, skips func(packInfo) bool, id ID) {
	var probes errgroup.Group
	probes.SetLimit(inFlight)
	for i, p := range v.packs {
		left := fewSearches + p.objects/objectsPerSearch - tx.searches[p.name]
		if left < 0 || skips(p) {
			continue
		}
		tx.searches[p.name]++
		probes.Go(func() error {
			r, err := v.handles[i].open(ctx)
			if err != nil {
				return err
			}
			if left == 0 {
				packOps.LoadIndex(r, p.heldUntil != 0)
			}
			_, _, err = r.Find(id)
			return err
		})
	}
	_ = probes.Wait() // the search meets any error again
}
