package pack

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

const (
	assetSize = 24 << 10
	assets    = 10
)

// tour adds states that each hold three of a game's assets, in ever new
// combinations and places, so that no earlier state is a good base.
func tour(s *sample, scenes int) {
	rng := seeded(1)
	rom := noise(rng, assets*assetSize)
	g := newGame(2, 8<<10, 40)
	var last ID
	for range scenes {
		var loaded []byte
		for _, n := range rng.Perm(assets)[:3] {
			loaded = append(loaded, rom[n*assetSize:][:assetSize]...)
		}
		for range 3 {
			last = s.keyframe(slices.Concat(g.step(), loaded), last)
		}
	}
}

func TestWhatAGameLoadsAgainIsStoredOnce(t *testing.T) {
	bothEfforts(t, func(t *testing.T, s *sample) {
		const scenes = 40
		tour(s, scenes)
		file := s.check()
		atMost(t, "size", len(file), 2*assets*assetSize)
		for _, id := range s.ids {
			r, f := openMetered(t, file)
			if _, err := r.Get(id); err != nil {
				t.Fatal(err)
			}
			atMost(t, "bytes read", f.bytes, minBudget+loanAllowance)
		}
	})
}

// borrowing returns a block whose one member, number 1, is four bytes of its own and loans.
func borrowing(size int, loans ...loan) *block {
	d := literal(make([]byte, size))
	d.Bytes = []byte("<[]>")
	b := new(block)
	b.add(1, none, nil, d, loans)
	return b
}

func lending() *block {
	b := new(block)
	b.add(0, none, nil, literal([]byte("0123456789")), nil)
	return b
}

func TestLoansAreCheckedAgainstBothSides(t *testing.T) {
	c := chains{NewCache(0), newOwner(), func(int) (slot, error) { return slot{lending(), 0}, nil }}
	read := func(b *block) ([]byte, error) {
		stored, err := b.appendTo(nil, quick)
		if err == nil {
			b, err = parseBlock(stored[:len(stored)-checksumSize])
		}
		if err != nil {
			return nil, err
		}
		return c.body(slot{b, 0}, nil)
	}
	if body, err := read(borrowing(9, loan{after: 1, offset: 7, size: 3}, loan{after: 1, offset: 2, size: 2})); string(body) != "<789[23]>" {
		t.Errorf("got %q, %v", body, err)
	}
	for name, b := range map[string]*block{
		"past the lender's end":    borrowing(8, loan{offset: 7, size: 4}),
		"before its start":         borrowing(6, loan{offset: -1, size: 2}),
		"from itself":              borrowing(6, loan{lender: 1, size: 2}),
		"after too many bytes":     borrowing(9, loan{after: 5, size: 2}),
		"more than the body holds": borrowing(6, loan{size: 10}),
		"too little":               borrowing(9, loan{size: 2}),
	} {
		if body, err := read(b); !errors.Is(err, ErrCorrupt) {
			t.Errorf("a loan %s gave %q, %v", name, body, err)
		}
	}
}

func TestAChainBorrowsFromFewBlocks(t *testing.T) {
	var loans []loan
	for lender := range maxLenders + 1 {
		loans = append(loans, loan{lender: lender, size: 1})
	}
	d := literal(make([]byte, len(loans)))
	d.Bytes = nil
	b := new(block)
	b.add(len(loans), none, nil, d, loans)
	c := chains{NewCache(0), newOwner(), func(ordinal int) (slot, error) {
		lender := lending()
		lender.members[0].ordinal = ordinal
		return slot{lender, 0}, nil
	}}
	if _, err := c.body(slot{b, 0}, nil); !errors.Is(err, ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedLenderIsReportedWithItsBorrowers(t *testing.T) {
	s := newSample(t, false)
	tour(s, 12)
	borrower := slices.IndexFunc(s.entries, func(e entry) bool { return e.base == none && len(e.lenders) > 0 })
	if borrower < 0 {
		t.Fatal("no whole state borrows")
	}
	file := s.finish()
	file[s.entries[borrower].lenders[0].where.offset+9]++
	r := open(t, file)
	_, err := r.Get(s.ids[borrower])
	wantCorrupt(t, 0, err)
	damage, err := r.Verify(t.Context())
	if err != nil || !slices.ContainsFunc(damage, func(d Damage) bool { return d.Ordinal == borrower }) {
		t.Errorf("Verify = %v, %v", damage, err)
	}
}

func TestNothingVitalBorrowsFromASpareObject(t *testing.T) {
	s, g := newSample(t, false), newGame(1, 16<<10, 40)
	start, asset := s.start(g), noise(seeded(5), assetSize)
	s.keyframe(asset)
	body := slices.Concat(g.step(), asset)
	vital := s.add(Object{Kind: kindState, Body: body}, Hint{Like: []ID{start}})
	file := s.finish()
	file[s.entries[1].block.where.offset+9]++
	if o, err := open(t, file).Get(vital); err != nil || !bytes.Equal(o.Body, body) {
		t.Error("it is lost:", err)
	}
}
