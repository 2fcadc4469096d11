package objects

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/reel/reel/internal/storage/backend"
	"github.com/reel/reel/internal/storage/wire"
	"github.com/reel/reel/pack"
)

const (
	manifestMagic = "REELSTOR"
	formatVersion = 2
	maxGeneration = 1 << 62
	maxTwinBytes  = 1 << 31
	// recentSwaps is how many swaps may follow one whose answer was lost
	// before its writer can no longer tell that it went through.
	recentSwaps = 128
)

// A manifest is the one mutable file of a store. It lists the packs and names
// the root, the object from which all that is in use can be reached. Replacing it
// with its successor is a swap, and a swap that moves the root is a commit.
type manifest struct {
	version    uint32 // of the file that this was decoded from
	generation int64  // counts swaps
	sweeps     int64  // counts the swaps that dropped objects
	cap        int64  // 0 is no cap
	root       ID
	packs      []packInfo // oldest first
	pending    []pendingWriter
	recent     []string // nonces of the last swaps made without a lock
	// replaced names the packs that a collector has delisted, and may not have deleted yet.
	replaced []string
	vital    []pack.Kind // see Options
	// lossesKnown says that links to objects which no pack holds are to be expected,
	// and hide nothing: a recovery has been through them, or their pack had a twin.
	lossesKnown bool
	// recovering holds off collection from the start of a Recovery to its end.
	recovering bool
	rivals     []ID // see Recovery
	unknown    wire.Fields
	sum        uint64 // of the file that this was decoded from
}

// packInfo is the manifest's entry for a pack.
type packInfo struct {
	name    string // within backend.Packs
	size    int64
	objects int64
	best    bool // written with the best compression
	damaged bool // some read of it has failed
	// heldUntil, in Unix seconds, asks collectors to leave alone a pack that an
	// unfinished transfer delivered. Ignoring it costs a resend and nothing else.
	heldUntil int64
	twinSize  int64 // 0 if it has no twin
	stray     bool  // a recovery found it unlisted, and has not finished
	kept      bool  // see ErrPackKept
}

// bytes is the space that the pack takes, with its twin.
func (p packInfo) bytes() int64 { return p.size + p.twinSize }

// A pendingWriter announces packs that are about to be uploaded, on a backend
// where nobody can tell whether a writer is alive.
type pendingWriter struct {
	session string
	since   int64 // Unix seconds
}

const (
	tagGeneration wire.Tag = iota + 1
	tagSweeps
	tagCap
	tagRoot
	tagPack
	tagPending
	tagRecent
	tagReplaced
	tagVital
	tagRecovering
	tagRival
	tagLossesKnown
)

const (
	packBest = 1 << iota
	packDamaged
	packStray
	packKept
)

func (m *manifest) encode() []byte {
	f := wire.Fields(binary.LittleEndian.AppendUint32([]byte(manifestMagic), formatVersion))
	f.Int(tagGeneration, m.generation)
	f.Int(tagSweeps, m.sweeps)
	f.Int(tagCap, m.cap)
	f.Raw(tagRoot, m.root[:])
	for _, p := range m.packs {
		var flags int64
		if p.best {
			flags |= packBest
		}
		if p.damaged {
			flags |= packDamaged
		}
		if p.stray {
			flags |= packStray
		}
		if p.kept {
			flags |= packKept
		}
		b := wire.AppendBytes(nil, p.name)
		for _, n := range []int64{p.size, p.objects, flags, p.heldUntil, p.twinSize} {
			b = wire.AppendInt(b, n)
		}
		f.Raw(tagPack, b)
	}
	for _, w := range m.pending {
		f.Raw(tagPending, wire.AppendInt(wire.AppendBytes(nil, w.session), w.since))
	}
	for _, nonce := range m.recent {
		f.Text(tagRecent, nonce)
	}
	for _, name := range m.replaced {
		f.Text(tagReplaced, name)
	}
	var kinds []byte
	for _, kind := range m.vital {
		kinds = append(kinds, byte(kind))
	}
	f.Text(tagVital, string(kinds))
	f.Flag(tagLossesKnown, m.lossesKnown)
	f.Flag(tagRecovering, m.recovering)
	for _, root := range m.rivals {
		f.Raw(tagRival, root[:])
	}
	f = append(f, m.unknown...)
	return binary.LittleEndian.AppendUint64(f, xxh3.Hash(f))
}

func decodeManifest(data []byte) (*manifest, error) {
	const head, tail = len(manifestMagic) + 4, 8
	if len(data) < head+tail || string(data[:len(manifestMagic)]) != manifestMagic {
		return nil, fmt.Errorf("%w: the file named manifest is not a store's manifest", pack.ErrCorrupt)
	}
	m := &manifest{sum: binary.LittleEndian.Uint64(data[len(data)-tail:])}
	data = data[:len(data)-tail]
	if xxh3.Hash(data) != m.sum {
		return nil, fmt.Errorf("%w: the manifest fails its checksum", pack.ErrCorrupt)
	}
	m.version = binary.LittleEndian.Uint32(data[head-4:])
	if m.version > formatVersion {
		return nil, fmt.Errorf("%w: the store has format %d and this program reads up to %d; upgrade it",
			pack.ErrNewerFormat, m.version, formatVersion)
	}
	var err error
	if m.unknown, err = wire.ReadFields(data[head:], m.readField); err != nil {
		return nil, fmt.Errorf("%w: the manifest: %w", pack.ErrCorrupt, err)
	}
	return m, nil
}

func (m *manifest) readField(tag wire.Tag, r *wire.Reader) bool {
	switch tag {
	case tagGeneration:
		m.generation = r.Int(maxGeneration)
	case tagSweeps:
		m.sweeps = r.Int(1 << 62)
	case tagCap:
		m.cap = r.Int64()
	case tagRoot:
		copy(m.root[:], r.Take(len(m.root)))
	case tagPack:
		p := packInfo{name: r.Text(), size: r.Int(1 << 40), objects: r.Int(1 << 40)}
		flags := r.Int64()
		p.best, p.damaged, p.heldUntil = flags&packBest != 0, flags&packDamaged != 0, r.Int64()
		p.stray, p.kept = flags&packStray != 0, flags&packKept != 0
		if m.version >= 2 {
			p.twinSize = r.Int(maxTwinBytes)
		}
		r.Fail(backend.CheckName(backend.Packs + p.name))
		if p.objects > p.size {
			r.Fail(errors.New("a pack has more objects than bytes"))
		}
		m.packs = append(m.packs, p)
	case tagPending:
		m.pending = append(m.pending, pendingWriter{session: r.Text(), since: r.Int64()})
	case tagRecent:
		m.recent = append(m.recent, string(r.Rest()))
	case tagReplaced:
		m.replaced = append(m.replaced, string(r.Rest()))
	case tagVital:
		for _, kind := range r.Rest() {
			m.vital = append(m.vital, pack.Kind(kind))
		}
	case tagRecovering:
		m.recovering = true
	case tagLossesKnown:
		m.lossesKnown = true
	case tagRival:
		var root ID
		copy(root[:], r.Take(len(root)))
		m.rivals = append(m.rivals, root)
	default:
		return false
	}
	return true
}

// successor returns a copy of m in the next generation.
func (m *manifest) successor() *manifest {
	next := *m
	next.generation++
	next.packs, next.pending, next.recent = slices.Clone(m.packs), slices.Clone(m.pending), slices.Clone(m.recent)
	next.replaced, next.rivals = slices.Clone(m.replaced), slices.Clone(m.rivals)
	return &next
}

// forget drops packs from those that were replaced.
func (m *manifest) forget(names []string) {
	m.replaced = slices.DeleteFunc(m.replaced, func(name string) bool { return slices.Contains(names, name) })
}

// listed returns the names of the packs.
func (m *manifest) listed() map[string]bool {
	names := make(map[string]bool, len(m.packs))
	for _, p := range m.packs {
		names[p.name] = true
	}
	return names
}

func (m *manifest) holds(nonce string) bool { return slices.Contains(m.recent, nonce) }

func (m *manifest) remember(nonce string) {
	m.recent = append(m.recent[max(0, len(m.recent)+1-recentSwaps):], nonce)
}

// entry returns the named pack's entry, or nil if it is not listed.
func (m *manifest) entry(name string) *packInfo {
	if i := slices.IndexFunc(m.packs, func(p packInfo) bool { return p.name == name }); i >= 0 {
		return &m.packs[i]
	}
	return nil
}

// total adds up the sizes and the objects of packs.
func total(packs []packInfo) (sum packInfo) {
	for _, p := range packs {
		sum.size += p.size
		sum.objects += p.objects
	}
	return sum
}

func (m *manifest) isPending(session string) bool {
	return slices.ContainsFunc(m.pending, func(w pendingWriter) bool { return w.session == session })
}

// randomName returns 16 random hexadecimal digits.
func randomName() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	return hex.EncodeToString(b[:])
}
