package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// On NFS, a file that another host deletes or replaces does not stay readable for those
// who have it open, as a local one does. Their handles go stale.
func isStale(err error) bool { return errors.Is(err, syscall.ESTALE) }

// staleTries bounds how often a read is begun again for a stale handle.
const staleTries = 8

// afresh runs a read that opens its files by name, until it meets no stale handle.
func afresh[T any](read func() (T, error)) (v T, err error) {
	for range staleTries {
		v, err = read()
		if !isStale(err) {
			break
		}
	}
	return v, err
}

// goneIfStale takes a file that stays stale for deleted, which has its reader load the
// manifest again. If the store's folder is stale too, it is the mount that is at fault.
func (s *store) goneIfStale(err error) error {
	if !isStale(err) {
		return err
	}
	if _, rootErr := s.fs.Stat(s.root); rootErr != nil {
		return err
	}
	return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
}
