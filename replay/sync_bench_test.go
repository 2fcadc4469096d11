package replay_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/needs"
	"github.com/reel/reel/internal/testkit/testserver"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/bot"
	"github.com/reel/reel/replay/remote"
)

var roundTripTime = flag.Duration("round-trip", 40*time.Millisecond, "the delay of the link in BenchmarkOverALink")

// BenchmarkOverALink pulls, lists and seeks in stores of the arena through a proxy that delays them.
func BenchmarkOverALink(b *testing.B) {
	sshd, bucket := testserver.SSH(b), testserver.S3(b)
	sshd.Env.Set(b)
	bucket.Env.Set(b)
	b.Setenv("REEL_SSH_PROGRAM", must(filepath.Abs(os.Args[0]))(b))
	far := b.TempDir()
	ssh := newRoute(b, sshd.Port, func(port int, name string) string { return fmt.Sprintf("ssh://server:%d%s/%s", port, far, name) })
	s3 := newRoute(b, bucket.Port, func(port int, name string) string {
		b.Setenv("AWS_ENDPOINT_URL", fmt.Sprint("http://127.0.0.1:", port))
		return "s3://" + bucket.Bucket + "/" + name
	})
	for _, c := range []struct {
		name               string
		recordings, frames int
	}{{"hour", 1, 216_000}, {"400", 400, 900}, {"10hours", 1, 2_160_000}, {"4000", 4000, 900}} {
		b.Run(c.name, func(b *testing.B) {
			source := arenaRuns(b, c.recordings, c.frames)
			for _, r := range []route{ssh, s3} {
				source.push(remoteFixture(b, r.address(r.port, c.name)))
			}
			for _, kind := range []string{"ssh", "s3"} {
				r := map[string]route{"ssh": ssh, "s3": s3}[kind]
				b.Run("pull/"+kind, func(b *testing.B) { r.measure(b, c.name, pullAll) })
				b.Run("ls/"+kind, func(b *testing.B) { r.measure(b, c.name, listAll) })
				b.Run("seek/"+kind, func(b *testing.B) { r.measure(b, c.name, seekInFirst) })
			}
			b.Run("git", func(b *testing.B) {
				commitStates(b, source, filepath.Join(far, c.name+".git"))
				compareWithGit(b, ssh.address(ssh.link.Port, c.name))
			})
		})
	}
}

// A route leads to a server, at its own port or through a link.
type route struct {
	port    int
	link    *testserver.Link
	address func(port int, store string) string
}

func newRoute(b *testing.B, port int, address func(int, string) string) route {
	return route{port, testserver.Delay(b, port, *roundTripTime), address}
}

// measure reports for how many round trips anything was on the link, and for how many of
// those the work made no progress. That is the most that it can have waited.
func (r route) measure(b *testing.B, store string, work func(b *testing.B, address string, progress func())) {
	var took, waited, onLink, bytes, heap []float64
	for b.Loop() {
		stop := watchHeap()
		r.link.Take()
		var stalls []testserver.Period
		start := time.Now()
		last := start
		progress := func() {
			now := time.Now()
			if now.Sub(last) > time.Millisecond {
				stalls = append(stalls, testserver.Period{From: last, To: now})
			}
			last = now
		}
		work(b, r.address(r.link.Port, store), progress)
		progress()
		traffic := r.link.Take()
		took, bytes, heap = append(took, last.Sub(start).Seconds()), append(bytes, float64(traffic.Bytes)), append(heap, stop())
		waited = append(waited, float64(traffic.BusyDuring(stalls...))/float64(*roundTripTime))
		onLink = append(onLink, float64(traffic.BusyDuring(testserver.Period{From: start, To: last}))/float64(*roundTripTime))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Min(took), "s")
	b.ReportMetric(slices.Min(waited), "trips-waited")
	b.ReportMetric(slices.Min(onLink), "trips-on-link")
	b.ReportMetric(slices.Max(bytes)/1e6, "MB-moved")
	b.ReportMetric(slices.Max(heap)/1e6, "MB-live-heap")
}

func seconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// watchHeap returns a function that says by how many bytes the live heap has grown at most.
func watchHeap() (stop func() float64) {
	live := func() float64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return float64(sample[0].Value.Uint64())
	}
	runtime.GC()
	before, most, done := live(), 0.0, make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			most = max(most, live()-before)
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() float64 {
		close(done)
		watching.Wait()
		return most
	}
}

func pullAll(b *testing.B, address string, progress func()) {
	src := must(replay.Open(b.Context(), must(remote.Parse(address))(b), replay.Options{}))(b)
	dst := must(replay.Open(b.Context(), objects.Dir(b.TempDir()), replay.Options{Create: true}))(b)
	must(replay.Sync(b.Context(), dst, src, replay.SyncOptions{KeepBoth: true, Progress: func(replay.Frame, int64) { progress() }}))(b)
	check(b, dst.Close())
	check(b, src.Close())
}

func listAll(b *testing.B, address string, _ func()) {
	src := must(replay.Open(b.Context(), must(remote.Parse(address))(b), replay.Options{}))(b)
	must(src.List(b.Context(), ""))(b)
	check(b, src.Close())
}

func seekInFirst(b *testing.B, address string, _ func()) {
	src := must(replay.Open(b.Context(), must(remote.Parse(address))(b), replay.Options{}))(b)
	must(src.Play(b.Context(), named("run0"), arena.New(), replay.PlayOptions{At: 500}))(b)
	check(b, src.Close())
}

func arenaRuns(b *testing.B, recordings, frames int) *fixture {
	f := fixtureAt(b, objects.FS(faultfs.New()), replay.Options{})
	for i := range recordings {
		seed := uint64(i)
		driver := must(bot.Create(b.Context(), f.Store, fmt.Sprint("run", i), arena.New(), bot.Arena(nil), bot.Options{Seed: &seed}))(b)
		for range frames {
			check(b, driver.Step(b.Context(), nil))
		}
		check(b, driver.Close(b.Context()))
	}
	return f
}

func git(b *testing.B, dir string, args ...string) {
	cmd := exec.Command(needs.Program(b, "git", "apt-get install git"), args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_SSH_COMMAND="+os.Getenv("REEL_SSH"), "GIT_SSH_VARIANT=ssh")
	if said, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("git %v: %v: %s", args, err, said)
	}
}

// commitStates makes a packed repository with one commit, which has a file for each keyframe.
func commitStates(b *testing.B, f *fixture, dir string) {
	for _, l := range must(f.List(b.Context(), ""))(b) {
		check(b, os.MkdirAll(filepath.Join(dir, l.Name), 0o755))
		h := must(f.History(b.Context(), l.Branches[0].Name))(b)
		for frame, err := range h.Keyframes(b.Context(), 0) {
			state := must(h.State(b.Context(), must(frame, err)(b)))(b)
			check(b, os.WriteFile(filepath.Join(dir, l.Name, fmt.Sprintf("%08d.state", frame)), state, 0o644))
		}
	}
	git(b, dir, "init")
	git(b, dir, "add", "--all")
	git(b, dir, "-c", "user.name=bench", "-c", "user.email=", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "--quiet", "--message", "states")
	git(b, dir, "gc")
}

// compareWithGit times a pull of the store at an address, and clones of the repository beside it.
func compareWithGit(b *testing.B, address string) {
	var pull, clone, bare []float64
	for b.Loop() {
		pull = append(pull, seconds(func() { pullAll(b, address, func() {}) }))
		clone = append(clone, seconds(func() { git(b, b.TempDir(), "clone", address+".git") }))
		bare = append(bare, seconds(func() { git(b, b.TempDir(), "clone", "--bare", address+".git") }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Min(pull), "s")
	b.ReportMetric(slices.Min(pull)/slices.Min(clone), "pull/clone")
	b.ReportMetric(slices.Min(pull)/slices.Min(bare), "pull/bare-clone")
}
