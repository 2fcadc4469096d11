// Package schema defines the objects that describe recordings, and the refs that
// name them. For a recording "run" with one branch:
//
//	"run/"      -> Recording -> Header -> the start state
//	"run/root"  -> Branch    -> its log, keyframes, saves and attachments
//
// It also numbers the kinds of object, for itself and for the other formats.
// Its types are plain values, and are not safe for concurrent change.
//
// The type parameter F is the caller's type for a frame number.
package schema
