// Package outfile writes the files that users ask for, whole or not at all.
package outfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write makes a file of what write writes. The file appears whole or not at
// all, and after an error an old one is as it was. A pipe or a device is written directly.
func Write(path string, write func(io.Writer) error) error {
	if err := replaceFile(path, write); err != nil {
		// The temporary name would only confuse.
		var p *fs.PathError
		if errors.As(err, &p) && filepath.Ext(p.Path) == partial {
			err = p.Err
		}
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

const partial = ".part"

func replaceFile(path string, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fill(path, os.O_WRONLY, write)
	}
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		path = target
	}
	temporary := filepath.Join(filepath.Dir(path), "."+rand.Text()[:10]+partial)
	err = fill(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, write)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		os.Remove(temporary)
	}
	return err
}

func fill(path string, flag int, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, flag, 0o666)
	if err != nil {
		return err
	}
	defer f.Close()
	w := bufio.NewWriter(f)
	if err := write(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return f.Close()
}
