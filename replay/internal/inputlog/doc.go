// Package inputlog is the stored form of a branch's log. An [Entry] is encoded as
// a [Row], and rows are gathered into a chain of [Chunk] objects. Its types are
// plain values, and are not safe for concurrent change.
//
// The type parameter F is the caller's type for a frame number.
package inputlog
