package exchange

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/replay"
)

// A StateSet is the states of one folder, which go into one recording.
type StateSet struct {
	Name string
	statefile.Plan
	// Folder is the path, with slashes, from the folder that the user named. It is
	// empty for that folder itself.
	Folder string

	// In an update, States are only those that are new or have changed.

	stored  *stateList // what the recording has, or nil if there is none yet
	changed int        // how many of States replace a version in stored
}

// StatesOptions say how to import states.
type StatesOptions struct {
	// Machine says what the states are for, if that is known.
	Machine emu.Info
	ROMPath string
	Meta    map[string]string
	// Progress, if set, is told how many states have been read, and of how many.
	Progress func(done, total int64)
}

// ImportStates makes a recording of each set, or adds to the one that the set
// updates. After an error the store is as it was.
func ImportStates(ctx context.Context, store *replay.Store, sets []StateSet, o StatesOptions) error {
	var all []replay.States
	var total int64
	for _, set := range sets {
		states := replay.States{Recording: set.Name, Machine: o.Machine, ROMPath: o.ROMPath, Meta: o.Meta}
		list := stateList{folder: set.Folder}
		if set.stored != nil {
			states.Extends, list.files = set.stored.history, slices.Clone(set.stored.files)
			if len(set.States) == 0 && hasMeta(states.Extends, o.Meta) {
				continue
			}
		}
		for _, s := range set.States {
			list.files = append(list.files, stateFile{Frame: replay.Frame(s.Frame), Name: s.Name})
			states.Frames = append(states.Frames, replay.Frame(s.Frame))
		}
		before, added := total, list.files[len(list.files)-len(set.States):]
		total += int64(len(added))
		states.Load = func(dst []byte, i int) (state []byte, err error) {
			state, err = set.read(dst[len(dst):], &added[i])
			if o.Progress != nil {
				o.Progress(before+int64(i)+1, total)
			}
			if len(dst) > 0 {
				state = append(dst, state...)
			}
			return state, err
		}
		states.Attachments = list.attachments
		all = append(all, states)
	}
	if len(all) == 0 {
		return nil
	}
	return store.Import(ctx, all...)
}

func hasMeta(h *replay.History, meta map[string]string) bool {
	has := h.Meta()
	for key, value := range meta {
		if has[key] != value {
			return false
		}
	}
	return true
}

// read returns the state in the file that f names, and fills in f's wrapper and time.
func (set StateSet) read(buffer []byte, f *stateFile) (state []byte, err error) {
	path := filepath.Join(set.Dir, f.Name)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	saved := info.ModTime()
	if set.Numbered { // a program wrote these in a row, and finer times would only take room
		saved = saved.Truncate(time.Second)
	}
	f.modified = saved.UnixMilli()
	state, f.Wrapper, err = statefile.ReadInto(buffer, path)
	return state, err
}
