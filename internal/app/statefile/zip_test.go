package statefile

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func member(size int) []byte { return bytes.Repeat([]byte("memory\x00\x01"), size/8+1)[:size] }

func zipOf(t *testing.T, method uint16, size int, names ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	w.RegisterCompressor(zstd.ZipMethodWinZip, zstd.ZipCompressor())
	for _, name := range names {
		f, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		if err == nil {
			_, err = f.Write(member(size))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestLargeZippedStatesAreHeldUncompressed(t *testing.T) {
	for _, method := range []uint16{zip.Deflate, zstd.ZipMethodWinZip} {
		loose, w, err := Unwrap(zipOf(t, method, smallZip, "eeMemory.bin", "é.bin"))
		if err != nil || bytes.Count(loose, member(smallZip)) != 2 {
			t.Fatalf("method %d: the members are not in the open (%v)", method, err)
		}
		back, err := w.Wrap(loose)
		if err != nil {
			t.Fatal(err)
		}
		r, err := openZip(back)
		if err != nil || len(r.File) != 2 || r.File[1].Method != method {
			t.Fatalf("method %d: the archive came back otherwise (%v)", method, err)
		}
		got, err := fs.ReadFile(r, "é.bin")
		if err != nil || !bytes.Equal(got, member(smallZip)) {
			t.Errorf("method %d: a member came back otherwise (%v)", method, err)
		}
		again, _, err := Unwrap(back)
		if err != nil || !bytes.Equal(again, loose) {
			t.Errorf("method %d: an exported state would pass for a changed one (%v)", method, err)
		}
	}
}

func TestOtherZippedStatesAreLeftAsTheyAre(t *testing.T) {
	large := zipOf(t, zip.Deflate, 2*smallZip, "a")
	flipped := bytes.Clone(large)
	flipped[100] ^= 0xff
	for name, file := range map[string][]byte{"small": zipOf(t, zip.Deflate, 1000, "a"), "cut off": large[:200], "damaged": flipped} {
		got, w, err := Unwrap(file)
		if err != nil || len(w) > 0 || !bytes.Equal(got, file) {
			t.Errorf("%s: got %v, %v", name, w, err)
		}
	}
	got, _, err := unwrap(large, smallZip)
	if err != nil || !bytes.Equal(got, large) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestABizHawkStateIsKeptAndNotLoaded(t *testing.T) {
	path := filepath.Join(folderOf(t, "a.State="+string(zipOf(t, zip.Deflate, 1, "BizState 1.0"))), "a.State")
	if _, _, err := ReadInto(nil, path); err != nil {
		t.Error(err)
	}
	if _, _, err := ReadFile(path); !errors.Is(err, ErrNotState) {
		t.Errorf("got %v", err)
	}
}
