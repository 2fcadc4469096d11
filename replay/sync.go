package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
)

// SyncOptions say what a sync copies.
type SyncOptions struct {
	// Names selects branches, or whole recordings where Branch is empty, by the
	// source's names. With none, everything is copied.
	Names []Name
	// Thin copies the log and the start state, and no other keyframe unless
	// nothing could rebuild it.
	Thin bool
	// KeepBoth takes in a branch that has another future in the destination, as
	// a fork of it. Without it such a branch is refused, unless the source holds
	// the destination's future too. Pulls set it, and pushes do not.
	KeepBoth bool
	// Progress is told how many frames, and how many bytes, have been copied.
	Progress func(frames Frame, bytes int64)
}

// A SyncResult says what a sync did with a branch.
type SyncResult string

// The results of syncing a branch.
const (
	SyncCurrent  SyncResult = "current"  // the destination had all of it
	SyncCreated  SyncResult = "created"  // it is new there
	SyncUpdated  SyncResult = "updated"  // it grew, or its metadata changed
	SyncKeptBoth SyncResult = "kept"     // it had another future there, and is now a fork of that
	SyncDiverged SyncResult = "diverged" // it has another future there, and was refused
	SyncBusy     SyncResult = "busy"     // it is being recorded there, and was left out
)

// A SyncedBranch is a branch that a sync looked at.
type SyncedBranch struct {
	// From and To are its names in the source and in the destination. They differ
	// after a move, or where its name was taken by another.
	From, To Name
	Result   SyncResult
	// Frames counts those that were copied.
	Frames Frame
	// Shared is the last frame that two futures have in common.
	Shared Frame
}

// A SyncReport says what a sync did.
type SyncReport struct {
	// Bytes is the size of the packs that were built for the destination.
	Bytes    int64
	Branches []SyncedBranch
}

// Sync copies to dst what it lacks of src's recordings. Either may be remote,
// and a branch that is being recorded is copied up to its last durable frame.
//
// All that arrives is hashed and parsed first, and then named in one durable
// commit. If Sync fails, dst's recordings are as they were, and the next Sync
// does not send finished packs again. History is never overwritten: if some
// branches are refused, the rest are copied and the error is ErrConflict or ErrBusy.
//
// The destination may collect and thin to make room, and evicts nothing; what
// still does not fit fails with ErrOverCap.
func Sync(ctx context.Context, dst, src *Store, o SyncOptions) (SyncReport, error) {
	for _, name := range o.Names {
		if _, err := name.resolve(); err != nil {
			return SyncReport{}, err
		}
	}
	// A branch cannot be extended while a dead writer's journal lies over its end.
	j, err := dst.listJournals(ctx)
	if err == nil && len(j) > 0 {
		err = dst.capPolicy.prepareToReceive(ctx, 0, "")
	}
	if err != nil {
		return SyncReport{}, err
	}
	var report SyncReport
	var current *objects.Tx
	readSrc := src.preferLocal(dst, src.objects)
	options := objects.TxOptions{Resumable: true, MakeRoom: dst.capPolicy.makeRoomWithoutEvicting("", "the transfer", func() int64 { return current.Written() })}
	err = dst.objects.Update(ctx, options, func(tx *objects.Tx) error {
		current = tx
		defer func() { report.Bytes += tx.Written() }()
		// Either side may seal a journal or collect under the transfer. It is then
		// worked out again, and finds in tx what it has copied already.
		return src.readWithJournals(ctx, func(srcRoot objects.ID, srcJournals journals) error {
			trees, err := src.selectTrees(ctx, readSrc, srcRoot, o.Names)
			if err != nil {
				return err
			}
			return dst.commit(ctx, tx, func(tx *objects.Tx, root objects.ID, c *change) error {
				t := &transfer{
					dst: dst, src: src, readDst: dst.preferLocal(src, tx), readSrc: readSrc,
					tx: tx, root: root, change: c, options: o, srcJournals: srcJournals, taken: map[string]bool{},
				}
				err := t.copyAll(ctx, trees)
				report.Branches = t.results
				return err
			})
		})
	})
	if err != nil {
		if errors.Is(err, ErrOverCap) {
			// What did arrive would only be in the way.
			dst.capPolicy.warnIfTidyFailed(ctx, dst.objects.Collect(ctx, objects.CollectOptions{Waste: 0.9, Unfinished: true}))
		}
		return SyncReport{Bytes: report.Bytes}, err
	}
	if report.Bytes > 0 {
		dst.capPolicy.warnIfTidyFailed(ctx, dst.capPolicy.prepareToReceive(ctx, 0, ""))
	}
	return report, report.refusal()
}

// A selection is a recording of the source, and which of its branches to copy.
type selection struct {
	*tree
	only []string // nil for all
}

func (s *Store) selectTrees(ctx context.Context, g refs.Getter, root objects.ID, names []Name) ([]*selection, error) {
	var chosen []*selection
	if len(names) == 0 {
		trees, err := readTrees(ctx, g, root, "", nil)
		for _, t := range trees {
			chosen = append(chosen, &selection{tree: t})
		}
		return chosen, err
	}
	byName := map[string]*selection{}
	for _, name := range names {
		sel := byName[name.Recording]
		if sel == nil {
			t, err := readTree(ctx, g, root, name.Recording)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.at, err)
			}
			sel = &selection{tree: t, only: []string{}}
			byName[name.Recording], chosen = sel, append(chosen, sel)
		}
		switch {
		case name.Branch == "":
			sel.only = nil
		case !slices.ContainsFunc(sel.branches, func(b *branch) bool { return b.name == name }):
			return nil, fmt.Errorf("%s: branch %q: %w", s.at, name, ErrNotFound)
		case sel.only != nil:
			sel.only = append(sel.only, name.Branch)
		}
	}
	return chosen, nil
}

// refusal returns the error for the branches that were left out, if any were.
func (r SyncReport) refusal() error {
	var diverged, busy []string
	for _, b := range r.Branches {
		switch b.Result {
		case SyncDiverged:
			diverged = append(diverged, fmt.Sprintf("%s has another future there after frame %d", b.From, b.Shared))
		case SyncBusy:
			busy = append(busy, b.To.String())
		default:
		}
	}
	if len(diverged) > 0 {
		return fmt.Errorf("%w: %s; pull first, which keeps both futures, and then push again", ErrConflict, strings.Join(diverged, "; "))
	}
	if len(busy) > 0 {
		return fmt.Errorf("%s is being recorded in the destination, so it is %w; sync again once that has stopped", strings.Join(busy, ", "), ErrBusy)
	}
	return nil
}
