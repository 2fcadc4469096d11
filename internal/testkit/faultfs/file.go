package faultfs

import (
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"syscall"
)

// A file is an open file or folder. Its fields are guarded by fs.mu.
type file struct {
	fs     *FS
	node   *node
	name   string
	flag   int
	offset int64
	listed string // the last name that Readdir returned
	closed bool
}

func (h *file) writable() bool { return h.flag&(os.O_WRONLY|os.O_RDWR) != 0 }

func (h *file) do(kind Kind, op func() error) error {
	return h.fs.do(kind, h.name, func() error {
		if h.closed {
			return fs.ErrClosed
		}
		return op()
	})
}

// longest returns the length to which the file can grow.
func (h *file) longest() int64 {
	if h.fs.capacity <= 0 {
		return math.MaxInt32
	}
	return int64(len(h.node.data)) + max(0, h.fs.capacity-h.fs.size)
}

func (h *file) resize(size int64) error {
	if size > h.longest() {
		return syscall.ENOSPC
	}
	if !h.node.unlinked {
		h.fs.size += size - int64(len(h.node.data))
		h.fs.peak = max(h.fs.peak, h.fs.size)
	}
	h.node.setLength(int(size))
	return nil
}

func (h *file) Name() string { return h.name }

// ParallelReads tells the folder backend that ReadAt needs no lock around it.
func (h *file) ParallelReads() {}

func (h *file) Read(p []byte) (int, error) {
	n, err := h.read(p, &h.offset)
	if err == nil && n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (h *file) ReadAt(p []byte, offset int64) (int, error) {
	n, err := h.read(p, &offset)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (h *file) read(p []byte, offset *int64) (n int, err error) {
	err = h.do(Read, func() error {
		switch {
		case h.node.isFolder():
			return syscall.EISDIR
		case h.flag&os.O_WRONLY != 0:
			return syscall.EBADF
		case *offset < 0:
			return fs.ErrInvalid
		}
		n = copy(p, h.node.data[min(*offset, int64(len(h.node.data))):])
		*offset += int64(n)
		return nil
	})
	return n, err
}

func (h *file) Write(p []byte) (int, error)                 { return h.write(p, &h.offset) }
func (h *file) WriteAt(p []byte, offset int64) (int, error) { return h.write(p, &offset) }
func (h *file) WriteString(s string) (int, error)           { return h.Write([]byte(s)) }

func (h *file) write(p []byte, offset *int64) (int, error) {
	err := h.fs.begin(Write, h.name)
	defer h.fs.mu.Unlock()
	switch {
	case h.fs.dead:
		p = nil
	case h.closed:
		p, err = nil, fs.ErrClosed
	case !h.writable():
		p, err = nil, syscall.EBADF
	case *offset < 0:
		p, err = nil, fs.ErrInvalid
	case err != nil:
		p = p[:len(p)/2]
	}
	n := h.node
	if h.flag&os.O_APPEND != 0 {
		*offset = int64(len(n.data))
	}
	if room := max(0, h.longest()-*offset); int64(len(p)) > room {
		p, err = p[:room], syscall.ENOSPC
	}
	if len(p) > 0 {
		lo, hi := int(*offset), int(*offset)+len(p)
		_ = h.resize(int64(max(hi, len(n.data)))) // there is room, as just checked
		copy(n.data[lo:], p)
		if n.hi == 0 {
			n.lo = lo
		}
		n.lo, n.hi = min(n.lo, lo), max(n.hi, hi)
		*offset = int64(hi)
	}
	return len(p), pathError(Write, h.name, err)
}

func (h *file) Seek(offset int64, whence int) (int64, error) {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	switch whence {
	case io.SeekCurrent:
		offset += h.offset
	case io.SeekEnd:
		offset += int64(len(h.node.data))
	}
	if offset < 0 {
		return 0, pathError("seek", h.name, fs.ErrInvalid)
	}
	h.offset = offset
	return offset, nil
}

func (h *file) Truncate(size int64) error {
	return h.do(Truncate, func() error {
		if !h.writable() || size < 0 {
			return fs.ErrInvalid
		}
		return h.resize(size)
	})
}

func (h *file) Sync() error {
	return h.do(Sync, func() error {
		if h.fs.ignoreSync == nil || !h.fs.ignoreSync(h.name) {
			h.node.sync()
		}
		return nil
	})
}

func (h *file) Close() error {
	return h.do(Close, func() error {
		h.closed = true
		return nil
	})
}

func (h *file) Stat() (out fs.FileInfo, err error) {
	err = h.do(Stat, func() error {
		out = h.node.info(path.Base(h.name))
		return nil
	})
	return out, err
}

func (h *file) Readdir(count int) (out []fs.FileInfo, err error) {
	err = h.do(ReadDir, func() error {
		if !h.node.isFolder() {
			return syscall.ENOTDIR
		}
		for _, name := range sortedNames(h.node.entries) {
			if name > h.listed && (count <= 0 || len(out) < count) {
				out, h.listed = append(out, h.node.entries[name].info(name)), name
			}
		}
		return nil
	})
	if err == nil && count > 0 && len(out) == 0 {
		err = io.EOF
	}
	return out, err
}

func (h *file) Readdirnames(count int) ([]string, error) {
	infos, err := h.Readdir(count)
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name()
	}
	return names, err
}
