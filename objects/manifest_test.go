package objects

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/pack"
)

func sampleManifest() *manifest {
	m := &manifest{
		generation: 7, sweeps: 2, cap: 1 << 30, root: ID{1}, recent: []string{"ab"},
		packs: []packInfo{{"ab-1.pack", 900, 3, true, true, 99, 200, true, true}}, pending: []pendingWriter{{"cd", 5}},
	}
	m.replaced, m.vital, m.rivals = []string{"ef-1.pack"}, []pack.Kind{1, 5}, []ID{{2}}
	m.unknown.Text(99, "from a later version")
	return m
}

// resealed gives a manifest's bytes the right checksum.
func resealed(data []byte) []byte { return binary.LittleEndian.AppendUint64(data, xxh3.Hash(data)) }

func TestAManifestKeepsWhatItDoesNotKnowAndNoticesEveryFlip(t *testing.T) {
	data := sampleManifest().encode()
	if m, err := decodeManifest(data); err != nil || !bytes.Equal(m.encode(), data) {
		t.Fatalf("got %+v, %v", m, err)
	}
	for i := range 8 * len(data) {
		flipped := bytes.Clone(data)
		flipped[i/8] ^= 1 << (i % 8)
		if _, err := decodeManifest(flipped); !errors.Is(err, pack.ErrCorrupt) {
			t.Fatalf("bit %d gave %v", i, err)
		}
	}
}

func TestANewerManifestOrAPathInOneIsRefused(t *testing.T) {
	data := sampleManifest().encode()
	data[len(manifestMagic)]++
	if _, err := decodeManifest(resealed(data[:len(data)-8])); !errors.Is(err, pack.ErrNewerFormat) {
		t.Errorf("a newer format gave %v", err)
	}
	m := sampleManifest()
	m.packs[0].name = "../x"
	if _, err := decodeManifest(m.encode()); !errors.Is(err, pack.ErrCorrupt) {
		t.Errorf("a path gave %v", err)
	}
}

func FuzzManifest(f *testing.F) {
	data := sampleManifest().encode()
	f.Add(data[:len(data)-8])
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decodeManifest(resealed(data))
		if err != nil {
			return
		}
		if again, err := decodeManifest(m.encode()); err != nil || again.root != m.root || len(again.packs) != len(m.packs) {
			t.Fatalf("%+v came back as %+v: %v", m, again, err)
		}
	})
}
