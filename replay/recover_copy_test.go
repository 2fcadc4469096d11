package replay_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/refpage"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/internal/schema"
)

// copyAcross copies a store as cp -r does: it lists a folder and then reads each
// file, while the store goes on changing from one of the moments to the next.
func copyAcross(t *testing.T, moments []*faultfs.FS, random *rand.Rand) map[string][]byte {
	now := random.IntN(len(moments))
	later := func() *faultfs.FS {
		now = min(now+random.IntN(12), len(moments)-1)
		return moments[now]
	}
	files := map[string][]byte{}
	for _, i := range random.Perm(3) {
		paths := must(afero.Glob(later(), []string{"manifest", "packs/*", "journals/*"}[i]))(t)
		random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
		for _, path := range paths {
			if data, err := afero.ReadFile(later(), path); err == nil {
				files[path] = data
			}
		}
	}
	return files
}

// copiedWhole returns the recordings of a store for which the packs of a copy have
// the name, the description, the start state and the whole log.
func copiedWhole(t *testing.T, original *faultfs.FS, files map[string][]byte) (names []string) {
	ctx, has, named := t.Context(), map[objects.ID]bool{}, map[objects.ID]bool{}
	for path, data := range files {
		session, _, _ := strings.Cut(path, "-")
		r, err := pack.NewReader(bytes.NewReader(data), int64(len(data)), pack.ReaderOptions{})
		if _, uncommitted := files[session+".claim"]; err != nil || uncommitted {
			continue
		}
		for ordinal := range r.Len() {
			o := must(r.Read(ordinal, nil))(t)
			has[o.ID()] = true
			for _, ref := range refpage.Leaves[refs.Ref](o) {
				named[ref.ID] = true
			}
		}
	}
	s := must(objects.Open(ctx, objects.FS(original), objects.Options{}))(t)
	defer s.Close()
	var whole func(id objects.ID) bool
	whole = func(id objects.ID) bool {
		return has[id] && !slices.ContainsFunc(must(s.Get(ctx, id))(t).Links, func(link objects.ID) bool { return !whole(link) })
	}
	check(t, s.Read(ctx, func(root objects.ID) error {
		for ref, err := range refs.List(ctx, s, root, "") {
			name, isRoot := strings.CutSuffix(ref.Name, "/root")
			if check(t, err); !isRoot || !named[ref.ID] || !has[ref.ID] {
				continue
			}
			b := must(schema.Read(ctx, s, ref.ID, schema.KindBranch, schema.DecodeBranch[replay.Frame]))(t)
			recording := must(refs.Get(ctx, s, root, name+"/"))(t)
			if named[recording] && whole(recording) && whole(b.Links[schema.LinkLastChunk]) {
				names = append(names, name)
			}
		}
		return nil
	}))
	return names
}

func TestACopyTakenBesideARecorderRecoversWithAllThatWasCopied(t *testing.T) {
	t.Parallel()
	fsys, sums := faultfs.New(), map[string][]uint64{}
	f := fixtureAt(t, objects.FS(fsys), replay.Options{Cap: 2 << 20})
	sums["idle"] = f.record("idle", 1, 300, replay.RecordOptions{})
	var mu sync.Mutex
	var moments []*faultfs.FS
	fsys.Inject(func(op faultfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if mutates(op) {
			moments = append(moments, fsys.Clone())
		}
		return nil
	})
	for i := range uint64(12) {
		sums[fmt.Sprint("episode-", i)] = f.record(fmt.Sprint("episode-", i), 2+i, 50, replay.RecordOptions{})
	}
	fsys.Inject(nil)
	found := 0
	for seed := range uint64(50) {
		files := copyAcross(t, moments, rand.New(rand.NewPCG(seed, 0)))
		copied, _ := recovered(t, durable(t, files))
		for _, name := range copiedWhole(t, fsys, files) {
			copied.holds(name, sums[name])
			found++
		}
		for _, name := range copied.branches() {
			if sums[named(name).Recording] == nil && !strings.HasPrefix(name, "recovered-") {
				t.Errorf("copy %d, of %v, has %s", seed, slices.Sorted(maps.Keys(files)), name)
			}
		}
		copied.record("afterwards", 1, 10, replay.RecordOptions{})
	}
	if found < 50 {
		t.Errorf("only %d recordings were copied whole, so the test shows little", found)
	}
}
