package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const sector = 512

// Clone returns an independent copy, in which the same things are unsynced.
// Like the results of Kill and Crash it keeps the capacity and IgnoreSync, has
// no hook, and counts Ops and Peak afresh.
func (f *FS) Clone() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.successor(f.root.clone(map[*node]*node{}))
}

// Kill returns what the death of the process leaves: all that was written,
// with the same things unsynced. Every later operation on f fails.
func (f *FS) Kill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dead = true
	return f.successor(f.root.clone(map[*node]*node{}))
}

// Crash returns what a power cut leaves. With seed 0 nothing unsynced
// survives; other seeds keep, drop or tear each unsynced thing. Every later
// operation on f fails, but Crash may be called again with another seed.
func (f *FS) Crash(seed uint64) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dead = true
	cut := powerCut{folders: map[*node]bool{}}
	if seed != 0 {
		cut.rng = rand.New(rand.NewPCG(seed, 0x6661756c746673))
	}
	return f.successor(cut.folder(f.root))
}

func (f *FS) successor(root *node) *FS {
	size := root.size()
	return &FS{root: root, ignoreSync: f.ignoreSync, capacity: f.capacity, size: size, peak: size}
}

func (n *node) clone(done map[*node]*node) *node {
	if n == nil || done[n] != nil {
		return done[n]
	}
	n.shared = true
	c := *n
	done[n] = &c
	c.entries, c.synced, c.changes = maps.Clone(n.entries), maps.Clone(n.synced), slices.Clone(n.changes)
	for name, child := range n.entries {
		c.entries[name] = child.clone(done)
	}
	for name, child := range n.synced {
		c.synced[name] = child.clone(done)
	}
	for i := range c.changes {
		c.changes[i].node = c.changes[i].node.clone(done)
	}
	return &c
}

// A powerCut decides what reached the device.
type powerCut struct {
	rng     *rand.Rand // nil when nothing unsynced did
	folders map[*node]bool
}

// A fate is what becomes of one node's unsynced changes.
type fate int

const (
	lost fate = iota
	kept
	prefix
	scattered
	fates
)

func (p powerCut) fate() fate {
	if p.rng == nil {
		return lost
	}
	return fate(p.rng.IntN(int(fates)))
}

func (p powerCut) folder(n *node) *node {
	p.folders[n] = true
	entries := maps.Clone(n.synced)
	for _, c := range p.changes(n.changes) {
		c.apply(entries)
	}
	out := newFolder()
	for _, name := range sortedNames(entries) {
		switch child := entries[name]; {
		case !child.isFolder():
			data := p.bytes(child)
			out.entries[name] = &node{data: data, durable: data, shared: true}
		case !p.folders[child]: // half of a move can leave a folder in two places
			out.entries[name] = p.folder(child)
		}
	}
	out.synced = maps.Clone(out.entries)
	return out
}

func (p powerCut) changes(all []change) []change {
	switch p.fate() {
	case kept:
		return all
	case prefix:
		return all[:p.rng.IntN(len(all)+1)]
	case scattered:
		return slices.DeleteFunc(slices.Clone(all), func(change) bool { return p.rng.IntN(2) == 0 })
	}
	return nil
}

func (p powerCut) bytes(n *node) []byte {
	if !n.dirty {
		return n.durable
	}
	switch p.fate() {
	case kept:
		n.shared = true
		return n.data
	case prefix:
		end := min(n.lo+p.rng.IntN(n.hi-n.lo+1), len(n.data))
		size := len(n.data)
		if p.rng.IntN(2) == 0 {
			size = max(end, len(n.durable))
		}
		out := resized(n.durable, size)
		copy(out, n.data[:end])
		return out
	case scattered:
		out := resized(n.durable, len(n.data))
		for at := n.lo / sector * sector; at < min(n.hi, len(out)); at += sector {
			if p.rng.IntN(2) == 0 {
				copy(out[at:min(at+sector, len(out))], n.data[at:])
			}
		}
		return out
	}
	return n.durable
}
