package faultfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"
)

var _ afero.Fs = (*FS)(nil)

func (f *FS) find(name string) (*node, error) {
	n := f.root
	if name == "." {
		return n, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		if !n.isFolder() {
			return nil, syscall.ENOTDIR
		}
		if n = n.entries[part]; n == nil {
			return nil, fs.ErrNotExist
		}
	}
	return n, nil
}

// parent returns the folder that holds, or would hold, name.
func (f *FS) parent(name string) (*node, error) {
	if name == "." {
		return nil, fs.ErrInvalid
	}
	n, err := f.find(path.Dir(name))
	if err == nil && !n.isFolder() {
		return nil, syscall.ENOTDIR
	}
	return n, err
}

// add gives n a name that is free.
func (f *FS) add(name string, n *node) error {
	dir, err := f.parent(name)
	if err == nil {
		dir.change(change{add: path.Base(name), node: n})
	}
	return err
}

// unlink stops counting n, which lives on for whoever has it open.
func (f *FS) unlink(n *node) {
	n.unlinked = true
	f.size -= int64(len(n.data))
	for _, child := range n.entries {
		f.unlink(child)
	}
}

// Name implements afero.Fs.
func (f *FS) Name() string { return "faultfs" }

// Create implements afero.Fs.
func (f *FS) Create(name string) (afero.File, error) {
	return f.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

// Open implements afero.Fs.
func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile implements afero.Fs.
func (f *FS) OpenFile(name string, flag int, _ fs.FileMode) (afero.File, error) {
	h := &file{fs: f, name: clean(name), flag: flag}
	kind := Open
	if flag&os.O_CREATE != 0 {
		kind = Create
	}
	err := f.do(kind, h.name, func() (err error) {
		h.node, err = f.find(h.name)
		switch {
		case kind == Create && errors.Is(err, fs.ErrNotExist):
			h.node = &node{}
			return f.add(h.name, h.node)
		case err != nil:
			return err
		case kind == Create && flag&os.O_EXCL != 0:
			return fs.ErrExist
		case h.node.isFolder() && h.writable():
			return syscall.EISDIR
		case flag&os.O_TRUNC != 0 && h.writable():
			return h.resize(0)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Mkdir implements afero.Fs.
func (f *FS) Mkdir(name string, _ fs.FileMode) error {
	name = clean(name)
	return f.do(Mkdir, name, func() error {
		if _, err := f.find(name); err == nil {
			return fs.ErrExist
		}
		return f.add(name, newFolder())
	})
}

// MkdirAll implements afero.Fs.
func (f *FS) MkdirAll(name string, _ fs.FileMode) error {
	name = clean(name)
	return f.do(Mkdir, name, func() error { return f.mkdirAll(name) })
}

func (f *FS) mkdirAll(name string) error {
	if n, err := f.find(name); err == nil {
		if !n.isFolder() {
			return syscall.ENOTDIR
		}
		return nil
	}
	if err := f.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	return f.add(name, newFolder())
}

// Remove implements afero.Fs.
func (f *FS) Remove(name string) error { return f.remove(clean(name), false) }

// RemoveAll implements afero.Fs.
func (f *FS) RemoveAll(name string) error { return f.remove(clean(name), true) }

func (f *FS) remove(name string, all bool) error {
	return f.do(Remove, name, func() error {
		n, err := f.find(name)
		switch {
		case all && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !all && len(n.entries) > 0:
			return syscall.ENOTEMPTY
		}
		dir, err := f.parent(name)
		if err == nil {
			dir.change(change{drop: path.Base(name)})
			f.unlink(n)
		}
		return err
	})
}

// Rename implements afero.Fs. A crash cannot split a rename within a folder.
func (f *FS) Rename(from, to string) error {
	from, to = clean(from), clean(to)
	return f.do(Rename, to, func() error {
		n, err := f.find(from)
		if err != nil || from == to {
			return err
		}
		src, err := f.parent(from)
		if err != nil {
			return err
		}
		dst, err := f.parent(to)
		if err != nil {
			return err
		}
		if strings.HasPrefix(to, from+"/") {
			return fs.ErrInvalid
		}
		if old := dst.entries[path.Base(to)]; old != nil {
			if old.isFolder() || n.isFolder() {
				return fs.ErrExist
			}
			f.unlink(old)
		}
		if src == dst {
			dst.change(change{path.Base(from), path.Base(to), n})
		} else {
			src.change(change{drop: path.Base(from)})
			dst.change(change{add: path.Base(to), node: n})
		}
		return nil
	})
}

// Stat implements afero.Fs.
func (f *FS) Stat(name string) (out fs.FileInfo, err error) {
	name = clean(name)
	err = f.do(Stat, name, func() error {
		n, err := f.find(name)
		if err == nil {
			out = n.info(path.Base(name))
		}
		return err
	})
	return out, err
}

// Chmod implements afero.Fs. Modes are not kept.
func (f *FS) Chmod(name string, _ fs.FileMode) error { return f.setAttr(clean(name)) }

// Chown implements afero.Fs. Owners are not kept.
func (f *FS) Chown(name string, _, _ int) error { return f.setAttr(clean(name)) }

// Chtimes implements afero.Fs. Times are not kept.
func (f *FS) Chtimes(name string, _, _ time.Time) error { return f.setAttr(clean(name)) }

func (f *FS) setAttr(name string) error {
	return f.do(SetAttr, name, func() error {
		_, err := f.find(name)
		return err
	})
}
