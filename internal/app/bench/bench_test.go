package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/arena"
	"github.com/reel/reel/internal/app/exchange"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func openArena() (emu.Machine, error) { return arena.New(), nil }

func writeFile(t *testing.T, data []byte, path ...string) {
	t.Helper()
	name := filepath.Join(path...)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, data, 0o666)); err != nil {
		t.Fatal(err)
	}
}

// writeStates fills a folder with three states of a size.
func writeStates(t *testing.T, size int, dir ...string) {
	t.Helper()
	state := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(state)
	for i := range 3 {
		state[size/2]++
		writeFile(t, state, filepath.Join(dir...), fmt.Sprintf("%012d.state", 30*i))
	}
}

func TestAFolderIsOneCorpusOrSeveral(t *testing.T) {
	all := t.TempDir()
	writeStates(t, 1000, all, "episodes", "1")
	writeStates(t, 1000, all, "episodes", "2")
	writeStates(t, 1000, all, "flat")
	games := t.TempDir()
	writeStates(t, 1000, games, "a")
	writeStates(t, 2000, games, "b")
	for dir, want := range map[string]string{
		all: "episodes:2 flat:1", games: "a:1 b:1", filepath.Join(all, "flat"): "flat:1", filepath.Join(all, "episodes"): "episodes:2",
	} {
		corpora, err := findCorpora(dir)
		var got []string
		for _, c := range corpora {
			got = append(got, fmt.Sprintf("%s:%d", filepath.Base(c.dir), len(c.sets)))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s gave %v and %v, want %s", dir, got, err, want)
		}
	}
}

func TestPeersAreGivenTheStatesAlone(t *testing.T) {
	dir := t.TempDir()
	writeStates(t, 1000, dir)
	writeFile(t, []byte("notes on these states\n"), dir, "README.md")
	alone, err := corpusAt(dir).alone(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if size, err := folderBytes(alone); err != nil || size != 3000 {
		t.Errorf("they get %d bytes and %v, want 3000", size, err)
	}
}

func TestAStateThatComesBackChangedIsNoticed(t *testing.T) {
	dir, at := t.TempDir(), t.TempDir()
	writeStates(t, 1000, dir)
	c := corpusAt(dir)
	store, err := replay.Open(t.Context(), objects.Dir(at), replay.Options{Create: true})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if err := errors.Join(exchange.ImportStates(t.Context(), store, c.sets, exchange.StatesOptions{}), c.heldBy(t.Context(), at)); err != nil {
		t.Fatal(err)
	}
	writeFile(t, make([]byte, 1000), dir, "000000000060.state")
	if err := c.heldBy(t.Context(), at); err == nil || !strings.Contains(err.Error(), "000000000060.state") {
		t.Errorf("got %v, want the file named", err)
	}
}

func TestSizesLeaveOutOnlyTheReserve(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, make([]byte, 100), dir, "reserve")
	writeFile(t, make([]byte, 20), dir, "manifest")
	writeFile(t, make([]byte, 3), dir, "packs", "reserve")
	if size, err := folderBytes(dir); err != nil || size != 23 {
		t.Errorf("got %d and %v, want 23", size, err)
	}
}

func TestTheMeanAgainstXZNeedsEveryCorpus(t *testing.T) {
	var r CorporaReport
	add := func(rows ...Row) float64 {
		c := CorpusReport{Rows: rows}
		c.compare()
		r.Corpora = append(r.Corpora, c)
		return r.mean(func(c CorpusReport) float64 { return c.SizeToXZ })
	}
	add(Row{Name: rowRepack, Bytes: 200}, Row{Name: rowXZ, Bytes: 100})
	if got := add(Row{Name: rowRepack, Bytes: 10}, Row{Name: rowXZ, Bytes: 80}); got < 0.499 || got > 0.501 {
		t.Errorf("the mean of 2 and 1/8 is %v, want 0.5", got)
	}
	if got := add(Row{Name: rowRepack, Bytes: 10}); got != 0 {
		t.Errorf("with a corpus that xz skipped it is %v, want 0", got)
	}
}

func TestPercentilesAreByNearestRank(t *testing.T) {
	var times []time.Duration
	for i := 200; i > 0; i-- {
		times = append(times, time.Duration(i)*time.Second)
	}
	if got, want := spreadOf(times), (Spread{200, 100, 198, 200}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// A witness notes what a machine is asked to do.
type witness struct {
	*arena.Machine
	calls []string
}

func (w *witness) Step(input []byte) error {
	w.calls = append(w.calls, fmt.Sprintf("step %x", input))
	return w.Machine.Step(input)
}

func (w *witness) Snapshot(dst []byte) ([]byte, error) {
	w.calls = append(w.calls, "snapshot")
	return w.Machine.Snapshot(dst)
}

func TestTheBareMachineDoesWhatTheRecordedOneDoes(t *testing.T) {
	s, bare, recorded := subject{seed: 7}, &witness{Machine: arena.New()}, &witness{Machine: arena.New()}
	_, err := s.record(t.Context(), recorded, 100, t.TempDir(), nil)
	if err := errors.Join(err, s.bare(t.Context(), bare, 100, func([]byte) {})); err != nil {
		t.Fatal(err)
	}
	if len(bare.calls) != 104 || !slices.Equal(bare.calls, recorded.calls) {
		t.Errorf("bare: %q\nrecorded: %q", bare.calls, recorded.calls)
	}
}

func TestAKeptRecordingIsUsedAgain(t *testing.T) {
	o := MachineOptions{Lengths: []time.Duration{2 * time.Second, 4 * time.Second}, Seeks: 5, Keep: t.TempDir()}
	for _, reused := range []bool{false, true} {
		r, err := Machine(t.Context(), openArena, o)
		if err != nil {
			t.Fatal(err)
		}
		long := r.Recordings[1]
		if long.Frames != 240 || long.Fresh.Store.Count != 5 || (long.Memory == 0) != reused || (long.MemoryGrowth == 0) != reused {
			t.Errorf("reused is %v, and the report %+v", reused, long)
		}
	}
}

// A drifter's checksum depends on which machine it is.
type drifter struct {
	*arena.Machine
	number uint64
}

func (d drifter) Checksum() uint64 { return d.number }

func TestAMachineThatDivergesGetsNoFigures(t *testing.T) {
	var made uint64
	open := func() (emu.Machine, error) {
		made++
		return drifter{arena.New(), made}, nil
	}
	for _, o := range []MachineOptions{{Rounds: 1, Frames: MinFrames}, {Lengths: []time.Duration{2 * time.Second}, Seeks: 1}} {
		if _, err := Machine(t.Context(), open, o); !errors.Is(err, replay.ErrDiverged) {
			t.Errorf("%+v gave %v", o, err)
		}
	}
}

// A sleeper takes at least a millisecond a step.
type sleeper struct{ *arena.Machine }

func (s sleeper) Step(input []byte) error {
	time.Sleep(time.Millisecond)
	return s.Machine.Step(input)
}

func TestTheMachinesPartOfARecordingHasItsSteps(t *testing.T) {
	own, err := subject{}.record(t.Context(), sleeper{arena.New()}, 50, t.TempDir(), nil)
	if err != nil || own.Duration() < 50*time.Millisecond {
		t.Errorf("50 steps took %v, %v", own.Duration(), err)
	}
}
