package exchange

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/reel/reel/internal/app/fault"
	"github.com/reel/reel/internal/app/statefile"
	"github.com/reel/reel/replay"
)

// newest returns each name's last version in a span, if the name matches one of the
// patterns or there are none. The names are safe to create.
func (l *stateList) newest(span Span, patterns []string) ([]stateFile, error) {
	var files []stateFile
	seen := map[string]bool{}
	for _, f := range slices.Backward(l.files) {
		if span.holds(f.Frame) && !seen[f.Name] {
			files, seen[f.Name] = append(files, f), true
		}
	}
	slices.Reverse(files)
	branch := l.history.Name()
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no keyframe from frame %d to %d: %w", branch, span.From, span.To, replay.ErrNotFound)
	}
	chosen := map[string]bool{}
	for _, pattern := range patterns {
		names := matching(files, pattern)
		if len(names) == 0 {
			return nil, fault.Errorf(fault.Failed, "a state named %q in %s: %w; log --states lists them", pattern, branch, replay.ErrNotFound)
		}
		for _, name := range names {
			chosen[name] = true
		}
	}
	files = slices.DeleteFunc(files, func(f stateFile) bool { return len(patterns) > 0 && !chosen[f.Name] })
	for _, f := range files {
		if !filepath.IsLocal(f.Name) || f.Name == "." || filepath.Base(f.Name) != f.Name {
			return nil, fmt.Errorf("%w: %s gives %.80q as the file of frame %d, which is not a plain file name", replay.ErrBadName, branch, f.Name, f.Frame)
		}
	}
	return files, nil
}

// matching returns the names that a pattern of the shell's kind stands for. Games'
// names have brackets, so a name that exists is never taken for a pattern.
func matching(files []stateFile, pattern string) (names []string) {
	pattern = norm.NFC.String(pattern)
	for _, f := range files {
		name := norm.NFC.String(f.Name)
		if name == pattern {
			return []string{f.Name}
		}
		if ok, _ := path.Match(pattern, name); ok { // a malformed pattern matches nothing
			names = append(names, f.Name)
		}
	}
	return names
}

// FolderOptions say how to export states.
type FolderOptions struct {
	// Only, if not empty, chooses the states by names or by patterns such as "Zelda*".
	Only []string
	// Overwrite replaces files that hold something else under the same name.
	Overwrite bool
	// Progress, if set, is told how many states have been written, and of how many.
	Progress func(done, total int64)
}

// ExportStates writes the keyframes of a span into a folder, and returns their
// number. Imported states get their own names, wrappers and times, and each name its
// last version. Nothing appears under its name until all have been written.
func ExportStates(ctx context.Context, h *replay.History, span Span, dir string, o FolderOptions) (count int, err error) {
	list, err := readStateList(ctx, h)
	if err != nil {
		return 0, err
	}
	files, err := list.newest(span, o.Only)
	if err != nil {
		return 0, err
	}
	versions := list.versions()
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
		isEarlier := func(held []byte) bool {
			all := versions[f.Name]
			return isAmong(ctx, h, all[:slices.IndexFunc(all, func(v stateFile) bool { return v.Frame == f.Frame })], held)
		}
		if there, err := isThere(path, state, f.Wrapper, o.Overwrite, isEarlier); err != nil {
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
// else is in the way. An earlier version is not, since the recording keeps it.
func isThere(path string, state []byte, w statefile.Wrapper, overwrite bool, isEarlier func(held []byte) bool) (bool, error) {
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
	case info.Mode().IsRegular() && info.Size() <= statefile.MaxSize:
		file, err := os.ReadFile(path)
		if err != nil {
			return false, err
		}
		held, layers, err := statefile.Unwrap(file)
		if err == nil && len(layers) == len(w) && bytes.Equal(held, state) {
			return true, nil
		}
		if err == nil && isEarlier(held) {
			return false, nil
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
	err = errors.Join(err, out.Close())
	if err == nil && f.modified != 0 {
		_ = os.Chtimes(out.Name(), time.Time{}, time.UnixMilli(f.modified)) // some file systems keep no times
	}
	return err
}

// cannotWrite names the file that the user asked for, not the one being staged.
func cannotWrite(path string, err error) error {
	var inPath *os.PathError
	if errors.As(err, &inPath) {
		err = inPath.Err
	}
	return fmt.Errorf("write %s: %w", path, err)
}
