// Package bundle is a read-only store in one file. Numbers are little-endian.
//
//	header     "REELBNDL", version (4 bytes) = 1
//	manifest
//	packs      one after another, in the directory's order
//	directory  for each pack, sorted by name: size (8), name's length (1), name
//	trailer    manifest's size (4), directory's size (4), checksum (8), "REELEND\n"
//
// The checksum is the 64-bit XXH3 of the manifest, the directory and the two
// sizes. Packs have checksums of their own.
package bundle

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"path"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/internal/storage/backend"
)

const (
	startMagic = "REELBNDL"
	endMagic   = "REELEND\n"
	version    = 1

	headerSize   = 12
	trailerSize  = 24
	maxDirectory = 16 << 20
)

// Write writes the manifest and every pack of from, which nothing else may be
// changing. Journals are left out.
func Write(ctx context.Context, w io.Writer, from backend.Backend) error {
	manifest, err := from.Load(ctx)
	if err != nil {
		return err
	}
	files, err := from.List(ctx, backend.Packs)
	if err != nil {
		return err
	}
	header := binary.LittleEndian.AppendUint32([]byte(startMagic), version)
	if _, err := w.Write(append(header, manifest...)); err != nil {
		return err
	}
	var directory []byte
	buf := make([]byte, 1<<20)
	for _, f := range files {
		if backend.CheckName(f.Name) != nil || path.Ext(f.Name) == backend.ReceiptSuffix {
			continue // a stranger, or a copy of the manifest
		}
		if err := copyPack(ctx, w, from, f, buf); err != nil {
			return err
		}
		directory = binary.LittleEndian.AppendUint64(directory, uint64(f.Size))
		directory = append(append(directory, byte(len(f.Name))), f.Name...)
	}
	if len(directory) > maxDirectory {
		return fmt.Errorf("%d packs are too many for a bundle", len(files))
	}
	end := binary.LittleEndian.AppendUint32(directory, uint32(len(manifest)))
	end = binary.LittleEndian.AppendUint32(end, uint32(len(directory)))
	end = binary.LittleEndian.AppendUint64(end, checksum(manifest, end))
	_, err = w.Write(append(end, endMagic...))
	return err
}

func copyPack(ctx context.Context, w io.Writer, from backend.Backend, info backend.FileInfo, buf []byte) error {
	f, err := from.Open(ctx, info.Name)
	if err != nil {
		return err
	}
	defer f.Close()
	// Hiding w's ReadFrom keeps the reads as large as buf.
	n, err := io.CopyBuffer(struct{ io.Writer }{w}, io.NewSectionReader(f, 0, info.Size), buf)
	if err == nil && n != info.Size {
		return fmt.Errorf("%s was listed with %d bytes and has %d", info.Name, info.Size, n)
	}
	return err
}

func checksum(parts ...[]byte) uint64 {
	h := xxh3.New()
	for _, part := range parts {
		_, _ = h.Write(part)
	}
	return h.Sum64()
}
