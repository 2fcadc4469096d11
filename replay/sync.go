package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay/internal/schema"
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
	// Repair first replaces what is damaged in the destination with the source's
	// copy. That reads all of the destination, or of the recordings in Names.
	Repair bool
	// Prune also removes from the destination what the source lost to [Store.Remove],
	// or to a Prune of its own, unless it is pinned there or has other frames there.
	// Names may then name what only the destination still has.
	Prune bool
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
	SyncDamaged  SyncResult = "damaged"  // it is damaged on one side, and was left out or not mended
	SyncRepaired SyncResult = "repaired" // it was damaged there, and is now whole
	SyncRemoved  SyncResult = "removed"  // the source had removed it, and now the destination has
	SyncPinned   SyncResult = "pinned"   // the source had removed it, but it is pinned there, and stays
	SyncGained   SyncResult = "gained"   // the source had removed it, but it has gained frames there, and stays
)

// A SyncedBranch is a branch that a sync looked at.
type SyncedBranch struct {
	// From and To are its names in the source and in the destination. They differ
	// after a move, or where its name was taken by another. For a damaged recording
	// From may have no Branch, and To may be zero.
	From, To Name
	Result   SyncResult
	// Frames counts those that were copied.
	Frames Frame
	// Shared is the last frame that two futures have in common.
	Shared Frame
	// Damage is the cause of SyncDamaged.
	Damage *DamageError
}

// A SyncReport says what a sync did.
type SyncReport struct {
	// Bytes is the size of the packs that were built for the destination.
	Bytes    int64
	Branches []SyncedBranch
	// Conflicts are the keys of metadata that both stores had changed.
	Conflicts []MetaConflict
}

// Sync copies to dst what it lacks of src's recordings. Either may be remote,
// and a branch that is being recorded is copied up to its last durable frame.
//
// All that arrives is hashed and parsed first, and then named in one durable
// commit. If Sync fails, dst's recordings are as they were, and the next Sync
// does not send finished packs again. History is never overwritten: if some
// branches are refused, the rest are copied and the error is ErrConflict or ErrBusy.
//
// Damage on either side holds back only the branches that it affects. The rest are
// copied, and the error has a [LeftOut]. A damaged keyframe or save that costs no
// frame is left out alone, with a warning.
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
	var mended repairReport
	if o.Repair {
		mended, err = repairFrom(ctx, dst, src, o)
		if err != nil {
			return SyncReport{Bytes: mended.bytes}, err
		}
	}
	report := SyncReport{Bytes: mended.bytes}
	var t *transfer
	var current *objects.Tx
	options := objects.TxOptions{Resumable: true, MakeRoom: dst.capPolicy.makeRoomWithoutEvicting("", "the transfer", func() int64 { return current.Written() })}
	err = dst.objects.Update(ctx, options, func(tx *objects.Tx) (err error) {
		current = tx
		if dst.local != nil && src.local != nil {
			objectbridge.OfTx(tx).UseFullPacks()
		}
		defer func() { report.Bytes += tx.Written() }()
		t, err = commitTransfer(ctx, dst, src, tx, o, func(ctx context.Context, t *transfer, chosen []*selection, unreadable LeftOut) error {
			t.leaveOutUnreadable(unreadable)
			return t.pruneAndCopy(ctx, chosen)
		})
		return err
	})
	if err != nil {
		if errors.Is(err, ErrOverCap) {
			// What did arrive would only be in the way.
			dst.capPolicy.warnIfTidyFailed(ctx, dst.objects.Collect(ctx, objects.CollectOptions{Waste: 0.9, Unfinished: true}))
		}
		return report, err
	}
	t.warnOfSkipped()
	if report.Bytes > 0 {
		dst.capPolicy.warnIfTidyFailed(ctx, dst.capPolicy.prepareToReceive(ctx, 0, ""))
	}
	var damage LeftOut
	report.Branches, damage = mended.join(t.results, t.damage)
	report.Conflicts = t.settledConflicts()
	return report, errors.Join(report.refusal(), damage.Err())
}

// commitTransfer has plan work out a transfer from what o selects, and commits it.
// Either side may seal a journal or collect under the transfer. It is then worked
// out again, and finds in tx what it has copied already.
func commitTransfer(ctx context.Context, dst, src *Store, tx *objects.Tx, o SyncOptions, plan func(ctx context.Context, t *transfer, chosen []*selection, unreadable LeftOut) error) (*transfer, error) {
	readSrc := src.preferLocal(dst, src.objects)
	ctx, srcAhead := src.forecast(ctx, dst)
	defer srcAhead.Stop()
	ctx, dstAhead := dst.forecast(ctx, src)
	defer dstAhead.Stop()
	dstAhead.ownNames = true
	prefixes := surveyPrefixes(convertAll(o.Names, func(n Name) string { return n.Recording })...)
	if o.Prune {
		prefixes = append(prefixes, schema.TombstoneRefs, schema.IdentityRefs)
	}
	srcAhead.expectSurvey(objectbridge.OfStore(src.objects).LastRoot(), prefixes...)
	for try := 0; ; try++ {
		var t *transfer
		err := src.readWithJournals(ctx, func(srcRoot objects.ID, srcJournals journals) error {
			srcAhead.expectSurvey(srcRoot, prefixes...)
			chosen, unreadable, err := src.selectTrees(ctx, readSrc, srcRoot, o.Names, o.Prune)
			if err != nil {
				return err
			}
			return dst.objects.Read(ctx, func(root objects.ID) error {
				dstJournals, err := dst.listJournals(ctx)
				if err != nil {
					return err
				}
				t = &transfer{
					dst: dst, src: src, readDst: dst.preferLocal(src, tx), readSrc: readSrc, tx: tx, root: root, change: &change{},
					options: o, srcRoot: srcRoot, srcJournals: srcJournals, dstJournals: dstJournals, taken: map[string]bool{},
					srcAhead: srcAhead, dstAhead: dstAhead,
				}
				if err := plan(ctx, t, chosen, unreadable); err != nil {
					return err
				}
				return lookAgain(t.damage, t.skipped)
			})
		})
		err = ignoreLookAgain(err)
		if err == nil && len(t.change.updates) > 0 {
			err = dst.blame("", t.change.commit(ctx, tx, t.root, false))
		}
		if !errors.Is(err, refs.ErrConflict) || try == maxConflicts {
			return t, err
		}
	}
}

// A selection is a recording of the source, and which of its branches to copy.
type selection struct {
	*tree
	only []string // nil for all
}

// chosen returns the branches to copy, parents first.
func (sel *selection) chosen() []*branch {
	return slices.DeleteFunc(parentsFirst(sel.branches), func(b *branch) bool { return sel.only != nil && !slices.Contains(sel.only, b.name.Branch) })
}

// selectTrees returns what names select, and what of that cannot be read. With
// mayBeGone, it passes over a name that the store lacks.
func (s *Store) selectTrees(ctx context.Context, g refs.Getter, root objects.ID, names []Name, mayBeGone bool) (chosen []*selection, unreadable LeftOut, err error) {
	if len(names) == 0 {
		names = []Name{{}}
	}
	var recordings []string
	wanted := map[string][]string{} // the branches of each, where "" is all of them
	for _, name := range names {
		if wanted[name.Recording] == nil {
			recordings = append(recordings, name.Recording)
		}
		wanted[name.Recording] = append(wanted[name.Recording], name.Branch)
	}
	for _, recording := range recordings {
		v, err := s.survey(ctx, g, root, recording)
		if mayBeGone && errors.Is(err, ErrNotFound) {
			continue
		}
		if err == nil && !mayBeGone {
			err = v.requireBranches(recording, wanted[recording])
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", s.at, err)
		}
		if err := refuseIllegalNames(v.damage); err != nil {
			return nil, nil, err
		}
		only := wanted[recording]
		if slices.Contains(only, "") {
			only = nil
		}
		for _, t := range v.trees {
			if len(t.branches) > 0 || !t.partial {
				chosen = append(chosen, &selection{t, only})
			}
		}
		for _, d := range v.damage {
			if only == nil || d.Name.Branch == "" || slices.Contains(only, d.Name.Branch) {
				unreadable = append(unreadable, d)
			}
		}
	}
	return chosen, unreadable, nil
}

// requireBranches fails with ErrNotFound if the one recording that was surveyed
// lacks one of the branches, unless damage may hide it.
func (v *survey) requireBranches(recording string, branches []string) error {
	for _, wanted := range branches {
		name := Name{recording, wanted}
		if wanted == "" || slices.ContainsFunc(v.damage, func(d *DamageError) bool { return d.Name == name || d.Name.Branch == "" }) {
			continue
		}
		if !slices.ContainsFunc(v.trees[0].branches, func(b *branch) bool { return b.name == name }) {
			return fmt.Errorf("branch %q: %w", name, ErrNotFound)
		}
	}
	return nil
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
