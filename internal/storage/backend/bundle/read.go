package bundle

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/reel/reel/internal/storage/backend"
)

// At returns the location of the bundle in the first size bytes of r. Name is
// for messages. Every write to it fails with backend.ErrReadOnly.
func At(name string, r io.ReaderAt, size int64) backend.Location {
	return backend.At(name, func(context.Context, backend.Options) (backend.Backend, error) {
		b := &bundle{name: name, r: r, packs: map[string]*io.SectionReader{}}
		if err := b.parse(size); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return b, nil
	})
}

type bundle struct {
	name     string
	r        io.ReaderAt
	manifest []byte
	files    []backend.FileInfo
	packs    map[string]*io.SectionReader
}

var (
	errForeign = errors.New("not a reel bundle")
	errCut     = errors.New("the bundle is cut short, or its end is damaged")
	errDamaged = errors.New("the bundle's manifest or directory is damaged")
)

func (b *bundle) read(offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := b.r.ReadAt(data, offset)
	if n == len(data) {
		return data, nil
	}
	if err == nil || errors.Is(err, io.EOF) {
		err = errCut
	}
	return nil, err
}

func (b *bundle) checkHeader(size int64) error {
	if b.r == nil || size < int64(len(startMagic)) {
		return fmt.Errorf("%w: it has only %d bytes", errForeign, max(0, size))
	}
	header, err := b.read(0, min(size, headerSize))
	switch {
	case err != nil:
		return err
	case !bytes.HasPrefix(header, []byte(startMagic)):
		return errForeign
	case size < headerSize+trailerSize:
		return errCut
	}
	if v := binary.LittleEndian.Uint32(header[len(startMagic):]); v != version {
		return fmt.Errorf("the bundle has format version %d, and this program reads version %d: a newer one may read it", v, version)
	}
	return nil
}

func (b *bundle) parse(size int64) error {
	if err := b.checkHeader(size); err != nil {
		return err
	}
	trailer, err := b.read(size-trailerSize, trailerSize)
	if err != nil {
		return err
	}
	if string(trailer[16:]) != endMagic {
		return errCut
	}
	manifestSize, directorySize := int64(binary.LittleEndian.Uint32(trailer)), int64(binary.LittleEndian.Uint32(trailer[4:]))
	start, end := headerSize+manifestSize, size-trailerSize-directorySize
	if manifestSize > backend.MaxManifest || directorySize > maxDirectory || start > end {
		return errDamaged
	}
	if b.manifest, err = b.read(headerSize, manifestSize); err != nil {
		return err
	}
	directory, err := b.read(end, directorySize)
	if err != nil {
		return err
	}
	if checksum(b.manifest, directory, trailer[:8]) != binary.LittleEndian.Uint64(trailer[8:]) {
		return errDamaged
	}
	return b.parseDirectory(directory, start, end)
}

// parseDirectory reads the entries of the packs, which fill start to end.
func (b *bundle) parseDirectory(p []byte, start, end int64) error {
	b.files = []backend.FileInfo{{Name: backend.Manifest, Size: int64(len(b.manifest))}}
	for len(p) > 0 {
		if len(p) < 9 || len(p) < 9+int(p[8]) {
			return errDamaged
		}
		size, name := int64(binary.LittleEndian.Uint64(p)), string(p[9:9+int(p[8])])
		p = p[9+len(name):]
		if err := backend.CheckName(name); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		if name <= b.files[len(b.files)-1].Name { // journals sort before the manifest
			return fmt.Errorf("%w: %s is out of place", errDamaged, name)
		}
		if size < 0 || size > end-start {
			return fmt.Errorf("%w: %s claims %d bytes, and %d are left", errDamaged, name, size, end-start)
		}
		b.files = append(b.files, backend.FileInfo{Name: name, Size: size})
		b.packs[name] = io.NewSectionReader(b.r, start, size)
		start += size
	}
	if start != end {
		return fmt.Errorf("%w: %d bytes belong to no pack", errDamaged, end-start)
	}
	return nil
}

func (b *bundle) Load(ctx context.Context) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return bytes.Clone(b.manifest), nil
}

func (b *bundle) List(ctx context.Context, prefix string) (files []backend.FileInfo, err error) {
	for _, f := range b.files {
		if strings.HasPrefix(f.Name, prefix) {
			files = append(files, f)
		}
	}
	return files, ctx.Err()
}

func (b *bundle) Open(ctx context.Context, name string) (backend.File, error) {
	if err := backend.CheckName(name); err != nil {
		return nil, err
	}
	pack := b.packs[name]
	if pack == nil {
		return nil, fmt.Errorf("%s: %s: %w", b.name, name, fs.ErrNotExist)
	}
	return file{ctx, pack}, nil
}

type file struct {
	ctx  context.Context
	pack *io.SectionReader
}

func (f file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	return f.pack.ReadAt(p, offset)
}

func (file) Close() error { return nil }

func (b *bundle) readOnly() error {
	return fmt.Errorf("%s is a bundle: %w", b.name, backend.ErrReadOnly)
}

func (b *bundle) Update(context.Context, func([]byte) ([]byte, error)) error { return b.readOnly() }
func (b *bundle) Put(context.Context, string, []byte, int64) error           { return b.readOnly() }
func (b *bundle) Remove(context.Context, string) error                       { return b.readOnly() }
func (b *bundle) Close() error                                               { return nil }
