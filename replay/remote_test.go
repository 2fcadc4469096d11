package replay_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/testserver"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/remote"
)

// TestMain lets this program be the far side of SSH.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "serve-store" {
		if err := remote.Serve(context.Background(), os.Stdin, os.Stdout, os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func remoteFixture(t testing.TB, address string) *fixture {
	t.Helper()
	return fixtureAt(t, must(remote.Parse(address))(t), replay.Options{Cap: replay.NoCap})
}

// testRemote runs what every kind of remote must do, in stores below an address.
func testRemote(t *testing.T, address string) {
	t.Run("round trip", func(t *testing.T) { roundTrip(t, remoteFixture(t, address+"/trip")) })
	t.Run("two futures", func(t *testing.T) { twoFutures(t, remoteFixture(t, address+"/futures")) })
	t.Run("eight pushers beside a collector", func(t *testing.T) { eightPushers(t, address+"/fleet") })
	t.Run("two racing futures", func(t *testing.T) { racingFutures(t, address+"/race") })
	t.Run("recover", func(t *testing.T) { recoversAt(t, address+"/recover") })
	t.Run("repair", func(t *testing.T) { repairsFrom(t, remoteFixture(t, address+"/repair")) })
}

func TestAFolderIsARemote(t *testing.T) { testRemote(t, t.TempDir()) }

func TestSSHIsARemote(t *testing.T) {
	testserver.SSH(t).Env.Set(t)
	t.Setenv("REEL_SSH_PROGRAM", must(filepath.Abs(os.Args[0]))(t))
	testRemote(t, "server:"+t.TempDir())

	t.Run("the far side works out what is wanted", func(t *testing.T) {
		address := "server:" + t.TempDir()
		a, b := newFixture(t), newFixture(t)
		sums := a.record("game", 1, 3000, replay.RecordOptions{})
		a.push(remoteFixture(t, address))
		far, traffic := metered(t, must(remote.Parse(address))(t))
		defer traffic.Backend.Close()
		gathering := struct {
			*meter
			backend.Gatherer
		}{traffic, traffic.Backend.(backend.Gatherer)}
		b.pull(fixtureAt(t, backend.At(far.String(), func(context.Context, backend.Options) (backend.Backend, error) { return gathering, nil }), replay.Options{}))
		if b.holds("game", sums); traffic.read.Load() > 1000 {
			t.Errorf("%d bytes were read by range, or as the manifest", traffic.read.Load())
		}
	})
	t.Run("the far side thins to make room", func(t *testing.T) {
		dir := t.TempDir()
		a, b := newFixture(t), fixtureAt(t, objects.Dir(dir), replay.Options{Cap: 1_000_000})
		a.machine, b.machine = heavy(2048), heavy(2048)
		own, sent := b.record("own", 1, 9000, replay.RecordOptions{}), a.record("sent", 2, 7000, replay.RecordOptions{})
		a.push(remoteFixture(t, "server:"+dir))
		b.hasFutures(own, sent)
	})
}

func TestS3IsARemote(t *testing.T) {
	server := testserver.S3(t)
	server.Env.Set(t)
	testRemote(t, "s3://"+server.Bucket)
}

func eightPushers(t *testing.T, address string) {
	var futures [][]uint64
	var pushes []func() error
	for i := range 8 {
		worker := newFixture(t)
		futures = append(futures, worker.record(fmt.Sprint("worker", i), uint64(i), 500+i, replay.RecordOptions{}))
		pushes = append(pushes, func() error {
			dst, err := replay.Open(t.Context(), must(remote.Parse(address))(t), replay.Options{Create: true, Cap: replay.NoCap})
			if err != nil {
				return err
			}
			_, err = replay.Sync(t.Context(), dst, worker.Store, replay.SyncOptions{})
			return errors.Join(err, dst.Close())
		})
	}
	collector := remoteFixture(t, address)
	pushers, ctx := errgroup.WithContext(t.Context())
	for _, push := range pushes {
		pushers.Go(push)
	}
	var collecting errgroup.Group
	collecting.Go(func() error {
		return repeat(ctx, 50*time.Millisecond, func() error {
			_, err := collector.Collect(t.Context(), replay.CollectOptions{Repack: true})
			return err
		})
	})
	check(t, errors.Join(pushers.Wait(), collecting.Wait()))
	collector.hasFutures(futures...)
}

func racingFutures(t *testing.T, address string) {
	a, b := newFixture(t), newFixture(t)
	past := a.record("game", 1, 100, replay.RecordOptions{})
	a.push(remoteFixture(t, address))
	b.pull(a)
	var futures [2][]uint64
	var errs [2]error
	var racers errgroup.Group
	for i, f := range []*fixture{a, b} {
		futures[i] = f.resume("game", past, uint64(2+i), 50+i)
	}
	for i, dst := range []*fixture{remoteFixture(t, address), remoteFixture(t, address)} {
		racers.Go(func() error {
			_, errs[i] = []*fixture{a, b}[i].sync(dst, replay.SyncOptions{})
			return nil
		})
	}
	check(t, racers.Wait())
	winner := 0
	if errs[0] != nil {
		winner = 1
	}
	check(t, errs[winner])
	wantError(t, errs[1-winner], replay.ErrConflict, "pull first")
	remoteFixture(t, address).hasFutures(futures[winner])
}

// A meter is a backend with no more abilities than a bucket has, which counts
// the bytes that cross it.
type meter struct {
	backend.Backend
	read, written atomic.Int64
}

func metered(tb testing.TB, at objects.Location) (objects.Location, *meter) {
	m := &meter{Backend: must(backend.Open(tb.Context(), at, backend.Options{}))(tb)}
	return backend.At("metered", func(context.Context, backend.Options) (backend.Backend, error) { return m, nil }), m
}

func (m *meter) Close() error { return nil }

func (m *meter) Load(ctx context.Context) ([]byte, error) {
	data, err := m.Backend.Load(ctx)
	m.read.Add(int64(len(data)))
	return data, err
}

func (m *meter) Update(ctx context.Context, edit func([]byte) ([]byte, error)) error {
	return m.Backend.Update(ctx, func(old []byte) ([]byte, error) {
		next, err := edit(old)
		m.read.Add(int64(len(old)))
		m.written.Add(int64(len(next)))
		return next, err
	})
}

func (m *meter) Put(ctx context.Context, name string, data []byte, limit int64) error {
	m.written.Add(int64(len(data)))
	return m.Backend.Put(ctx, name, data, limit)
}

func (m *meter) Open(ctx context.Context, name string) (backend.File, error) {
	f, err := m.Backend.Open(ctx, name)
	return meteredFile{f, m}, err
}

type meteredFile struct {
	backend.File
	meter *meter
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.meter.read.Add(int64(n))
	return n, err
}

func TestARemoteIsReadByRange(t *testing.T) {
	t.Parallel()
	at, traffic := metered(t, objects.FS(faultfs.New()))
	a, bucket := newFixture(t), fixtureAt(t, at, replay.Options{Cap: replay.NoCap})
	a.machine = heavy(1024)
	sums := map[string][]uint64{}
	for i := range 100 {
		name := fmt.Sprint("episode", i)
		sums[name] = a.record(name, uint64(i), 600, replay.RecordOptions{})
		a.push(bucket, name)
	}
	all := bucket.size()
	for _, name := range []string{"episode0", "episode57", "episode99"} {
		before, b := traffic.read.Load(), newFixture(t)
		b.machine = a.machine
		b.pull(fixtureAt(t, at, replay.Options{}), name)
		if b.holds(name, sums[name]); traffic.read.Load()-before > all/5 {
			t.Errorf("one episode took %d bytes, and all of them %d", traffic.read.Load()-before, all)
		}
	}
	before := traffic.written.Load()
	if a.push(bucket); traffic.written.Load() != before {
		t.Errorf("with nothing new, %d bytes were written", traffic.written.Load()-before)
	}
}

func TestASyncMovesLittleBesidesItsPacks(t *testing.T) {
	t.Parallel()
	at, traffic := metered(t, objects.FS(faultfs.New()))
	// moves runs a sync with a remote that has nothing cached.
	moves := func(what string, most float64, sync func(*fixture, ...string) replay.SyncReport) {
		t.Helper()
		before := traffic.read.Load() + traffic.written.Load()
		packs := sync(fixtureAt(t, at, replay.Options{Cap: replay.NoCap})).Bytes
		if moved := traffic.read.Load() + traffic.written.Load() - before; float64(moved) > most*float64(packs) {
			t.Errorf("%s moved %d bytes for %d of packs", what, moved, packs)
		}
	}
	a, b := newFixture(t), newFixture(t)
	a.machine, b.machine = heavy(2048), heavy(2048)
	sums := a.record("game", 1, 6000, replay.RecordOptions{KeyframeEvery: 1, ROMPath: "kept/to/this/store"})
	moves("the first push", 1.01, a.push)
	moves("the first pull", 1.05, b.pull)
	sums = a.resume("game", sums, 2, 100)
	moves("pushing a little more", 1.5, a.push)
	moves("pulling it", 1.5, b.pull)
	b.seeks("game", sums, 3000, 6100)
}
