package ring

// A deque is a queue of bytes that grows at the back and shrinks at either
// end. It is made of pages, so that it takes memory as it fills and never needs
// a second copy of itself to grow.
type deque struct {
	pageSize    int
	first, last *page
	start       int // the offset of the first byte in first
	size        int
	free        *page
	used, spare int // pages in the queue, and on the free list
}

type page struct {
	prev, next *page
	data       []byte
}

const pageOverhead = 48 // a page value, as the allocator rounds it

func (d *deque) cost(pages int) int { return pages * (d.pageSize + pageOverhead) }

// pagesWith returns how many pages would be in use with n more bytes.
func (d *deque) pagesWith(n int) int { return (d.start + d.size + n + d.pageSize - 1) / d.pageSize }

func (d *deque) pushBack(b []byte) {
	for len(b) > 0 {
		if d.pagesWith(1) > d.used {
			d.grow()
		}
		n := copy(d.last.data[(d.start+d.size)%d.pageSize:], b)
		d.size += n
		b = b[n:]
	}
}

func (d *deque) grow() {
	p := d.free
	if p == nil {
		p = &page{data: make([]byte, d.pageSize)}
	} else {
		d.free = p.next
		d.spare--
	}
	p.prev, p.next = d.last, nil
	if d.last == nil {
		d.first = p
	} else {
		d.last.next = p
	}
	d.last = p
	d.used++
}

// popBack moves the last len(b) bytes into b.
func (d *deque) popBack(b []byte) {
	for len(b) > 0 {
		end := (d.start+d.size-1)%d.pageSize + 1
		n := min(len(b), end)
		copy(b[len(b)-n:], d.last.data[end-n:end])
		b = b[:len(b)-n]
		d.size -= n
		if n == end || d.size == 0 {
			d.release(d.last)
		}
	}
}

// peekFront copies the first len(b) bytes into b.
func (d *deque) peekFront(b []byte) {
	for p, at := d.first, d.start; len(b) > 0; p, at = p.next, 0 {
		b = b[copy(b, p.data[at:]):]
	}
}

func (d *deque) dropFront(n int) {
	d.size -= n
	d.start += n
	for d.used > 0 && (d.start >= d.pageSize || d.size == 0) {
		d.start -= d.pageSize
		d.release(d.first)
	}
}

// release moves the first or the last page to the free list.
func (d *deque) release(p *page) {
	switch d.used--; {
	case d.used == 0:
		d.first, d.last, d.start = nil, nil, 0
	case p == d.first:
		d.first, p.next.prev = p.next, nil
	default:
		d.last, p.prev.next = p.prev, nil
	}
	p.prev, p.next, d.free = nil, d.free, p
	d.spare++
}

// shed gives up spare pages until all the pages take at most limit bytes.
func (d *deque) shed(limit int) {
	for d.spare > 0 && d.cost(d.used+d.spare) > limit {
		d.free = d.free.next
		d.spare--
	}
}
