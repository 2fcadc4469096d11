// Package journal holds the frames that a recorder has taken and that are not in a
// pack yet. A recorder pushes items on a [Queue], and a [Writer] appends them to
// files. Any process reads such a file as a [Segment]. To seal a journal is to move
// what it holds into packs and delete it, which is the caller's work. What cannot
// be sealed is a [Loss].
//
// The type parameter F is the caller's type for a frame number.
package journal
