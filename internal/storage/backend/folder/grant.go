package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/afero"

	"github.com/reel/reel/internal/storage/backend"
)

// grant runs take, which lengthens a file by need bytes, if they fit under limit.
func (s *store) grant(ctx context.Context, need, limit int64, take func() error) error {
	if limit > 0 {
		unlock, err := s.lock(ctx, spaceLock)
		if err != nil {
			return err
		}
		defer unlock()
		if err := s.fits(ctx, need, limit); err != nil {
			return err
		}
	}
	return explain(take())
}

func (s *store) fits(ctx context.Context, need, limit int64) error {
	var used int64
	if err := s.walk(ctx, "", func(f backend.FileInfo) { used += f.Size }); err != nil {
		return err
	}
	if need > limit-used {
		return &backend.LimitError{Used: used, Need: need, Limit: limit}
	}
	return nil
}

func (s *store) create(name string) (afero.File, error) {
	return s.fs.OpenFile(s.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

// A care says what is synced when a file is put and when it is removed.
type care struct{ bytes, name, removal bool }

func careFor(name string) care {
	switch path.Ext(name) {
	case backend.TwinSuffix:
		return care{bytes: true}
	case backend.ClaimSuffix, backend.ReceiptSuffix:
		return care{}
	}
	return care{bytes: true, name: true, removal: true}
}

// isLateTwin reports whether a file is the twin of a pack that is there already, so
// that no pack will follow to make its name durable.
func (s *store) isLateTwin(name string) bool {
	stem, isTwin := strings.CutSuffix(name, backend.TwinSuffix)
	if !isTwin {
		return false
	}
	_, err := s.fs.Stat(s.path(stem + backend.PackSuffix))
	return !errors.Is(err, fs.ErrNotExist)
}

func (s *store) Put(ctx context.Context, name string, data []byte, limit int64) error {
	if err := backend.CheckName(name); err != nil {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	f, err := s.create(name)
	if err != nil {
		return explain(err)
	}
	// The name is synced while the file is empty. So if a power cut leaves a pack
	// with any bytes, it leaves all the names that came before it, such as its claim.
	care := careFor(name)
	if care.name || s.isLateTwin(name) {
		err = s.syncFolder(filepath.Dir(s.path(name)))
	}
	size := int64(len(data))
	if err == nil && limit > 0 {
		err = s.grant(ctx, size, limit, func() error { return f.Truncate(size) })
	}
	if err != nil {
		_ = f.Close()
	} else {
		err = finish(f, data, care.bytes)
	}
	if err != nil {
		_ = s.fs.Remove(s.path(name)) // collection finds it otherwise
	}
	if err != nil && care.removal && !backend.IsOverLimit(err) {
		_ = s.syncFolder(filepath.Dir(s.path(name))) // so that its bytes cannot outlast its claim
	}
	return explain(err)
}

func (s *store) Create(ctx context.Context, name string) (backend.Appender, error) {
	if err := backend.CheckName(name); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	f, err := s.create(name)
	if err != nil {
		return nil, explain(err)
	}
	return &appender{store: s, name: name, file: f}, nil
}

type appender struct {
	store            *store
	name             string
	file             afero.File
	written, granted int64
	named            bool // whether the name is durable
}

func (a *appender) Grow(ctx context.Context, n, limit int64) error {
	if err := ctx.Err(); err != nil || n == 0 {
		return err
	}
	if a.granted+n < a.granted {
		return fmt.Errorf("cannot grow %s by %d bytes", a.name, n)
	}
	err := a.store.grant(ctx, n, limit, func() error { return a.file.Truncate(a.granted + n) })
	if err == nil {
		a.granted += n
	}
	return err
}

func (a *appender) Write(p []byte) (int, error) {
	if left := a.granted - a.written; int64(len(p)) > left {
		return 0, fmt.Errorf("cannot write %d bytes to %s: %d are left of its grant", len(p), a.name, left)
	}
	n, err := a.file.WriteAt(p, a.written)
	a.written += int64(n)
	return n, explain(err)
}

func (a *appender) Sync() error {
	err := a.file.Sync()
	if err == nil && !a.named {
		err = a.store.syncFolder(filepath.Dir(a.store.path(a.name)))
		a.named = err == nil
	}
	return explain(err)
}

func (a *appender) Close() error { return explain(a.file.Close()) }

func (s *store) SetReserve(ctx context.Context, size, limit int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if size <= 0 {
		if err := s.fs.Remove(s.path(reserveFile)); !errors.Is(err, fs.ErrNotExist) {
			return explain(err)
		}
		return nil
	}
	if have, err := s.reserved(); err != nil || have == size {
		return err
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	unlock, err := s.lock(ctx, spaceLock)
	if err != nil {
		return err
	}
	defer unlock()
	have, err := s.reserved()
	if err == nil && size > have && limit > 0 {
		err = s.fits(ctx, size-have, limit)
	}
	if err != nil {
		return err
	}
	return explain(s.resizeReserve(have, size))
}

func (s *store) reserved() (int64, error) {
	info, err := s.fs.Stat(s.path(reserveFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, s.notFolder(err)
	}
	return info.Size(), nil
}

// resizeReserve grows the reserve by writing, never by leaving a hole, and
// with noise, which a file system cannot compress away. What fits on a full disk stays.
func (s *store) resizeReserve(have, size int64) error {
	f, err := s.fs.OpenFile(s.path(reserveFile), os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	defer f.Close()
	if size <= have {
		return f.Truncate(size)
	}
	noise, block := rand.NewChaCha8([32]byte{}), make([]byte, min(size-have, 1<<20))
	for at := have; at < size && err == nil; at += int64(len(block)) {
		block = block[:min(size-at, int64(len(block)))]
		_, _ = noise.Read(block)
		_, err = f.WriteAt(block, at)
	}
	return err
}
