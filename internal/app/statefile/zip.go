package statefile

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
)

// A zipped state, such as PCSX2's, is several files and no one core's state. Taking
// its wrapper off leaves the same archive with nothing in it compressed, so that
// what two such states share can be seen.

const zipMagic = "PK\x03\x04"

// smallZip is what an archive may expand to and still be left as it is. There is
// little to save in one, and it then comes back byte for byte.
const smallZip = 1 << 20

// firstMember returns the name of a zip archive's first file, or "".
func firstMember(head []byte) string {
	const lengthAt, nameAt = 26, 30
	if len(head) < nameAt || !bytes.HasPrefix(head, []byte(zipMagic)) {
		return ""
	}
	return string(head[nameAt:min(len(head), nameAt+int(le.Uint16(head[lengthAt:])))])
}

func openZip(data []byte) (*zip.Reader, error) {
	r, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err == nil {
		r.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	}
	return r, err
}

// peelZip leaves as it is an archive that it cannot read to the end, such as one
// compressed with LZMA. That loses nothing.
func peelZip(data []byte, limit int) ([]byte, Layer, error) {
	layer := Layer{Kind: Zip}
	r, err := openZip(data)
	if err != nil {
		return nil, layer, errRaw
	}
	size := uint64(len(data)) // more than the headers take
	expanded := uint64(0)
	for _, f := range r.File {
		expanded += min(f.UncompressedSize64, uint64(limit))
		layer.Methods = append(layer.Methods, f.Method)
	}
	compressed := slices.ContainsFunc(layer.Methods, func(method uint16) bool { return method != zip.Store })
	if !compressed || expanded <= smallZip || size+expanded > uint64(limit) {
		return nil, layer, errRaw
	}
	loose, err := rezip(r, make([]uint16, len(r.File)), int(size+expanded))
	if err != nil {
		return nil, layer, errRaw
	}
	return loose, layer, nil
}

func wrapZip(state []byte, layer Layer) ([]byte, error) {
	r, err := openZip(state)
	if err != nil {
		return nil, damaged(Zip, err.Error())
	}
	if len(r.File) != len(layer.Methods) {
		return nil, damaged(Zip, fmt.Sprintf("it has %d members, and had %d", len(r.File), len(layer.Methods)))
	}
	return rezip(r, layer.Methods, 0)
}

// rezip writes an archive's members again, each by its method. Size is a guess at the result's.
func rezip(r *zip.Reader, methods []uint16, size int) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, size))
	w := zip.NewWriter(out)
	w.RegisterCompressor(zstd.ZipMethodWinZip, zstd.ZipCompressor())
	for i, f := range r.File {
		header := f.FileHeader
		// With Modified set, each writing would add a field of its own to the header.
		header.Method, header.Flags, header.Extra, header.Modified = methods[i], 0, nil, time.Time{}
		if err := copyMember(w, &header, f); err != nil {
			return nil, err
		}
	}
	if err := w.SetComment(r.Comment); err != nil {
		return nil, err
	}
	err := w.Close()
	return out.Bytes(), err
}

func copyMember(w *zip.Writer, header *zip.FileHeader, f *zip.File) error {
	to, err := w.CreateHeader(header)
	if err != nil {
		return err
	}
	from, err := f.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(to, from) // the zip package holds a member to the size that it declares
	return err
}
