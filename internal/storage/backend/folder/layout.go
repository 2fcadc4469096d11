package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/afero"
)

// prepare makes the store's folders, durably, before the first write.
func (s *store) prepare(ctx context.Context) error {
	if err := ctx.Err(); err != nil || s.prepared.Load() {
		return err
	}
	if err := s.makeFolders(); err != nil {
		return explain(s.notFolder(err))
	}
	s.prepared.Store(true)
	return nil
}

func (s *store) makeFolders() error {
	entries, err := afero.ReadDir(s.fs, s.root)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.fs.MkdirAll(s.root, folderMode)
	}
	if err != nil {
		return err
	}
	has, stranger := map[string]bool{}, ""
	for _, e := range entries {
		has[e.Name()] = true
		if stranger == "" && isStranger(e) {
			stranger = e.Name()
		}
	}
	isStore := has[manifestFile] && (has["packs"] || has[locksFolder]) || has["packs"] && has["journals"]
	if !isStore && stranger != "" {
		return fmt.Errorf("%s is not a store, and holds other files (such as %q): name a new or empty folder", s.name, stranger)
	}
	folders := []string{"packs", "journals"}
	if s.onDisk {
		folders = append(folders, locksFolder)
	}
	settled := has[manifestFile]
	for _, name := range folders {
		if !has[name] {
			settled = false
			if err := s.fs.MkdirAll(s.path(name), folderMode); err != nil {
				return err
			}
		}
	}
	if settled {
		return nil
	}
	if err := s.locks.prepare(); err != nil {
		return err
	}
	// Any folder on the way here may be new, made by this process or by one
	// that died. Those above the store need not be ours to open.
	for dir := s.root; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if err := s.syncFolder(dir); err != nil && !cannotSync(err) {
			return err
		}
	}
	return s.syncFolder(s.root)
}

// isStranger reports whether e suggests that its folder is for something else.
func isStranger(e fs.FileInfo) bool {
	switch e.Name() {
	case manifestFile, manifestTemp, reserveFile, "packs", "journals", locksFolder,
		"lost+found", "desktop.ini", "Thumbs.db":
		return false
	}
	return e.IsDir() || !strings.HasPrefix(e.Name(), ".")
}

// notFolder replaces err with its cause, if that is a store's path naming a file.
func (s *store) notFolder(err error) error {
	if info, statErr := s.fs.Stat(s.root); statErr == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and a store is a folder", s.name)
	}
	return err
}

func (s *store) syncFolder(dir string) error {
	if s.onDisk && runtime.GOOS == "windows" {
		return nil // a folder cannot be flushed there, and NTFS logs changes to names in order
	}
	f, err := s.fs.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); err != nil && !syncUnsupported(err) {
		return err
	}
	return nil
}

// cannotSync reports whether err says that a sync is not for this process to do.
func cannotSync(err error) bool { return errors.Is(err, fs.ErrPermission) || syncUnsupported(err) }
