package replay_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay"
)

func (f *fixture) saved(name string, frame replay.Frame, want []byte) {
	f.tb.Helper()
	h := must(f.History(f.tb.Context(), named(name)))(f.tb)
	if got := must(h.SaveBefore(f.tb.Context(), frame))(f.tb); !bytes.Equal(got.Data, want) {
		f.tb.Fatalf("%s has the save %.20q at frame %d; want %.20q", name, got.Data, frame, want)
	}
}

func TestTheLastSaveAtAFrameIsTheOneThatIsKept(t *testing.T) {
	ctx, f, remote := t.Context(), newFixture(t), newFixture(t)
	m := f.machine()
	r := must(f.Create(ctx, "run", m, replay.RecordOptions{}))(t)
	must(play(r, m, 1, 10))(t)
	check(t, r.Save([]byte("old")))
	check(t, r.Close(ctx))
	f.push(remote)

	r = must(f.Resume(ctx, named("run"), m, replay.RecordOptions{}))(t)
	check(t, r.Save([]byte("new")))
	must(play(r, m, 2, 10))(t)
	check(t, r.Flush())
	must(f.Fork(ctx, named("run"), 15, "live"))(t)
	check(t, r.Close(ctx))
	f.push(remote)
	for _, store := range []*fixture{f, remote} {
		store.saved("run", 10, []byte("new"))
		store.saved("run/live", 10, []byte("new"))
		store.sound()
	}
}

// A large save fills a journal by itself, so the next one starts at the same frame.
func TestJournalsThatStartAtOneFrameAreRecoveredInOrder(t *testing.T) {
	save := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(save)
	for range 8 { // their names are partly random
		ctx, fsys := t.Context(), faultfs.New()
		f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: 8 << 20})
		m := f.machine()
		r := must(f.Create(ctx, "run", m, replay.RecordOptions{}))(t)
		killed := make(chan struct{})
		fsys.Inject(func(op faultfs.Op) error {
			if op.Kind == faultfs.Write && strings.Contains(op.Path, "packs/") {
				<-killed // nothing is sealed
			}
			return nil
		})
		check(t, r.Save(save))
		check(t, r.Flush())
		must(play(r, m, 1, 10))(t)
		check(t, r.Flush())
		after := fixtureAt(t, objects.FS(fsys.Kill()), replay.Options{})
		close(killed)
		_ = r.Close(ctx)
		must(after.Collect(ctx, replay.CollectOptions{}))(t)
		after.saved("run", 0, save)
	}
}
