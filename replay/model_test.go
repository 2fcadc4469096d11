package replay_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

// A model is a store beside what it should hold: each branch's sum at each frame.
type model struct {
	*fixture
	t      *testing.T
	random *rand.Rand
	fsys   *faultfs.FS
	sums   map[string][]uint64
	live   map[string]*liveBranch
	count  int
	old    []byte // an earlier manifest
}

type liveBranch struct {
	recorder *replay.Recorder
	machine  *toy.Machine
	flushed  int
}

func TestRandomUseAgreesWithAModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{t: t, random: rand.New(rand.NewPCG(seed, 7)), fsys: faultfs.New(), sums: map[string][]uint64{}, live: map[string]*liveBranch{}}
			m.open()
			steps := []func(){m.create, m.resume, m.resume, m.play, m.play, m.play, m.flush, m.stop, m.fork, m.fork, m.seek, m.seek, m.remove, m.move, m.collect, m.crash, m.loseAFile, m.search}
			for range 90 {
				steps[m.random.IntN(len(steps))]()
			}
			m.crash()
			for name, sums := range m.sums {
				m.holds(name, sums)
			}
		})
	}
}

func (m *model) open() { m.fixture = fixtureAt(m.t, objects.FS(m.fsys), replay.Options{Cap: 2 << 20}) }

// pick returns a branch that is live or idle, as asked, or "".
func (m *model) pick(live bool) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.sums)), func(name string) bool { return (m.live[name] != nil) != live })
	if len(names) == 0 {
		return ""
	}
	return names[m.random.IntN(len(names))]
}

func (m *model) newName() string {
	m.count++
	return fmt.Sprint("n", m.count)
}

func (m *model) create() {
	name, machine := m.newName(), m.machine()
	o := replay.RecordOptions{KeyframeEvery: replay.Frame(1 + m.random.IntN(60))}
	if m.random.IntN(3) == 0 {
		o.Tiers = must(replay.ParseTiers("5s:64,500"))(m.t)
	}
	m.live[name+"/root"] = &liveBranch{recorder: must(m.Create(m.t.Context(), name, machine, o))(m.t), machine: machine}
	m.sums[name+"/root"] = []uint64{machine.Sum()}
}

func (m *model) resume() {
	if name := m.pick(false); name != "" {
		machine := m.machine()
		r := must(m.Resume(m.t.Context(), named(name), machine, replay.RecordOptions{}))(m.t)
		if m.live[name] = (&liveBranch{r, machine, int(r.Frame())}); int(r.Frame()) != len(m.sums[name])-1 {
			m.t.Fatalf("%s resumed at %d, not %d", name, r.Frame(), len(m.sums[name])-1)
		}
	}
}

func (m *model) play() {
	if name := m.pick(true); name != "" {
		b := m.live[name]
		m.sums[name] = append(m.sums[name], must(play(b.recorder, b.machine, m.random.Uint64N(3), m.random.IntN(1500)))(m.t)...)
	}
}

func (m *model) flush() { m.settle(m.pick(true)) }

func (m *model) settle(name string) {
	if b := m.live[name]; b != nil {
		check(m.t, b.recorder.Flush())
		b.flushed = int(b.recorder.Frame())
	}
}

func (m *model) stop() {
	if name := m.pick(true); name != "" {
		check(m.t, m.live[name].recorder.Close(m.t.Context()))
		delete(m.live, name)
	}
}

// readable returns any branch, with all its frames flushed, or "".
func (m *model) readable() string {
	name := m.pick(m.random.IntN(2) == 0)
	m.settle(name)
	return name
}

func (m *model) fork() {
	if name := m.readable(); name != "" {
		at := m.random.IntN(len(m.sums[name]))
		fork := must(m.Fork(m.t.Context(), named(name), replay.Frame(at), ""))(m.t)
		m.sums[fork.String()] = slices.Clone(m.sums[name][:at+1])
	}
}

func (m *model) seek() {
	if name := m.readable(); name != "" {
		n := len(m.sums[name])
		m.seeks(name, m.sums[name], m.random.IntN(n), m.random.IntN(n), n-1)
	}
}

func (m *model) remove() {
	if name := m.pick(true); name != "" {
		wantError(m.t, m.Remove(m.t.Context(), named(name)), replay.ErrBusy, name)
	}
	if name := m.pick(false); name != "" {
		check(m.t, m.Remove(m.t.Context(), named(name)))
		delete(m.sums, name)
	}
}

func (m *model) move() {
	if name := m.pick(false); name != "" {
		recording, _, _ := strings.Cut(name, "/")
		to := recording + "/" + m.newName()
		check(m.t, m.Move(m.t.Context(), named(name), named(to)))
		m.sums[to] = m.sums[name]
		delete(m.sums, name)
	}
}

// collect may thin and evict. It must tell of each eviction, and spare what is live.
func (m *model) collect() {
	o := replay.CollectOptions{Repack: m.random.IntN(3) == 0}
	if m.random.IntN(2) == 0 {
		o.Cap = m.size() * 2 / 3
	}
	for _, a := range must(m.Collect(m.t.Context(), o))(m.t).Actions {
		maps.DeleteFunc(m.sums, func(name string, _ []uint64) bool {
			gone := a.Kind == replay.ActionEvict && named(name).Recording == a.Recording
			if gone && m.live[name] != nil {
				m.t.Fatalf("%s was evicted while live", name)
			}
			return gone
		})
	}
}

func (m *model) crash() {
	if m.random.IntN(3) == 0 {
		m.fsys = m.fsys.Kill()
	} else {
		m.fsys = m.fsys.Crash(m.random.Uint64N(5))
	}
	m.open()
	for name, b := range m.live {
		_ = b.recorder.Close(m.t.Context()) // on the dead file system
		frames := int(m.info(name).Frames)
		if frames < b.flushed {
			m.t.Fatalf("%s has %d frames, and %d were flushed", name, frames, b.flushed)
		}
		m.sums[name] = m.sums[name][:frames+1]
	}
	clear(m.live)
	if got, want := slices.Sorted(slices.Values(m.branches())), slices.Sorted(maps.Keys(m.sums)); !slices.Equal(got, want) {
		m.t.Fatalf("the store has %v, not %v", got, want)
	}
	m.sound()
}

// loseAFile deletes, empties or cuts a file, or puts an old manifest back, and then
// collects and recovers. Only a pack may cost frames, and none may cost a name.
func (m *model) loseAFile() {
	for len(m.live) > 0 {
		m.stop()
	}
	if len(m.sums) == 0 {
		return
	}
	check(m.t, m.Close())
	ctx, files := m.t.Context(), filesOf(m.t, m.fsys)
	kind := []string{"manifest", ".pack", ".pack", ".twin", ".receipt"}[m.random.IntN(5)]
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(path string) bool { return !strings.HasSuffix(path, kind) })
	pick, fault, manifest := m.random.Float64(), m.random.IntN(4), files["manifest"]
	if len(paths) > 0 {
		path := paths[int(pick*float64(len(paths)))]
		switch {
		case fault == 0:
			delete(files, path)
		case fault == 1 && kind == "manifest" && m.old != nil:
			files[path] = m.old
		default:
			files[path] = files[path][:len(files[path])*(fault-1)/3]
		}
	}
	m.old, m.fsys = manifest, durable(m.t, files)
	if s, err := replay.Open(ctx, objects.FS(m.fsys), replay.Options{}); err == nil {
		_, _ = s.Collect(ctx, replay.CollectOptions{Cap: replay.NoCap}) // which may refuse
		check(m.t, s.Close())
	}
	report := must(replay.Recover(ctx, objects.FS(m.fsys), replay.RecoverOptions{}))(m.t)
	m.open()
	if got, want := slices.Sorted(slices.Values(m.branches())), slices.Sorted(maps.Keys(m.sums)); !slices.Equal(got, want) {
		m.t.Fatalf("after losing a %s the store has %v, not %v", kind, got, want)
	}
	for _, p := range report.Lost {
		if kind != ".pack" {
			m.t.Fatalf("losing a %s cost %+v", kind, p)
		}
		if name := p.Branch.String(); m.sums[name] != nil && p.From > m.info(name).Frames {
			m.sums[name] = m.sums[name][:m.info(name).Frames+1]
		} else if m.sums[name] != nil { // a hole in its log
			check(m.t, m.Remove(ctx, p.Branch))
			delete(m.sums, name)
		}
	}
	must(m.Collect(ctx, replay.CollectOptions{Cap: replay.NoCap}))(m.t)
	m.sound()
}

// search makes a few forks in a batch, of any branch and of each other, and collects before they are durable.
func (m *model) search() {
	from := m.readable()
	if from == "" {
		return
	}
	b := m.batch()
	for range 1 + m.random.IntN(4) {
		name, past := m.newName(), m.sums[from][:1+m.random.IntN(len(m.sums[from]))]
		made := named(from).Recording + "/" + name
		m.sums[made] = m.forkIn(b, from, past, name, m.random.IntN(200))
		if m.random.IntN(2) == 0 {
			from = made
		}
	}
	must(m.Collect(m.t.Context(), replay.CollectOptions{Cap: replay.NoCap}))(m.t)
	check(m.t, b.Close(m.t.Context()))
}
