package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A link is a store's files across a network, with the abilities of a bucket. Each
// request takes a delay, and none is answered after the link has been cut.
type link struct {
	backend.Backend
	fsys  *faultfs.FS
	delay time.Duration
	// gathers gives it a far side that works out what is wanted, and whose replies go through tamper.
	gathers bool
	tamper  func(reply []byte) []byte
	cutAt   int64 // how many bytes of packs it carries, if not 0
	read    atomic.Int64
}

var errCut = errors.New("the link was cut")

// eachLink runs a test with a link to a bucket, and with one to a far side.
func eachLink(t *testing.T, test func(t *testing.T, gathers bool)) {
	t.Run("bucket", func(t *testing.T) { test(t, false) })
	t.Run("far side", func(t *testing.T) { test(t, true) })
}

// open returns the store at the other end, with nothing cached.
func (l *link) open(t *testing.T) *fixture {
	l.Backend = must(backend.Open(t.Context(), objects.FS(l.fsys), backend.Options{}))(t)
	at := backend.At("the remote", func(context.Context, backend.Options) (backend.Backend, error) { return l, nil })
	return fixtureAt(t, at, replay.Options{Cap: replay.NoCap})
}

// carry returns how many of some bytes get across.
func (l *link) carry(size int) (int, error) {
	time.Sleep(l.delay)
	over := l.read.Add(int64(size)) - l.cutAt
	if l.cutAt > 0 && over > 0 {
		return max(0, size-int(over)), errCut
	}
	return size, nil
}

func (l *link) Load(ctx context.Context) ([]byte, error) {
	time.Sleep(l.delay)
	return l.Backend.Load(ctx)
}

func (l *link) Update(ctx context.Context, edit func([]byte) ([]byte, error)) error {
	time.Sleep(2 * l.delay)
	return l.Backend.Update(ctx, edit)
}

func (l *link) Put(ctx context.Context, name string, data []byte, limit int64) error {
	time.Sleep(l.delay)
	return l.Backend.Put(ctx, name, data, limit)
}

func (l *link) Remove(ctx context.Context, name string) error {
	time.Sleep(l.delay)
	return l.Backend.Remove(ctx, name)
}

func (l *link) List(ctx context.Context, prefix string) ([]backend.FileInfo, error) {
	time.Sleep(l.delay)
	return l.Backend.List(ctx, prefix)
}

func (l *link) Open(ctx context.Context, name string) (backend.File, error) {
	f, err := l.Backend.Open(ctx, name)
	return linkedFile{f, l}, err
}

type linkedFile struct {
	backend.File
	link *link
}

func (f linkedFile) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := f.link.carry(len(p)); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (l *link) Gather(ctx context.Context, request []byte, w io.Writer) error {
	if !l.gathers {
		return errors.ErrUnsupported
	}
	far, err := objects.Open(ctx, objects.FS(l.fsys), objects.Options{})
	if err != nil {
		return err
	}
	defer far.Close()
	reply, err := objectbridge.OfStore(far).Gather(ctx, request)
	if err != nil {
		return err
	}
	if l.tamper != nil {
		reply = l.tamper(reply)
	}
	n, err := l.carry(len(reply))
	_, _ = w.Write(reply[:n])
	return err
}

// inFakeTime runs a test with a clock that moves only while everything waits. It must not run
// beside other tests, since zstd's shared coders have channels, which cannot leave a bubble.
func inFakeTime(t *testing.T, test func(*testing.T)) {
	packed(t, 64, 100) // makes the one decoder
	defer func() {
		for range 3 {
			runtime.GC() // drops the idle encoders
		}
	}()
	synctest.Test(t, test)
}

func TestRoundTripsDoNotFollowTheNumberOfObjects(t *testing.T) {
	eachLink(t, func(t *testing.T, gathers bool) {
		inFakeTime(t, func(t *testing.T) {
			a, b, far := newFixture(t), newFixture(t), faultfs.New()
			// takes counts the round trips that some work waits for, that of opening the store included.
			takes := func(what string, ofBucket, ofFarSide int, work func(remote *fixture)) {
				t.Helper()
				start, most := time.Now(), ofBucket
				if gathers {
					most = ofFarSide
				}
				work((&link{fsys: far, delay: time.Second, gathers: gathers}).open(t))
				trips := int(time.Since(start) / time.Second)
				if trips > most {
					t.Errorf("%s took %d round trips, and may take %d", what, trips, most)
				}
			}
			a.machine, b.machine = heavy(512), heavy(512)
			dense := replay.RecordOptions{KeyframeEvery: 2}
			long := a.record("long", 1, 9000, dense)
			for i := range 60 {
				a.record(fmt.Sprint("short", i), uint64(i%30), 40, dense)
			}
			for i := range 10 {
				fork := must(a.Fork(t.Context(), named("long"), replay.Frame(800*i+5), ""))(t)
				a.resume(fork.String(), long[:800*i+6], 2, 20)
			}
			takes("the first push", 26, 26, func(remote *fixture) { a.push(remote) })
			takes("a listing", 9, 3, func(remote *fixture) { remote.branches() })
			takes("a thin pull", 10, 5, func(remote *fixture) { must(remote.sync(newFixture(t), replay.SyncOptions{Thin: true}))(t) })
			takes("a pull of one recording", 15, 7, func(remote *fixture) { b.pull(remote, "short7") })
			takes("a pull of the rest", 11, 5, func(remote *fixture) { b.pull(remote) })
			takes("a pull with nothing new", 2, 2, func(remote *fixture) { b.pull(remote) })
			takes("a push with nothing new", 8, 5, func(remote *fixture) { b.push(remote) })

			ours, theirs := b.resume("long", long, 3, 2500), a.resume("long", long, 4, 2600)
			for i := range 20 {
				m := a.machine()
				r := must(a.Resume(t.Context(), named(fmt.Sprint("short", i)), m, replay.RecordOptions{}))(t)
				must(play(r, m, 5, 10))(t)
				check(t, r.Close(t.Context()))
			}
			takes("a push that extends many branches", 32, 26, func(remote *fixture) { a.push(remote) })
			takes("a pull of those, and of another future", 14, 9, func(remote *fixture) { b.pull(remote) })
			b.seeks("long", ours, 9000, 11500)
			b.seeks("long/root-2", theirs, 9100, 11600)
			b.sound()

			for i := range 40 {
				check(t, a.Remove(t.Context(), named(fmt.Sprint("short", 20+i))))
			}
			takes("a push that prunes", 26, 24, func(remote *fixture) { must(a.sync(remote, replay.SyncOptions{Prune: true}))(t) })
			takes("a pull that prunes", 10, 5, func(remote *fixture) { must(remote.sync(b, replay.SyncOptions{Prune: true, KeepBoth: true}))(t) })

			a.machine = large(largeSize, 512)
			sums := a.record("large", 1, 100, everyFifth)
			takes("a push of large states", 90, 90, func(remote *fixture) { a.push(remote) })
			takes("a pull of large states", 14, 8, func(remote *fixture) { b.pull(remote) })
			b.machine = a.machine
			b.seeks("large", sums, 0, 100)
		})
	})
}

// incompressible returns a store with one recording of about so many megabytes, and its sums.
func incompressible(t *testing.T, megabytes int) (*faultfs.FS, *fixture, []uint64) {
	fsys := faultfs.New()
	a := fixtureOn(t, fsys)
	a.machine = large(100_000, 50_000)
	return fsys, a, a.record("game", 1, 20*megabytes, replay.RecordOptions{KeyframeEvery: 1})
}

func TestAPullKeepsOnlySoFarAheadAndFetchesNothingTwice(t *testing.T) {
	t.Parallel()
	needs.FullRun(t, "it moves 100 MB")
	fsys, a, sums := incompressible(t, 100)
	eachLink(t, func(t *testing.T, gathers bool) {
		l, b, lead := &link{fsys: fsys, gathers: gathers}, newFixture(t), int64(0)
		perFrame := a.size() / int64(len(sums))
		must(l.open(t).sync(b, replay.SyncOptions{Progress: func(frames replay.Frame, _ int64) {
			lead = max(lead, l.read.Load()-int64(frames)*perFrame)
		}}))(t)
		if lead > 48<<20 || l.read.Load() > a.size()*11/10 {
			t.Errorf("it read %d bytes of a store of %d, and was up to %d ahead", l.read.Load(), a.size(), lead)
		}
		b.machine = a.machine
		b.seeks("game", sums, len(sums)-1)
	})
}

func TestACutPullFetchesNoFinishedPackAgain(t *testing.T) {
	t.Parallel()
	needs.FullRun(t, "it moves 14 MB four times")
	fsys, a, sums := incompressible(t, 14)
	eachLink(t, func(t *testing.T, gathers bool) {
		b := newFixture(t)
		_, err := (&link{fsys: fsys, gathers: gathers, cutAt: a.size() * 3 / 4}).open(t).sync(b, replay.SyncOptions{})
		wantError(t, err, errCut, "")
		b.hasFutures()
		// The block that the cut fell in comes again, with those that it is a delta from.
		const overlap = 2 << 20
		l, kept := &link{fsys: fsys, gathers: gathers}, b.size()
		if b.pull(l.open(t)); kept <= overlap || l.read.Load() > a.size()-kept+overlap {
			t.Errorf("of %d bytes, %d were kept, and then %d more came", a.size(), kept, l.read.Load())
		}
		b.machine = a.machine
		b.seeks("game", sums, 1, len(sums)-1)
		b.sound()
	})
}

func TestADamagedRemoteGivesAllThatTheSameFolderDoes(t *testing.T) {
	t.Parallel()
	fsys := faultfs.New()
	a := fixtureOn(t, fsys)
	for i := range 4 {
		a.record(fmt.Sprint("game", i), uint64(i), 1100, replay.RecordOptions{KeyframeEvery: 20})
	}
	path, data := largest(t, fsys, "packs")
	missing, short := fsys.Clone(), fsys.Clone()
	check(t, missing.Remove(path))
	file := must(short.OpenFile(path, 2, 0))(t)
	check(t, errors.Join(file.Truncate(int64(len(data)/2)), file.Close()))
	damaged := []*faultfs.FS{missing, short}
	for at := 20; at < len(data); at += len(data) / 12 {
		damaged = append(damaged, flipped(t, fsys, path, at))
	}
	outcome := func(src *fixture) (got []string) {
		b := newFixture(t)
		_, err := src.sync(b, replay.SyncOptions{})
		b.sound()
		for _, name := range b.branches() {
			got = append(got, fmt.Sprint(name, b.info(name).Frames, b.info(name).Keyframes))
		}
		return append(got, fmt.Sprint(err == nil, errors.Is(err, replay.ErrCorrupt)))
	}
	whole, losses := outcome(a), 0
	for i, fsys := range damaged {
		want := outcome(fixtureOn(t, fsys))
		if !slices.Equal(want, whole) {
			losses++
		}
		for _, gathers := range []bool{false, true} {
			if diff := cmp.Diff(want, outcome((&link{fsys: fsys, gathers: gathers}).open(t))); diff != "" {
				t.Errorf("fault %d, with a far side %v: %s", i, gathers, diff)
			}
		}
	}
	if losses < 3 {
		t.Errorf("only %d of the faults cost anything", losses)
	}
}

func TestALyingFarSideGetsNothingWrongIn(t *testing.T) {
	t.Parallel()
	fsys, sums := packed(t, 64, 1100)
	path, _ := largest(t, fsys, "packs")
	claim := func(name string, offset, size int64) func([]byte) []byte {
		return func([]byte) []byte { return wire.AppendInt(wire.AppendInt(wire.AppendBytes(nil, name), offset), size) }
	}
	pull := func(tamper func([]byte) []byte) error {
		b := newFixture(t)
		b.machine = heavy(64)
		_, err := (&link{fsys: fsys, gathers: true, tamper: tamper}).open(t).sync(b, replay.SyncOptions{})
		if err == nil {
			b.hasFutures(sums)
		} else {
			b.hasFutures()
		}
		return err
	}
	name := path[len(backend.Packs):]
	wantError(t, pull(claim("../other.pack", 0, 1)), nil, "no pack has")
	wantError(t, pull(claim(name, 0, 1<<40)), nil, "no pack has")
	wantError(t, pull(claim(name, 1<<62, 1)), nil, "no pack has")
	wantError(t, pull(claim(name, 0, 10)), nil, "cut short")
	check(t, pull(func([]byte) []byte { return nil }))
	var first []byte
	check(t, pull(func(reply []byte) []byte { // the same again and again
		if first == nil {
			first = reply
		}
		return first
	}))
	refused := 0
	for part := range 24 {
		if pull(func(reply []byte) []byte {
			reply = bytes.Clone(reply)
			if len(reply) > 0 {
				reply[len(reply)*part/24] ^= 0x10
			}
			return reply
		}) != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no flipped bit reached anything that matters")
	}
}
