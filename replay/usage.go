package replay

import (
	"context"
	"strings"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/journal"
)

// Usage says what takes the space in a store, in bytes. States are compressed
// together, so the parts of Packs are estimates.
type Usage struct {
	// Bytes is the size of all the store's files, and Cap its limit or NoCap.
	Bytes, Cap int64
	// Packs, Journals and Reserve are parts of Bytes.
	Packs, Journals, Reserve int64
	// Shared is what several recordings need, and Unreachable what none does.
	Shared, Unreachable int64
	// Recordings are sorted by name.
	Recordings []RecordingUsage
	// LeftOut is what is not among them because its description is damaged.
	LeftOut LeftOut
}

// RecordingUsage is the space that only one recording needs, its journals included.
type RecordingUsage struct {
	Name  string
	Bytes int64
}

// Usage measures the store. It follows every link, and reads no keyframe. If
// damage hides links, the error wraps ErrCorrupt and only the sizes of files are filled in.
func (s *Store) Usage(ctx context.Context) (u Usage, err error) {
	err = s.objects.Read(ctx, func(root objects.ID) error {
		files, err := s.backend.List(ctx, "")
		if err != nil {
			return err
		}
		u = Usage{Cap: s.Cap()}
		journaled := map[string]int64{}
		for _, f := range files {
			u.Bytes += f.Size
			g := journal.SegmentOf[Frame](f.Name)
			if g != nil {
				u.Journals += f.Size
				journaled[g.BranchID] += f.Size
			} else if journal.AsideOf[Frame](f.Name) != nil {
				u.Journals += f.Size
			} else if strings.HasPrefix(f.Name, backend.Packs) {
				u.Packs += f.Size
			} else if f.Name == backend.Reserve {
				u.Reserve = f.Size
			}
		}
		v, err := s.survey(ctx, s.objects, root, "")
		if err != nil {
			return err
		}
		trees := v.trees
		u.LeftOut = v.damage
		measured, err := s.measure(ctx, trees)
		if err != nil {
			return err
		}
		u.Shared, u.Unreachable = measured.Shared, measured.Unreachable
		for i, t := range trees {
			r := RecordingUsage{t.name, measured.Alone[i]}
			for _, b := range t.branches {
				r.Bytes += journaled[b.Identity.String()]
			}
			u.Recordings = append(u.Recordings, r)
		}
		return lookAgain(v.damage)
	})
	return u, ignoreLookAgain(err)
}

func (s *Store) measure(ctx context.Context, trees []*tree) (objects.Usage, error) {
	groups := make([][]objects.ID, len(trees))
	for i, t := range trees {
		groups[i] = t.objects()
	}
	return s.objects.Measure(ctx, groups)
}
