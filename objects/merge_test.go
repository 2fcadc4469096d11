package objects_test

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
)

// packsAfterMerge commits large objects one at a time, merges, and counts the packs.
func packsAfterMerge(t *testing.T, commits int, effort objects.MergeEffort, spare bool) int {
	ctx, dir, random := t.Context(), t.TempDir(), rand.NewChaCha8([32]byte{})
	s, err := objects.Open(ctx, objects.Dir(dir), objects.Options{Create: true})
	check(t, err)
	var tree pack.Object
	for range commits {
		check(t, s.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
			body := make([]byte, 600<<10)
			_, _ = random.Read(body)
			id, err := tx.Put(ctx, pack.Object{Body: body}, pack.Hint{Spare: spare})
			check(t, err)
			tree.Links = append(tree.Links, id)
			return tx.Commit(ctx, func(objects.ID) (objects.ID, error) { return tx.Put(ctx, tree, pack.Hint{}) })
		}))
	}
	check(t, s.Merge(ctx, effort))
	check(t, s.Close())
	files, err := filepath.Glob(filepath.Join(dir, "packs", "*.pack"))
	check(t, err)
	return len(files)
}

func TestOnlyAFullMergeJoinsLargePacksOfKeyframes(t *testing.T) {
	const commits = 10
	for _, test := range []struct {
		effort       objects.MergeEffort
		spare, joins bool
	}{
		{objects.FullMerge, true, true},
		{objects.LeanMerge, true, false},
		{objectbridge.PatientMerge, true, false},
		{objects.QuickMerge, true, false},
		{objects.QuickMerge, false, true}, // since it is overdue
	} {
		if left := packsAfterMerge(t, commits, test.effort, test.spare); (left < commits) != test.joins {
			t.Errorf("%+v left %d packs", test, left)
		}
	}
}

func TestAPatientMergeJoinsLargePacksOnceThereAreMany(t *testing.T) {
	const commits = 24
	if left := packsAfterMerge(t, commits, objectbridge.PatientMerge, true); left >= commits/2 {
		t.Errorf("%d packs are left", left)
	}
}
