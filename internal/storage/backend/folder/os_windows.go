package folder

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/windows"
)

// sharingFS opens files for reading in a way that lets others delete them.
type sharingFS struct{ afero.OsFs }

func diskFS() afero.Fs { return sharingFS{} }

func (sharingFS) Open(name string) (afero.File, error) {
	// A Root asks for FILE_SHARE_DELETE, which os.Open does not.
	f, err := os.OpenInRoot(filepath.Dir(name), filepath.Base(name))
	if err != nil {
		f, err = os.Open(name)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func isDiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, windows.ERROR_DISK_QUOTA_EXCEEDED) || errors.Is(err, syscall.ENOSPC)
}

func syncUnsupported(err error) bool {
	return errors.Is(err, windows.ERROR_WRITE_PROTECT) || errors.Is(err, errors.ErrUnsupported)
}

// syncReadOnly opens the file again, since a flush needs write access.
func syncReadOnly(f afero.File) error {
	if _, onDisk := f.(*os.File); !onDisk {
		return f.Sync()
	}
	w, err := os.OpenFile(f.Name(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer w.Close()
	return w.Sync()
}

// patiently retries op for a second while another's open file is in its way.
func patiently(op func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := op()
		blocked := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !blocked || pause > time.Second {
			return err
		}
		time.Sleep(pause)
	}
}

func deviceSize(dir string) (int64, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var total uint64
	err = windows.GetDiskFreeSpaceEx(path, nil, &total, nil)
	return int64(total), err
}
