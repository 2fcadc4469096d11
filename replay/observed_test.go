package replay_test

import (
	"testing"

	"github.com/reel/reel/internal/testkit/toy"
	"github.com/reel/reel/replay"
)

// A summedToy is a toy machine that has gained a checksum.
type summedToy struct{ *toy.Machine }

func (m summedToy) Checksum() uint64 { return m.Sum() }

func TestObservedFramesAreCheckedAsTheHeaderSays(t *testing.T) {
	ctx, f := t.Context(), newFixture(t)
	sums := f.record("run", 1, 40, replay.RecordOptions{})
	m := summedToy{f.machine()}
	r := must(f.Resume(ctx, named("run"), m, replay.RecordOptions{}))(t)
	for range 40 {
		e := replay.Entry{Input: []byte{7}}
		check(t, e.Apply(m))
		check(t, r.RecordObserved(e, replay.Observed{Check: r.Check()}))
		sums = append(sums, m.Sum())
	}
	check(t, r.Close(ctx))
	f.holds("run", sums)
}
