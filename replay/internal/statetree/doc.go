// Package statetree is the stored form of a machine's state, and the one way to
// put, read, copy and check one.
//
// A state of up to [MaxWhole] bytes is one object. A larger one is cut into pieces
// of a few KiB, under a tree of nodes, and its ID is that of the root:
//
//	level 2                  root
//	level 1         node              node
//	level 0   piece … piece     piece … piece
//
// Where the cuts fall depends on the state's bytes alone. So equal states have equal
// IDs, and two that differ in one byte share all but one piece and the nodes above it.
//
// Format 1 stored large states whole. Those are read and copied as they are.
package statetree
