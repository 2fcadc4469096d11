package exchange

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/internal/app/notify"
	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/replay"
)

// An update works out what the recordings of an earlier import lack of a tree.
type update struct {
	store *replay.Store
	// given is the name that the user chose, if any.
	given    string
	listener notify.Listener
	progress func(done, total int64)
	// taken are the recordings that a set has, in this tree or in one before it.
	taken map[string]bool

	folders map[string]bool // of the sets
	// outdated are the files that the recording has later versions of.
	outdated []string
	// stale are the files that are new to the recording, and yet older than what they replace.
	stale  []string
	buffer []byte
}

// plan returns the sets, each with the name of its recording and only the states that
// this lacks. A set that has no recording yet keeps all its states.
func (u *update) plan(ctx context.Context, sets []StateSet) ([]StateSet, error) {
	sets = slices.Clone(sets)
	u.folders = map[string]bool{}
	var done, total int64
	for _, set := range sets {
		u.folders[set.Folder] = true
		total += int64(len(set.States))
	}
	for i := range sets {
		set := &sets[i]
		if err := u.findRecording(ctx, set); err != nil {
			return nil, err
		}
		u.taken[set.Name] = true
		if set.stored == nil {
			continue
		}
		var lacking []statefile.State
		versions := set.stored.versions()
		for _, s := range set.States {
			lacks, err := u.lacks(ctx, set, s.Name, versions[s.Name])
			if err != nil {
				return nil, err
			}
			if lacks {
				lacking = append(lacking, s)
				set.changed += min(len(versions[s.Name]), 1)
			}
			done++
			u.progress(done, total)
		}
		set.States = placeAfter(int64(set.stored.history.Len()), lacking, set.Numbered)
	}
	return sets, nil
}

// findRecording gives a set the recording that its folder went into, or a free name.
// The set's own name is only a first guess, since it depends on the other folders in
// the tree: a lone one takes the given name whole, and of two alike one gets a suffix.
func (u *update) findRecording(ctx context.Context, set *StateSet) error {
	if set.Folder != "" && u.given != "" {
		for _, name := range []string{u.given, validName(u.given+"-"+nameOfFolder(set.Folder), "")} {
			list, err := u.storedAs(ctx, name)
			if err == nil && list != nil && list.folder == set.Folder && !u.taken[name] {
				set.Name, set.stored = name, list
				return nil
			}
		}
	}
	first := set.Name
	if set.Folder != "" && u.given == "" {
		first = validName(nameOfFolder(set.Folder), "")
	}
	for n, name := 2, first; ; n, name = n+1, validName(first, fmt.Sprintf("-%d", n)) {
		list, err := u.storedAs(ctx, name)
		if err != nil {
			return err
		}
		// The user may name the same folder directly one time, and by its parent the next.
		anothers := list != nil && list.folder != "" && list.folder != set.Folder && (set.Folder != "" || u.folders[list.folder])
		if !u.taken[name] && !anothers {
			set.Name, set.stored = name, list
			return nil
		}
	}
}

// storedAs returns the files in a recording, or nil if there is no such recording.
func (u *update) storedAs(ctx context.Context, recording string) (*stateList, error) {
	h, err := u.store.History(ctx, replay.Name{Recording: recording})
	switch {
	case errors.Is(err, replay.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case !h.Recording().Header.NoLog:
		return nil, fmt.Errorf("recording %q %w, and is not made of imported states", recording, replay.ErrExists)
	}
	return readStateList(ctx, h)
}

// lacks reports whether a file is new or has changed, going by the state in it.
func (u *update) lacks(ctx context.Context, set *StateSet, name string, versions []stateFile) (_ bool, err error) {
	if len(versions) == 0 || ctx.Err() != nil {
		return true, ctx.Err()
	}
	file, newest, h := stateFile{Name: name}, versions[len(versions)-1], set.stored.history
	if u.buffer, err = set.read(u.buffer, &file); err != nil {
		return false, err
	}
	stored, err := h.State(ctx, newest.Frame)
	switch {
	case errors.Is(err, replay.ErrCorrupt):
		u.listener.Warnf("%s is damaged in %s, so only its time is compared; run fsck", name, h.Name())
		return file.modified != newest.modified, nil
	case err != nil || bytes.Equal(stored, u.buffer):
		return false, err
	case file.modified < newest.modified && isAmong(ctx, h, versions[:len(versions)-1], u.buffer):
		// A pull has brought a later version, which this file must not undo.
		u.outdated = append(u.outdated, name)
		return false, nil
	case file.modified < newest.modified:
		u.stale = append(u.stale, name)
	}
	return true, nil
}

// isAmong reports whether one of the versions that can be read holds a state.
func isAmong(ctx context.Context, h *replay.History, versions []stateFile, state []byte) bool {
	for _, f := range slices.Backward(versions) {
		stored, err := h.State(ctx, f.Frame)
		if err == nil && bytes.Equal(stored, state) {
			return true
		}
	}
	return false
}

// placeAfter gives states frames after a recording's end, and returns them in order.
// Numbered states keep their own where they can, and the others follow.
func placeAfter(end int64, states []statefile.State, numbered bool) []statefile.State {
	var placed, others []statefile.State
	for _, s := range states {
		if numbered && s.Frame > end {
			placed, end = append(placed, s), s.Frame
		} else {
			others = append(others, s)
		}
	}
	for _, s := range others {
		end++
		placed = append(placed, statefile.State{Name: s.Name, Frame: end})
	}
	return placed
}
