//go:build unix

package folder

import (
	"errors"
	"syscall"

	"github.com/spf13/afero"
)

func diskFS() afero.Fs { return afero.NewOsFs() }

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// syncUnsupported reports whether err is from a file system that has no sync
// for this kind of file, or nothing to sync.
func syncUnsupported(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) || errors.Is(err, errors.ErrUnsupported)
}

func syncReadOnly(f afero.File) error { return f.Sync() }

// patiently runs op. Only on Windows can another's open file make it fail.
func patiently(op func() error) error { return op() }
