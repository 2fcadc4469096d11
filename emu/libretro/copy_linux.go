//go:build cgo

package libretro

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

var copies atomic.Uint64

// privateCopy returns a path from which the loader will take image for a
// library that it has not seen. The copy is in memory, and so needs no disk.
func privateCopy(image []byte) (path string, release func(), err error) {
	if err := checkLibrary(image); err != nil {
		return "", nil, err
	}
	return memoryFile(image)
}

// memoryFile returns a path at which data can be read until release is called.
func memoryFile(data []byte) (path string, release func(), err error) {
	fd, err := unix.MemfdCreate("libretro-core", unix.MFD_CLOEXEC)
	if err != nil {
		return "", nil, fmt.Errorf("making a copy in memory: %w", err)
	}
	f := os.NewFile(uintptr(fd), "libretro-core")
	if _, err := f.Write(data); err != nil {
		f.Close()
		return "", nil, fmt.Errorf("making a copy in memory: %w", err)
	}
	// The loader knows a library by its path, and descriptors are reused. So
	// each path spells out a serial number in steps that lead nowhere.
	serial := strings.NewReplacer("0", "/", "1", "./").Replace(strconv.FormatUint(copies.Add(1), 2))
	return "/proc/self/fd/" + serial + strconv.Itoa(fd), func() { f.Close() }, nil
}

// checkLibrary refuses a file that is cut short, on which the loader would crash.
func checkLibrary(image []byte) error {
	if !bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
		return errors.New("it is not a shared library for Linux")
	}
	f, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return fmt.Errorf("it is damaged or cut short: %w", err)
	}
	for _, p := range f.Progs {
		if size := uint64(len(image)); p.Off > size || p.Filesz > size-p.Off {
			return errors.New("it is cut short")
		}
	}
	return nil
}

// holdConstructors hides bsnes-mercury's table of constructors from the loader,
// and returns its size. The host runs them once it can see what they allocate,
// of which half a megabyte would otherwise leak at each load.
func holdConstructors(image []byte) (_ []byte, size uint64) {
	if !bytes.Contains(image, []byte("bsnes-mercury\x00")) || checkLibrary(image) != nil {
		return image, 0
	}
	f, err := elf.NewFile(bytes.NewReader(image))
	if err != nil || f.Class != elf.ELFCLASS64 {
		return image, 0
	}
	const entrySize = 16 // a tag and a value
	for _, p := range f.Progs {
		for at := p.Off; p.Type == elf.PT_DYNAMIC && at+entrySize <= p.Off+p.Filesz; at += entrySize {
			if f.ByteOrder.Uint64(image[at:]) == uint64(elf.DT_INIT_ARRAYSZ) {
				edited := bytes.Clone(image)
				clear(edited[at+8 : at+entrySize])
				return edited, f.ByteOrder.Uint64(image[at+8:])
			}
		}
	}
	return image, 0
}
