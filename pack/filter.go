package pack

import "sync/atomic"

const (
	// A pack gets a filter once it has been searched this often.
	searchesBeforeFilter = 256
	// filterWords is the size of a bucket's part of a filter: two bytes for each object.
	filterWords = 32
)

// A filter rules out most IDs that a pack lacks with one read of memory, and no lock.
// A lookup in a large store asks dozens of packs, of which one has the object.
//
// It is a Bloom filter of the fingerprints in each bucket that has been read. Its bits
// are inverted, so that the zeros of an unread bucket rule nothing out. It is safe for
// concurrent use.
type filter struct {
	searches atomic.Int64
	buckets  atomic.Pointer[[][filterWords]atomic.Uint64]
}

// filterBits returns where in its bucket's words a fingerprint is kept.
func filterBits(fingerprint uint64) (word int, mask uint64) {
	return int(fingerprint % filterWords), 1<<(fingerprint/filterWords%64) | 1<<(fingerprint/filterWords/64%64)
}

// rulesOut reports whether the pack is known to lack id.
func (f *filter) rulesOut(s bucketShape, id ID) bool {
	buckets := f.buckets.Load()
	if buckets == nil {
		if f.searches.Add(1) == searchesBeforeFilter {
			f.buckets.Store(new(make([][filterWords]atomic.Uint64, s.buckets)))
		}
		return false
	}
	word, mask := filterBits(s.fingerprint(id))
	return (*buckets)[s.bucket(id)][word].Load()&mask != 0
}

// learn takes in the n'th bucket, whose checksum has been tested, unless it has already.
func (f *filter) learn(s bucketShape, n int, bucket []byte) {
	buckets := f.buckets.Load()
	if buckets == nil || (*buckets)[n][0].Load() != 0 {
		return
	}
	var present [filterWords]uint64
	for at := 0; at+s.entrySize <= len(bucket); at += s.entrySize {
		word, mask := filterBits(s.entry(bucket[at:]) >> s.ordinalBits)
		present[word] |= mask
	}
	for i, bits := range present {
		(*buckets)[n][i].Store(^bits)
	}
}
