package schema

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// A Removal records that the user removed a branch from a recording that has others.
// All of it is in the name of a ref, ".removed/RECORDING/SERIAL/BRANCH/PARENT/FORK",
// so it is kept twice as names are. The ref's target is the recording's header.
type Removal[F ~int64] struct {
	Recording Identity
	Serial    int64 // counts the recording's removals, from 1
	Branch    Identity
	Parent    Identity // zero for none
	Fork      F
}

// RemovalsOf returns the prefix of the refs of a recording's removals, which sort by Serial.
func RemovalsOf(recording Identity) string { return RemovalRefs + recording.String() + "/" }

// Ref returns the name of the removal's ref.
func (r Removal[F]) Ref() string {
	return fmt.Sprintf("%s%015x/%s/%s/%x", RemovalsOf(r.Recording), r.Serial, r.Branch, r.Parent, int64(r.Fork))
}

// ParseRemoval reads what [Removal.Ref] wrote, and returns false for any other name.
func ParseRemoval[F ~int64](ref string) (r Removal[F], ok bool) {
	rest, isRemoval := strings.CutPrefix(ref, RemovalRefs)
	if !isRemoval {
		return r, false
	}
	parts := strings.Split(rest, "/")
	if len(parts) != 5 {
		return r, false
	}
	// A part that cannot be read fails the comparison below.
	serial, _ := strconv.ParseUint(parts[1], 16, 60)
	fork, _ := strconv.ParseUint(parts[4], 16, 61)
	r = Removal[F]{ParseIdentity(parts[0]), int64(serial), ParseIdentity(parts[2]), ParseIdentity(parts[3]), F(fork)}
	return r, r.Ref() == ref
}

// ParseIdentity reads what [Identity.String] wrote. Any other text gives some other Identity.
func ParseIdentity(text string) (id Identity) {
	data, _ := hex.DecodeString(text)
	copy(id[:], data)
	return id
}
