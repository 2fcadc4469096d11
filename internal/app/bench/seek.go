package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// Seeks sums up seeks to random frames.
type Seeks struct {
	Whole Spread `json:"whole"`
	// Store is Whole less the machine's own steps, snapshots and restores.
	Store Spread `json:"store"`
	// Frame is the mean time of those steps, and StoreFrames is Store's p99 in such frames.
	Frame       Seconds `json:"frame_seconds"`
	StoreFrames float64 `json:"store_p99_frames"`
}

// A seekSeries seeks in one store, with a machine of its own. Its caches start
// empty and fill as it goes, unless it is fresh: then each seek opens the store anew.
type seekSeries struct {
	dir    string
	fresh  bool
	result *Seeks

	machine     emu.Machine
	clock       *stopwatch
	store       *replay.Store
	player      *replay.Player
	whole, ours []time.Duration
}

// seek takes the series by turns, so that a busy moment falls on all alike.
func (s subject) seek(ctx context.Context, series []*seekSeries, count int) error {
	for _, q := range series {
		if q.machine == nil {
			return s.with(func(m emu.Machine) (err error) {
				if q.machine, q.clock, err = watch(m); err != nil {
					return err
				}
				defer q.close()
				return s.seek(ctx, series, count)
			})
		}
	}
	runtime.GC()
	random := rand.New(rand.NewPCG(s.seed, 0))
	const turn = 50
	for done := 0; done < count; done += turn {
		for _, q := range series {
			for range min(turn, count-done) {
				if err := q.seek(ctx, random); err != nil {
					return err
				}
			}
		}
	}
	for _, q := range series {
		r := q.result
		r.Whole, r.Store = spreadOf(q.whole), spreadOf(q.ours)
		r.Frame = secondsOf(q.clock.stepping) / Seconds(max(q.clock.steps, 1))
		r.StoreFrames = ratio(r.Store.P99, r.Frame)
	}
	return nil
}

func (q *seekSeries) seek(ctx context.Context, random *rand.Rand) error {
	if q.player == nil && !q.fresh {
		if err := q.open(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	ours, err := q.clock.beside(func() error {
		if q.fresh {
			if err := q.open(ctx); err != nil {
				return err
			}
		}
		// The frames before the first keyframe take a new machine, not a read.
		return q.player.Seek(ctx, keyframeEvery+1+replay.Frame(random.Int64N(int64(q.player.Len()-keyframeEvery))))
	})
	q.whole, q.ours = append(q.whole, time.Since(began)), append(q.ours, ours)
	if err != nil {
		return err
	}
	at, bad := q.player.Diverged()
	if bad {
		return diverged(at)
	}
	if q.fresh {
		q.close()
	}
	return nil
}

func (q *seekSeries) open(ctx context.Context) error {
	store, err := replay.Open(ctx, objects.Dir(q.dir), replay.Options{})
	if err != nil {
		return err
	}
	if q.player, err = store.Play(ctx, branchName, q.machine, replay.PlayOptions{}); err != nil {
		return errors.Join(err, store.Close())
	}
	q.store = store
	return nil
}

func (q *seekSeries) close() {
	if q.store != nil {
		_ = q.store.Close() // it was only read
	}
	q.store, q.player = nil, nil
}
