// Package frametable maps frames to objects, in trees of pages that forks share.
// A [Table] is read in place. [Table.Splice] and [Sieve.Sift] write a new one.
//
// The type parameter F is the caller's type for a frame number.
package frametable
