package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

const (
	roundFrames = 100
	minRounds   = 10
	maxWorkers  = 256
)

// SearchOptions say how long to search.
type SearchOptions struct {
	Rounds   int
	Workers  int // goroutines, each with a machine of its own
	Seed     uint64
	Progress Progress
}

// A SearchReport compares a search that keeps its branches in a store with one that
// keeps compressed snapshots in a map. A round returns to the end of a random earlier
// one, plays 100 frames, and keeps the result.
type SearchReport struct {
	Machine    string    `json:"machine"`
	Rounds     int       `json:"rounds"`
	Workers    int       `json:"workers"`
	Reel       SearchRun `json:"reel"`
	Map        SearchRun `json:"map"`
	SpeedToMap float64   `json:"speed_to_map"`
	BytesToMap float64   `json:"bytes_to_map"`
}

// A SearchRun is what one way of searching took.
type SearchRun struct {
	PerSecond float64 `json:"rounds_per_second"`
	Bytes     int64   `json:"bytes"`
	// Slowdown is the time of the last tenth of the rounds, against that of the first.
	Slowdown float64 `json:"slowdown"`
	// Memory is the peak in each half of the rounds.
	Memory [2]int64 `json:"memory"`
}

// A searchNode is the end of a round.
type searchNode struct {
	round int
	frame replay.Frame
}

// A keeper keeps the ends of rounds, and is safe for concurrent use.
type keeper interface {
	// round puts m at from, has play step it, and keeps the result as the nth round.
	round(ctx context.Context, m emu.Machine, from searchNode, n int, play func(step func(input []byte) error) error) error
	// finish makes all that is kept final, and returns its size.
	finish(ctx context.Context) (int64, error)
}

// Search runs the same search with a map and with a store on disk.
func Search(ctx context.Context, open func() (emu.Machine, error), o SearchOptions) (r SearchReport, err error) {
	if o.Rounds < minRounds || o.Workers < 1 || o.Workers > maxWorkers {
		return r, fault.Usagef("a search takes at least %d rounds, and 1 to %d workers", minRounds, maxWorkers)
	}
	r.Rounds, r.Workers = o.Rounds, o.Workers
	s := subject{open: open, seed: o.Seed}
	err = s.withMany(o.Workers, nil, func(machines []emu.Machine) error {
		r.Machine = emu.Describe(machines[0]).Name
		o.Progress.tell("searching with a map")
		k, err := newMapKeeper(machines[0])
		if err == nil {
			r.Map, err = s.search(ctx, k, machines, o.Rounds)
		}
		return err
	})
	if err != nil {
		return r, err
	}
	err = inTemp(func(dir string) error {
		store, err := replay.Open(ctx, objects.Dir(dir), replay.Options{Create: true})
		if err != nil {
			return err
		}
		err = s.withMany(o.Workers, nil, func(machines []emu.Machine) error {
			o.Progress.tell("searching with a store")
			k, err := newBatchKeeper(ctx, store, dir, machines[0])
			if err == nil {
				r.Reel, err = s.search(ctx, k, machines, o.Rounds)
			}
			return err
		})
		return errors.Join(err, store.Close())
	})
	r.SpeedToMap, r.BytesToMap = ratio(Seconds(r.Reel.PerSecond), Seconds(r.Map.PerSecond)), ratio(r.Reel.Bytes, r.Map.Bytes)
	return r, err
}

// withMany runs work on n new machines, after those that are open already.
func (s subject) withMany(n int, open []emu.Machine, work func([]emu.Machine) error) error {
	if n == 0 {
		return work(open)
	}
	return s.with(func(m emu.Machine) error { return s.withMany(n-1, append(open, m), work) })
}

// search plays the rounds in tenths, each shared among the machines.
func (s subject) search(ctx context.Context, k keeper, machines []emu.Machine, rounds int) (run SearchRun, err error) {
	var mu sync.Mutex
	random, nodes, started := rand.New(rand.NewPCG(s.seed, 0)), []searchNode{{}}, 0
	playUntil := func(m emu.Machine, last int) error {
		for {
			mu.Lock()
			if started == last {
				mu.Unlock()
				return nil
			}
			started++
			n, from := started, nodes[random.IntN(len(nodes))]
			mu.Unlock()
			err := k.round(ctx, m, from, n, func(step func([]byte) error) error {
				player := subject{seed: s.seed<<32 + uint64(n)}
				return player.play(ctx, m, roundFrames, func(_ replay.Frame, input []byte) error { return step(input) })
			})
			if err != nil {
				return err
			}
			mu.Lock()
			nodes = append(nodes, searchNode{n, from.frame + roundFrames})
			mu.Unlock()
		}
	}
	var tenths [10]Seconds
	var total Seconds
	for half := 0; half < 2 && err == nil; half++ {
		run.Memory[half], err = peakMemory(func() (err error) {
			for i := 5 * half; i < 5*half+5 && err == nil; i++ {
				var group errgroup.Group
				began := time.Now()
				for _, m := range machines {
					group.Go(func() error { return playUntil(m, rounds*(i+1)/10) })
				}
				err = group.Wait()
				tenths[i] = secondsOf(time.Since(began))
				total += tenths[i]
			}
			return err
		})
	}
	if err != nil {
		return run, err
	}
	finishing, err := timed(func() (err error) {
		run.Bytes, err = k.finish(ctx)
		return err
	})
	run.PerSecond, run.Slowdown = ratio(Seconds(rounds), total+finishing), ratio(tenths[9], tenths[0])
	return run, err
}

type mapKeeper struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	buffers sync.Pool // of *[]byte

	mu     sync.Mutex
	states map[int][]byte
}

func newMapKeeper(m emu.Machine) (k *mapKeeper, err error) {
	k = &mapKeeper{states: map[int][]byte{}, buffers: sync.Pool{New: func() any { return new([]byte) }}}
	k.encoder, err = zstd.NewWriter(nil)
	if err != nil {
		return nil, err
	}
	k.decoder, err = zstd.NewReader(nil)
	if err != nil {
		return nil, err
	}
	return k, k.keep(m, 0, new([]byte))
}

func (k *mapKeeper) keep(m emu.Machine, n int, buf *[]byte) (err error) {
	*buf, err = m.Snapshot((*buf)[:0])
	compressed := k.encoder.EncodeAll(*buf, []byte{})
	k.mu.Lock()
	defer k.mu.Unlock()
	k.states[n] = compressed
	return err
}

func (k *mapKeeper) round(_ context.Context, m emu.Machine, from searchNode, n int, play func(func([]byte) error) error) (err error) {
	buf := k.buffers.Get().(*[]byte)
	defer k.buffers.Put(buf)
	k.mu.Lock()
	compressed := k.states[from.round]
	k.mu.Unlock()
	*buf, err = k.decoder.DecodeAll(compressed, (*buf)[:0])
	if err == nil {
		err = m.Restore(*buf)
	}
	if err == nil {
		err = play(m.Step)
	}
	if err != nil {
		return err
	}
	return k.keep(m, n, buf)
}

func (k *mapKeeper) finish(context.Context) (bytes int64, err error) {
	k.decoder.Close()
	for _, state := range k.states {
		bytes += int64(len(state))
	}
	k.states = nil // or the pool would keep them, and they would count as the store's memory
	return bytes, k.encoder.Close()
}

type batchKeeper struct {
	batch *replay.Batch
	dir   string
}

func newBatchKeeper(ctx context.Context, store *replay.Store, dir string, m emu.Machine) (*batchKeeper, error) {
	batch, err := store.Batch(ctx, replay.BatchOptions{})
	if err != nil {
		return nil, err
	}
	r, err := batch.Create(ctx, recordingName, m, replay.RecordOptions{KeyframeEvery: roundFrames})
	if err != nil {
		return nil, err
	}
	return &batchKeeper{batch, dir}, r.Close(ctx)
}

func roundName(n int) string {
	if n == 0 {
		return replay.Root
	}
	return "round-" + strconv.Itoa(n)
}

func (k *batchKeeper) round(ctx context.Context, m emu.Machine, from searchNode, n int, play func(func([]byte) error) error) error {
	parent := replay.Name{Recording: recordingName, Branch: roundName(from.round)}
	r, err := k.batch.Fork(ctx, parent, from.frame, roundName(n), m, replay.RecordOptions{})
	if err != nil {
		return fmt.Errorf("round %d: %w", n, err)
	}
	err = play(func(input []byte) error { return r.Step(replay.Entry{Input: input}) })
	return errors.Join(err, r.Close(ctx))
}

func (k *batchKeeper) finish(ctx context.Context) (int64, error) {
	if err := k.batch.Close(ctx); err != nil {
		return 0, err
	}
	return folderBytes(k.dir)
}
