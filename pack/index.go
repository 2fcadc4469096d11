package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/reel/reel/internal/storage/wire"
)

const (
	magic   = "reelpack"
	version = 1
	// The footer is the directory's size, the version, the magic and a checksum
	// of the directory and itself. Every version keeps that shape.
	footerSize = 4 + 1 + len(magic) + checksumSize

	maxObjects   = 1 << 24
	maxFile      = math.MaxInt32
	maxDirectory = 1 << 20

	idsPerPage    = 128
	placesPerPage = 512
	idsPerBucket  = 128 // on average
)

// An extent is a stretch of the file.
type extent struct{ offset, size int }

func (e extent) end() int { return e.offset + e.size }

func pages(n, perPage int) int { return (n + perPage - 1) / perPage }

// A directory says where the parts of the index lie. The file is the blocks,
// the pages of IDs, the pages of places, the buckets, the directory and the footer.
type directory struct {
	count     int
	blocksEnd int
	places    []int // where each page of places starts, and where the last ends
	buckets   []int // likewise
}

func (d *directory) idPage(page int) extent {
	n := min(idsPerPage, d.count-page*idsPerPage)
	return extent{d.blocksEnd + page*(idsPerPage*idSize+checksumSize), n*idSize + checksumSize}
}

func between(bounds []int, i int) extent { return extent{bounds[i], bounds[i+1] - bounds[i]} }

// appendTo appends the directory and the footer.
func (d *directory) appendTo(b []byte) []byte {
	start := len(b)
	b = appendNumbers(b, d.count, d.blocksEnd)
	for _, bounds := range [][]int{d.places, d.buckets} {
		for i := range len(bounds) - 1 {
			b = appendNumbers(b, between(bounds, i).size)
		}
	}
	b = binary.LittleEndian.AppendUint32(b, uint32(len(b)-start))
	return appendChecksum(append(append(b, version), magic...), start)
}

// directorySize returns the size of the directory and footer that end tail.
func directorySize(tail []byte) (int, error) {
	if len(tail) < footerSize {
		return 0, corrupt("%d bytes are too few for a pack", len(tail))
	}
	footer := tail[len(tail)-footerSize:]
	if string(footer[5:5+len(magic)]) != magic {
		return 0, corrupt("not a pack, or cut short")
	}
	size := binary.LittleEndian.Uint32(footer)
	if size > maxDirectory {
		return 0, corrupt("a directory of %d bytes", size)
	}
	return int(size) + footerSize, nil
}

// parseDirectory decodes a directory and footer that were found at offset.
func parseDirectory(b []byte, offset int) (directory, error) {
	if _, err := checked(b); err != nil {
		return directory{}, fmt.Errorf("directory: %w", err)
	}
	f := wire.NewReader(b[:len(b)-footerSize])
	switch v := b[f.Len()+4]; {
	case v > version:
		return directory{}, fmt.Errorf("%w: version %d, and this program reads up to %d", ErrNewerFormat, v, version)
	case v < version:
		return directory{}, corrupt("version %d", v)
	}
	d := directory{count: f.Number(min(maxObjects, offset/idSize)), blocksEnd: f.Number(offset)}
	at := d.blocksEnd + d.count*idSize + pages(d.count, idsPerPage)*checksumSize
	bounds := func(n int) []int {
		list := append(make([]int, 0, n+1), at)
		for range n {
			at += f.Number(offset - at)
			list = append(list, at)
		}
		return list
	}
	d.places = bounds(pages(d.count, placesPerPage))
	d.buckets = bounds(shapeBuckets(d.count).buckets)
	if at != offset {
		f.Fail(errors.New("its parts do not add up to the file"))
	}
	return d, malformed(f, "directory")
}

// A rawPage is a page of IDs or a bucket, without its checksum.
type rawPage []byte

func (p rawPage) footprint() int { return cap(p) }

// A bucketShape is the layout of the hash table from IDs to ordinals. An entry
// is an ordinal with some bits of the ID above it, so that a miss seldom needs
// a second read and no ID is stored twice.
type bucketShape struct {
	buckets     int // 0 when one page holds all the IDs
	ordinalBits int
	entrySize   int
}

func shapeBuckets(count int) bucketShape {
	if count <= idsPerPage {
		return bucketShape{}
	}
	const fingerprintBits = 11 // at least
	ordinalBits := bits.Len(uint(count - 1))
	return bucketShape{pages(count, idsPerBucket), ordinalBits, pages(ordinalBits+fingerprintBits, 8)}
}

func (s bucketShape) bucket(id ID) int {
	return int(uint64(binary.LittleEndian.Uint32(id[:])) * uint64(s.buckets) >> 32)
}

func (s bucketShape) fingerprint(id ID) uint64 {
	return uint64(binary.LittleEndian.Uint32(id[4:])) & (1<<(8*s.entrySize-s.ordinalBits) - 1)
}

func (s bucketShape) appendEntry(bucket []byte, id ID, ordinal int) []byte {
	end := len(bucket) + s.entrySize
	return binary.LittleEndian.AppendUint64(bucket, s.fingerprint(id)<<s.ordinalBits|uint64(ordinal))[:end]
}

// entry returns the entry at the start of b.
func (s bucketShape) entry(b []byte) uint64 {
	var padded [8]byte
	copy(padded[:], b[:s.entrySize])
	return binary.LittleEndian.Uint64(padded[:])
}

// matches appends the ordinals in a bucket that may be id's.
func (s bucketShape) matches(dst []int, bucket []byte, id ID) []int {
	want := s.fingerprint(id)
	last := s.entrySize - 1
	top := byte(want << s.ordinalBits >> (8 * last))
	for from := last; from < len(bucket); from++ {
		skipped := bytes.IndexByte(bucket[from:], top)
		if skipped < 0 {
			break
		}
		from += skipped
		at := from - last
		if at%s.entrySize != 0 {
			continue
		}
		if entry := s.entry(bucket[at:]); entry>>s.ordinalBits == want {
			dst = append(dst, int(entry&(1<<s.ordinalBits-1)))
		}
	}
	return dst
}
