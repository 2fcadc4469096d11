// Package pack stores content-addressed objects in immutable, self-contained
// files. Objects that resemble each other are kept as deltas, many to a
// compressed block, and any one of them can be read with a few small reads.
// docs/pack.md describes the format.
package pack
