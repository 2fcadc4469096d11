package bundle

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"testing"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/backend/folder"
	bt "github.com/reel/reel/internal/testkit/backendtest"
	"github.com/reel/reel/internal/testkit/faultfs"
)

func at(data []byte) backend.Location { return At("run.reel", bytes.NewReader(data), int64(len(data))) }

func open(data []byte) (backend.Backend, error) {
	return backend.Open(context.Background(), at(data), backend.Options{})
}

func entry(size uint64, name string) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, size), byte(len(name))), name...)
}

// assemble follows the package's comment, and lets the directory lie.
func assemble(manifest, packs string, directory []byte) []byte {
	le := binary.LittleEndian
	end := le.AppendUint32(le.AppendUint32(bytes.Clone(directory), uint32(len(manifest))), uint32(len(directory)))
	end = le.AppendUint64(end, checksum([]byte(manifest), end))
	return []byte("REELBNDL\x01\x00\x00\x00" + manifest + packs + string(end) + "REELEND\n")
}

var sample = assemble("the manifest", "onethree", append(entry(3, "packs/a"), entry(5, "packs/b")...))

func TestWriteLaysOutTheManifestAndPacks(t *testing.T) {
	from, ctx := bt.Open(t, folder.FS(faultfs.New())), t.Context()
	var out bytes.Buffer
	bt.Is(t, Write(ctx, &out, from), fs.ErrNotExist)
	bt.Must(t, from.Update(ctx, bt.Set("the manifest")))
	for name, text := range map[string]string{"packs/b": "three", "packs/a": "one", "journals/j": "left out"} {
		bt.Must(t, from.Put(ctx, name, []byte(text), 0))
	}
	bt.Must(t, Write(ctx, &out, from))
	if !bytes.Equal(out.Bytes(), sample) {
		t.Fatalf("wrote %q, want %q", out.Bytes(), sample)
	}
}

func TestABundleIsAReadOnlyStore(t *testing.T) {
	b, ctx := bt.Open(t, at(sample)), t.Context()
	bt.WantManifest(t, b, "the manifest")
	bt.WantFiles(t, b, "", "[{manifest 12} {packs/a 3} {packs/b 5}]")
	bt.WantFiles(t, b, backend.Journals, "[]")
	for name, want := range map[string]string{"packs/a": "one", "packs/b": "three"} {
		if got, err := bt.Read(ctx, b, name, 99); string(got) != want || err != nil {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
	_, err := b.Open(ctx, "packs/c")
	bt.Is(t, err, fs.ErrNotExist)
	for _, err := range []error{b.Update(ctx, bt.Set("x")), b.Put(ctx, "packs/c", nil, 0), b.Remove(ctx, "packs/a")} {
		bt.Is(t, err, backend.ErrReadOnly)
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	for n := range sample {
		want := errCut
		if n < len(startMagic) {
			want = errForeign
		}
		if _, err := open(sample[:n]); !errors.Is(err, want) {
			t.Errorf("the first %d bytes gave %v, want %v", n, err, want)
		}
	}
}

func TestEveryFlipOutsideThePacksIsNoticed(t *testing.T) {
	packs := bytes.Index(sample, []byte("onethree"))
	for bit := range 8 * len(sample) {
		data := bytes.Clone(sample)
		data[bit/8] ^= 1 << (bit % 8)
		if _, err := open(data); (err == nil) != (bit/8 >= packs && bit/8 < packs+8) {
			t.Errorf("flipping bit %d gave %v", bit, err)
		}
	}
}

func TestBadBundlesNameTheCause(t *testing.T) {
	for want, data := range map[string][]byte{
		"not a reel bundle": bt.Noise(100),
		"format version 2":  bytes.Replace(sample, []byte("L\x01"), []byte("L\x02"), 1),
		`"../x"`:            assemble("m", "a", entry(1, "../x")),
		"claims 9 bytes":    assemble("m", "a", entry(9, "packs/a")),
		"claims -1 bytes":   assemble("m", "a", entry(1<<64-1, "packs/a")),
		"belong to no pack": assemble("m", "ab", entry(1, "packs/a")),
		"out of place":      assemble("m", "ab", bytes.Repeat(entry(1, "packs/a"), 2)),
	} {
		_, err := open(data)
		bt.Says(t, err, "run.reel", want)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(sample)
	f.Add(entry(8, "packs/a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		// As a directory too, since no mutation gets past the checksum.
		for _, data := range [][]byte{data, assemble("m", "onethree", data)} {
			b, err := open(data)
			if err != nil {
				continue
			}
			var again bytes.Buffer
			bt.Must(t, Write(t.Context(), &again, b))
			if !bytes.Equal(again.Bytes(), data) {
				t.Fatalf("%q was read as %q", data, again.Bytes())
			}
		}
	})
}
