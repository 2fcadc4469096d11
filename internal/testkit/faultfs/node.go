package faultfs

import (
	"io/fs"
	"maps"
	"slices"
	"time"
)

// A node is a file or a folder, both as it is now and as it is on the device.
type node struct {
	// For a folder: its entries now, those last synced, and the steps between.
	entries, synced map[string]*node
	changes         []change

	// For a file. Durable is never written to, and data is copied before a
	// write while it is shared with durable or with a clone.
	data, durable []byte
	shared        bool
	dirty         bool
	lo, hi        int // the span of the writes since the last sync
	unlinked      bool
}

// A change atomically drops one name from a folder, adds one, or both.
type change struct {
	drop, add string
	node      *node
}

func (c change) apply(entries map[string]*node) {
	delete(entries, c.drop)
	if c.node != nil {
		entries[c.add] = c.node
	}
}

func newFolder() *node {
	return &node{entries: map[string]*node{}, synced: map[string]*node{}}
}

func (n *node) isFolder() bool { return n.entries != nil }

func (n *node) change(c change) {
	c.apply(n.entries)
	n.changes = append(n.changes, c)
}

func (n *node) sync() {
	for _, c := range n.changes {
		c.apply(n.synced)
	}
	n.changes = nil
	n.durable, n.shared = n.data, true
	n.dirty, n.lo, n.hi = false, 0, 0
}

// setLength makes data private and size bytes long.
func (n *node) setLength(size int) {
	switch {
	case n.shared:
		n.data, n.shared = resized(n.data, size), false
	case size <= len(n.data):
		n.data = n.data[:size]
	default:
		n.data = append(n.data, make([]byte, size-len(n.data))...)
	}
	n.dirty = true
}

func resized(data []byte, size int) []byte {
	out := make([]byte, size)
	copy(out, data)
	return out
}

// size returns the length of all the files at or under n.
func (n *node) size() int64 {
	total := int64(len(n.data))
	for _, child := range n.entries {
		total += child.size()
	}
	return total
}

func sortedNames(entries map[string]*node) []string {
	return slices.Sorted(maps.Keys(entries))
}

type info struct {
	name   string
	size   int64
	folder bool
}

func (n *node) info(name string) info { return info{name, int64(len(n.data)), n.isFolder()} }

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) IsDir() bool        { return i.folder }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.folder {
		return fs.ModeDir | 0o777
	}
	return 0o666
}
