package replay

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/internal/testkit/faultfs"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/inputlog"
	"github.com/reel/reel/replay/internal/journal"
	"github.com/reel/reel/replay/internal/schema"
)

// BenchmarkGraftLog forks a random earlier branch at its end and adds 100 frames, as a
// search does. It times reading them from a journal and grafting the log, in one transaction.
func BenchmarkGraftLog(b *testing.B) {
	ctx, random := b.Context(), rand.New(rand.NewPCG(1, 1))
	s, err := Open(ctx, objects.FS(faultfs.New()), Options{Create: true, Cap: NoCap})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	records := make([]wire.Fields, 4096)
	for i := range records {
		for frame := range 100 {
			row, _ := inputlog.NewRow(inputlog.Entry{Input: []byte{byte(i + frame/8)}})
			row.Check = uint16(random.Uint32())
			records[i].Raw(journal.FieldEntry, row.AppendTo(nil))
		}
	}
	err = s.objects.Update(ctx, objects.TxOptions{}, func(tx *objects.Tx) error {
		branches := []*branch{{}}
		for b.Loop() {
			parent := branches[random.IntN(len(branches))]
			h := s.historyOf(tx, nil, &header{}, parent)
			file := fmt.Sprintf("%s%s-%016x-0.log", backend.Journals, schema.Identity{}, parent.End)
			played := journal.SegmentOf[Frame](file)
			if err := played.Add(records[random.IntN(len(records))]); err != nil {
				return err
			}
			h.tail, h.end = []*segment{played}, played.End()
			fork := parent.clone()
			fork.Fork = parent.End
			g := graft{store: s, tx: tx, get: tx, source: h, cut: parent.End, end: h.end}
			if err := g.log(ctx, fork, chunkRole); err != nil {
				return err
			}
			fork.End = h.end
			branches = append(branches, fork)
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
}
