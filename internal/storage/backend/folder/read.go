package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/backend"
)

// maxTail bounds what Tail allocates. A journal is sealed long before that.
const maxTail = math.MaxInt32

func (s *store) Load(ctx context.Context) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return afresh(func() ([]byte, error) {
		f, err := s.open(manifestFile)
		if err != nil {
			return nil, s.notFolder(err)
		}
		defer f.Close()
		return readFrom(f, 0, backend.MaxManifest)
	})
}

func (s *store) open(name string) (f afero.File, err error) {
	err = patiently(func() error {
		f, err = s.fs.Open(s.path(name))
		return err
	})
	return f, err
}

// readFrom returns f's bytes from offset on. They are not nil, even if empty.
func readFrom(f afero.File, offset, most int64) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	size := max(0, info.Size()-offset)
	if size > most {
		return nil, fmt.Errorf("%s has %d bytes to read, which is over the limit of %d", f.Name(), size, most)
	}
	data := make([]byte, size)
	if size == 0 {
		return data, nil
	}
	n, err := f.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

func (s *store) Tail(ctx context.Context, name string, offset int64) ([]byte, error) {
	if err := check(ctx, name); err != nil {
		return nil, err
	}
	if offset < 0 {
		return nil, fmt.Errorf("cannot read %s from offset %d", name, offset)
	}
	data, err := afresh(func() ([]byte, error) { return s.readDurable(name, offset) })
	return data, s.goneIfStale(err)
}

func (s *store) readDurable(name string, offset int64) ([]byte, error) {
	f, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := readFrom(f, offset, maxTail)
	if err != nil || len(data) == 0 {
		return data, err
	}
	// The writer may not have synced yet. Syncing after the read covers all of it.
	err = syncReadOnly(f)
	if err == nil {
		err = s.syncFolder(filepath.Dir(s.path(name)))
	}
	if err != nil && !cannotSync(err) && !isDiskFull(err) {
		return nil, err
	}
	return data, nil
}

func (s *store) Open(ctx context.Context, name string) (backend.File, error) {
	if err := check(ctx, name); err != nil {
		return nil, err
	}
	f, err := afresh(func() (afero.File, error) { return s.open(name) })
	if err != nil {
		return nil, s.goneIfStale(err)
	}
	r := &reader{ctx: ctx, store: s, name: name, file: f}
	switch f.(type) {
	case *os.File, interface{ ParallelReads() }:
	default:
		r.turn = new(sync.Mutex)
	}
	return r, nil
}

// A reader holds an afero.File to the rules of io.ReaderAt, which afero's own
// in-memory files break: they share an offset and end short without io.EOF.
type reader struct {
	ctx   context.Context
	store *store
	name  string
	file  afero.File
	turn  *sync.Mutex // nil if reads may overlap
}

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	if offset < 0 {
		return 0, fmt.Errorf("cannot read %s from offset %d", r.file.Name(), offset)
	}
	if len(p) == 0 {
		return 0, nil
	}
	if r.turn != nil {
		r.turn.Lock()
		defer r.turn.Unlock()
	}
	n, err := r.file.ReadAt(p, offset)
	if isStale(err) {
		n, err = afresh(func() (int, error) { return r.store.readAt(r.name, p, offset) })
		err = r.store.goneIfStale(err)
	}
	if n < len(p) && (err == nil || errors.Is(err, io.ErrUnexpectedEOF)) {
		err = io.EOF
	}
	return n, err
}

func (s *store) readAt(name string, p []byte, offset int64) (int, error) {
	f, err := s.open(name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}

func (r *reader) Close() error { return r.file.Close() }

func (s *store) List(ctx context.Context, prefix string) ([]backend.FileInfo, error) {
	start := ""
	for _, dir := range []string{backend.Packs, backend.Journals} {
		if strings.HasPrefix(prefix, dir) {
			start = dir
		}
	}
	files, err := afresh(func() (files []backend.FileInfo, err error) {
		err = s.walk(ctx, start, func(f backend.FileInfo) {
			if strings.HasPrefix(f.Name, prefix) {
				files = append(files, f)
			}
		})
		return files, err
	})
	if err != nil {
		return nil, s.notFolder(err)
	}
	backend.SortByName(files)
	return files, nil
}

// walk visits the files under dir, which is empty or ends in a slash.
func (s *store) walk(ctx context.Context, dir string, visit func(backend.FileInfo)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ours := dir == "" || dir == backend.Packs || dir == backend.Journals
	entries, err := afero.ReadDir(s.fs, s.path(dir))
	if errors.Is(err, fs.ErrNotExist) || !ours && errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := dir + e.Name()
		switch {
		case name == locksFolder:
		case e.IsDir() || name+"/" == backend.Packs || name+"/" == backend.Journals: // these two may be links
			if err := s.walk(ctx, name+"/", visit); err != nil {
				return err
			}
		default:
			// Windows lists an open file with the length that it once had.
			if s.onDisk && runtime.GOOS == "windows" {
				if now, err := s.fs.Stat(s.path(name)); err == nil {
					e = now
				}
			}
			visit(backend.FileInfo{Name: name, Size: e.Size()})
		}
	}
	return nil
}
