package exchange

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/replay"
)

// filesAttachment lists the imported files that are not raw states under their
// plain names. Where all are, there is no such attachment.
const filesAttachment = "reel-states.json"

// A stateFile is what is kept of a file besides the state in it.
type stateFile struct {
	Frame   replay.Frame      `json:"frame"`
	Name    string            `json:"name"`
	RawName []byte            `json:"raw_name,omitempty"` // for a name that is not UTF-8
	Wrapper statefile.Wrapper `json:"wrapper,omitempty"`
}

func plainName(frame replay.Frame) string { return fmt.Sprintf("%012d.state", frame) }

// StatesOptions say how to import states.
type StatesOptions struct {
	// Machine says what the states are for, if that is known.
	Machine emu.Info
	ROMPath string
	Meta    map[string]string
	// Progress, if set, is told how many states have been read, and of how many.
	Progress func(done, total int64)
}

// ImportStates makes a recording of each set. After an error there are none.
func ImportStates(ctx context.Context, store *replay.Store, sets []StateSet, o StatesOptions) error {
	var all []replay.States
	var total int64
	for _, set := range sets {
		before, files := total, make([]stateFile, len(set.States))
		total += int64(len(files))
		states := replay.States{Recording: set.Name, Machine: o.Machine, ROMPath: o.ROMPath, Meta: o.Meta}
		for i, s := range set.States {
			files[i] = stateFile{Frame: replay.Frame(s.Frame), Name: s.Name}
			states.Frames = append(states.Frames, files[i].Frame)
		}
		states.Load = func(dst []byte, i int) (state []byte, err error) {
			state, files[i].Wrapper, err = statefile.ReadInto(dst[len(dst):], filepath.Join(set.Dir, files[i].Name))
			if o.Progress != nil {
				o.Progress(before+int64(i)+1, total)
			}
			if len(dst) > 0 {
				state = append(dst, state...)
			}
			return state, err
		}
		states.Attachments = func() map[string][]byte { return describeFiles(files) }
		all = append(all, states)
	}
	return store.Import(ctx, all...)
}

func describeFiles(files []stateFile) map[string][]byte {
	var unusual []stateFile
	for _, f := range files {
		if strings.ToValidUTF8(f.Name, "") != f.Name {
			f.RawName = []byte(f.Name)
		}
		if f.Name != plainName(f.Frame) || len(f.Wrapper) > 0 {
			unusual = append(unusual, f)
		}
	}
	if unusual == nil {
		return nil
	}
	data, _ := json.Marshal(unusual) // plain values cannot fail
	return map[string][]byte{filesAttachment: data}
}

// readAttachment decodes an attachment, and leaves into alone if there is none.
func readAttachment[T any](ctx context.Context, h *replay.History, name string, into *T) error {
	if !slices.Contains(h.Attachments(), name) {
		return nil
	}
	data, err := h.Attachment(ctx, name)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("the attachment %s of %s: %w", name, h.Name(), err)
	}
	return nil
}

// A Span is the frames from From to To.
type Span struct{ From, To replay.Frame }

// listFiles returns a file for each keyframe in the span, with a name that is
// safe to create.
func listFiles(ctx context.Context, h *replay.History, span Span) ([]stateFile, error) {
	var unusual, files []stateFile
	if err := readAttachment(ctx, h, filesAttachment, &unusual); err != nil {
		return nil, err
	}
	byFrame := map[replay.Frame]stateFile{}
	for _, f := range unusual {
		if f.RawName != nil {
			f.Name = string(f.RawName)
		}
		byFrame[f.Frame] = f
	}
	for frame, err := range h.Keyframes(ctx, span.From) {
		if err != nil {
			return nil, err
		}
		if frame > span.To {
			break
		}
		f, ok := byFrame[frame]
		if !ok {
			f = stateFile{Frame: frame, Name: plainName(frame)}
		}
		if !filepath.IsLocal(f.Name) || f.Name == "." || filepath.Base(f.Name) != f.Name {
			return nil, fmt.Errorf("%w: %s gives %.80q as the file of frame %d, which is not a plain file name", replay.ErrBadName, h.Name(), f.Name, frame)
		}
		files = append(files, f)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no keyframe from frame %d to %d: %w", h.Name(), span.From, span.To, replay.ErrNotFound)
	}
	return files, nil
}

// FolderOptions say how to export states.
type FolderOptions struct {
	// Overwrite replaces files that hold something else under the same name.
	Overwrite bool
	// Progress, if set, is told how many states have been written, and of how many.
	Progress func(done, total int64)
}

// ExportStates writes the keyframes of a span into a folder, and returns their
// number. Imported states get their own names and wrappers. Nothing appears
// under its name until all have been written.
func ExportStates(ctx context.Context, h *replay.History, span Span, dir string, o FolderOptions) (count int, err error) {
	files, err := listFiles(ctx, h, span)
	if err != nil {
		return 0, err
	}
	_, missing := os.Lstat(dir)
	if missing != nil {
		defer func() {
			if err != nil {
				_ = os.Remove(dir) // only if it is empty
			}
		}()
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return 0, err
	}
	stage, err := os.MkdirTemp(dir, ".reel-export-")
	if err != nil {
		return 0, cannotWrite(dir, err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	var staged []string
	for i, f := range files {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		state, err := h.State(ctx, f.Frame)
		if err != nil {
			return 0, fmt.Errorf("the keyframe at frame %d of %s: %w", f.Frame, h.Name(), err)
		}
		path := filepath.Join(dir, f.Name)
		if there, err := isThere(path, state, f.Wrapper, o.Overwrite); err != nil {
			return 0, err
		} else if !there {
			if err := f.create(stage, state); err != nil {
				return 0, cannotWrite(path, err)
			}
			staged = append(staged, f.Name)
		}
		if o.Progress != nil {
			o.Progress(int64(i+1), int64(len(files)))
		}
	}
	for _, name := range staged {
		if err := os.Rename(filepath.Join(stage, name), filepath.Join(dir, name)); err != nil {
			return 0, cannotWrite(filepath.Join(dir, name), err)
		}
	}
	return len(files), nil
}

// isThere reports whether path holds the state already, and fails if something
// else is in the way.
func isThere(path string, state []byte, w statefile.Wrapper, overwrite bool) (bool, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case info.IsDir():
		return false, fmt.Errorf("cannot write %s: it is a folder", path)
	case overwrite:
		return false, nil
	case info.Mode().IsRegular():
		held, layers, err := statefile.ReadFile(path)
		if err == nil && len(layers) == len(w) && bytes.Equal(held, state) {
			return true, nil
		}
	}
	return false, fmt.Errorf("%s %w and holds something else; export to another folder, or give --overwrite", path, replay.ErrExists)
}

func (f stateFile) create(dir string, state []byte) error {
	data, err := f.Wrapper.Wrap(state)
	if err != nil {
		return err
	}
	// Two names may be one to a file system that ignores letter case.
	out, err := os.OpenFile(filepath.Join(dir, f.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return errors.Join(err, out.Close())
}

// cannotWrite names the file that the user asked for, not the one being staged.
func cannotWrite(path string, err error) error {
	var inPath *os.PathError
	if errors.As(err, &inPath) {
		err = inPath.Err
	}
	return fmt.Errorf("write %s: %w", path, err)
}
