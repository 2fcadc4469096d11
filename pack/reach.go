package pack

import (
	"cmp"
	"slices"

	"github.com/reel/reel/internal/storage/wire"
)

func (bridge) TailSize(size int64) int64 {
	if size <= smallPack {
		return size
	}
	return min(max(minTail, size>>11), maxTail) // 128 objects take 4.5 KB or more, and 2.5 bytes of the directory
}

func (bridge) Within(r *Reader, atHand func(offset, size int64) bool) *Reader {
	bound := bridge{}.WithContext(r.ctx, r)
	bound.atHand = atHand
	return bound
}

// lacks reports whether the Reader has to do without the part at e.
func (r *Reader) lacks(e extent) bool {
	return r.atHand != nil && e.offset < r.size-len(r.tail) && !r.atHand(int64(e.offset), int64(e.size))
}

// reachEarly asks for the place of an object whose ID is not at hand. It is likely to
// be wanted next, and then comes in the same round trip.
func (r *Reader) reachEarly(ordinal int) {
	if r.atHand != nil {
		_, _, _ = r.place(ordinal)
	}
}

func (bridge) Reach(r *Reader, ordinal int, reached map[int]error) error {
	_, idErr := r.id(ordinal)
	s, err := r.slot(ordinal)
	if err != nil {
		return err
	}
	links, err := parseLinks(s.encodedLinks(), ordinal)
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Ordinal == none {
			continue
		}
		if _, err := r.id(link.Ordinal); err != nil {
			idErr = err
			r.reachEarly(link.Ordinal)
		}
	}
	if err := r.reachChain(s, reached); err != nil {
		return err
	}
	return idErr
}

// reachChain uses the blocks of the bases of s, and those that it or they borrow from.
func (r *Reader) reachChain(s slot, reached map[int]error) (err error) {
	var chain []int
	for {
		m := s.member()
		if outcome, known := reached[m.ordinal]; known {
			err = cmp.Or(err, outcome)
			break
		}
		chain = append(chain, m.ordinal)
		err = cmp.Or(err, r.reachLenders(s))
		if m.base == none || len(chain) > maxChain {
			break
		}
		var near bool
		if s, near = s.find(m.base); near {
			continue
		}
		var baseErr error
		if s, baseErr = r.slot(m.base); baseErr != nil {
			err = cmp.Or(err, baseErr)
			break
		}
	}
	for _, ordinal := range chain {
		reached[ordinal] = err
	}
	return err
}

func (r *Reader) reachLenders(s slot) (err error) {
	m := s.member()
	f := wire.NewReader(s.loans[s.starts().loans:m.ends.loans])
	for l := (loan{lender: none}); f.More(); {
		before := l.lender
		l = takeLoan(f, m.ordinal, l)
		if f.Err() == nil && l.lender != before {
			_, lenderErr := r.slot(l.lender)
			err = cmp.Or(err, lenderErr)
		}
	}
	return err
}

func (bridge) LoadIndex(r *Reader, ids bool) {
	var parts []extent
	for page := 0; ids && page < pages(r.dir.count, idsPerPage); page++ {
		parts = append(parts, r.dir.idPage(page))
	}
	for n := range r.shape.buckets {
		parts = append(parts, between(r.dir.buckets, n))
	}
	if len(parts) == 0 {
		return
	}
	start := parts[0].offset
	all, err := r.readAt(extent{start, parts[len(parts)-1].end() - start})
	if err != nil {
		return // a search meets it again, as it does a damaged part
	}
	for _, e := range parts {
		if part, err := checked(all[e.offset-start:][:e.size]); err == nil {
			r.chains.cache.put(partKey{r.chains.owner, e}, rawPage(slices.Clone(part)))
		}
	}
}
