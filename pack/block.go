package pack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sort"

	"github.com/reel/reel/internal/storage/delta"
	"github.com/reel/reel/internal/storage/wire"
)

const maxMembers = 4096

// A block is the unit of compression, in decoded form. It does not change once
// it has been parsed or sealed.
type block struct {
	members                  []member // by ascending ordinal
	links, ops, bytes, loans []byte   // the members' own, one after another
	table                    table
}

// A member is one object in a block: its links, and its body as a delta.
type member struct {
	ordinal int
	base    int // an earlier ordinal, or none for a delta from nothing
	size    int
	moves   bool
	ends    streamEnds
}

// streamEnds says where a member's part of each of its block's streams ends.
type streamEnds struct{ links, ops, bytes, loans int }

const none = -1

func (b *block) add(ordinal, base int, links []byte, d delta.Delta, loans []loan) {
	b.links = append(b.links, links...)
	b.ops = append(b.ops, d.Ops...)
	b.bytes = append(b.bytes, d.Bytes...)
	b.loans = appendLoans(b.loans, ordinal, loans)
	b.members = append(b.members, member{ordinal, base, d.Size, d.Moves, streamEnds{len(b.links), len(b.ops), len(b.bytes), len(b.loans)}})
}

// A slot is a member by its position in its block.
type slot struct {
	*block
	i int
}

func (b *block) find(ordinal int) (slot, bool) {
	i := sort.Search(len(b.members), func(i int) bool { return b.members[i].ordinal >= ordinal })
	return slot{b, i}, i < len(b.members) && b.members[i].ordinal == ordinal
}

func (s slot) member() *member { return &s.members[s.i] }

func (s slot) starts() streamEnds {
	if s.i == 0 {
		return streamEnds{}
	}
	return s.members[s.i-1].ends
}

// storedDelta returns the delta of s without the bytes that it borrows.
func (s slot) storedDelta() delta.Delta {
	m, from := s.member(), s.starts()
	return delta.Delta{Size: m.size, Moves: m.moves, Ops: s.ops[from.ops:m.ends.ops], Bytes: s.bytes[from.bytes:m.ends.bytes]}
}

func (s slot) encodedLinks() []byte { return s.links[s.starts().links:s.member().ends.links] }

// footprint is about how much memory b holds.
func (b *block) footprint() int {
	const memberSize = 64
	return len(b.members)*memberSize + cap(b.links) + cap(b.ops) + cap(b.bytes) + cap(b.loans) + cap(b.table.rows) + 16*cap(b.table.spans)
}

// appendTo appends b as it is stored.
func (b *block) appendTo(dst []byte, c *compressor) ([]byte, error) {
	start := len(dst)
	sections := [][]byte{b.list(), b.ops, b.bytes, b.table.encode()}
	if len(b.loans) > 0 {
		sections = append(sections, b.loanList())
	}
	dst, err := c.appendSections(append(dst, codecZstd), sections...)
	if err != nil {
		return nil, err
	}
	return appendChecksum(dst, start), nil
}

// list encodes the members a field at a time, since most fields repeat, and then their links.
func (b *block) list() []byte {
	var columns [6][]byte
	last := member{ordinal: none}
	for _, m := range b.members {
		back := 0
		if m.base != none {
			back = m.ordinal - m.base
		}
		for i, v := range [len(columns)]int{
			m.ordinal - last.ordinal - 1, back<<1 | bit(m.moves), m.size,
			m.ends.links - last.ends.links, m.ends.ops - last.ends.ops, m.ends.bytes - last.ends.bytes,
		} {
			columns[i] = appendNumbers(columns[i], v)
		}
		last = m
	}
	list := appendNumbers(nil, len(b.members))
	for _, column := range columns {
		list = append(list, column...)
	}
	return append(list, b.links...)
}

// loanList encodes the size of each member's loans, and then the loans.
func (b *block) loanList() (list []byte) {
	for i, m := range b.members {
		list = appendNumbers(list, m.ends.loans-slot{b, i}.starts().loans)
	}
	return append(list, b.loans...)
}

// parseBlock decodes a stored block whose checksum has been removed.
func parseBlock(stored []byte) (*block, error) {
	f := wire.NewReader(stored)
	if codec := f.Number(0x7f); f.Err() == nil && codec != codecZstd {
		return nil, fmt.Errorf("codec %d: %w", codec, ErrNewerFormat)
	}
	var sections [5][]byte
	for i := range sections {
		if i == len(sections)-1 && !f.More() {
			break // most blocks have no loans
		}
		var err error
		if sections[i], err = takeSection(f); err != nil {
			return nil, err
		}
	}
	if err := malformed(f, "block"); err != nil {
		return nil, err
	}
	b := &block{ops: sections[1], bytes: sections[2]}
	if err := b.parseList(sections[0]); err != nil {
		return nil, err
	}
	if err := b.parseLoanList(sections[4]); err != nil {
		return nil, err
	}
	var err error
	b.table, err = parseTable(sections[3], len(b.members))
	return b, err
}

func (b *block) parseList(list []byte) error {
	f := wire.NewReader(list)
	members := make([]member, f.Number(min(maxMembers, len(list))))
	ordinal := none
	for i := range members {
		ordinal += 1 + f.Number(maxObjects-ordinal-1)
		members[i].ordinal = ordinal
	}
	for i := range members {
		m := &members[i]
		v := f.Number(m.ordinal<<1 | 1)
		m.base, m.moves = m.ordinal-v>>1, v&1 != 0
		if m.base == m.ordinal {
			m.base = none
		}
	}
	for i := range members {
		members[i].size = f.Number(MaxBody)
	}
	var ends streamEnds
	for i := range members {
		ends.links += f.Number(len(list) - ends.links)
		members[i].ends.links = ends.links
	}
	for i := range members {
		ends.ops += f.Number(len(b.ops) - ends.ops)
		members[i].ends.ops = ends.ops
	}
	for i := range members {
		ends.bytes += f.Number(len(b.bytes) - ends.bytes)
		members[i].ends.bytes = ends.bytes
	}
	b.members, b.links = members, f.Take(ends.links)
	return malformed(f, "list of members")
}

func (b *block) parseLoanList(list []byte) error {
	if len(list) == 0 {
		return nil
	}
	f, end := wire.NewReader(list), 0
	for i := range b.members {
		end += f.Number(len(list) - end)
		b.members[i].ends.loans = end
	}
	b.loans = f.Take(end)
	return malformed(f, "list of loans")
}

// A Link is an object's reference to another, as its pack holds it.
type Link struct {
	Ordinal int // -1 unless the target was added to this pack before the object
	ID      ID  // set only when Ordinal is -1
}

// appendLinks encodes links. Those in the pack are the distance from the one
// before, so that a table of consecutive objects compresses to nearly nothing.
func appendLinks(dst []byte, ordinal int, links []ID, ordinals map[ID]int) []byte {
	for _, id := range links {
		target, ok := ordinals[id]
		if !ok {
			dst = append(append(dst, 0), id[:]...)
			continue
		}
		step := int64(target - ordinal)
		dst = binary.AppendUvarint(dst, uint64(step<<1^step>>63)+1)
		ordinal = target
	}
	return dst
}

// usualLinks is room for the links of most objects.
const usualLinks = 16

func parseLinks(encoded []byte, ordinal int) ([]Link, error) {
	var links []Link
	if len(encoded) > 0 {
		links = make([]Link, 0, min(len(encoded), usualLinks))
	}
	f := wire.NewReader(encoded)
	for target := ordinal; f.More() && len(links) < MaxLinks; {
		link := Link{Ordinal: none}
		if v := f.Number(2*maxObjects) - 1; v < 0 {
			copy(link.ID[:], f.Take(idSize))
		} else {
			target += v>>1 ^ -(v & 1)
			link.Ordinal = target
			if target < 0 || target >= ordinal {
				f.Fail(errors.New("a link leads to no earlier object"))
			}
		}
		links = append(links, link)
	}
	if err := malformed(f, "links"); err != nil {
		return nil, err
	}
	return links, nil
}
