package replay

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxName is the length of the longest name, in bytes.
const MaxName = 128

// Root is the name of a recording's first branch.
const Root = "root"

// A Name names a branch. An empty Branch stands for Root, or, where a function
// says so, for the whole recording.
//
// Each part has 1 to MaxName bytes of printable UTF-8 without "/", "\" or "@",
// does not start with "." or "-", and neither starts nor ends with a space.
type Name struct{ Recording, Branch string }

// ParseName reads "RECORDING" or "RECORDING/BRANCH".
func ParseName(s string) (Name, error) {
	recording, branch, both := strings.Cut(s, "/")
	err := checkName("recording", recording)
	if err == nil && both {
		err = checkName("branch", branch)
	}
	if err != nil {
		return Name{}, err
	}
	return Name{recording, branch}, nil
}

// String returns what ParseName reads.
func (n Name) String() string {
	if n.Branch == "" {
		return n.Recording
	}
	return n.Recording + "/" + n.Branch
}

// resolve checks n and fills in the default branch.
func (n Name) resolve() (Name, error) {
	if n.Branch == "" {
		n.Branch = Root
	}
	if err := checkName("recording", n.Recording); err != nil {
		return n, err
	}
	return n, checkName("branch", n.Branch)
}

func checkName(what, name string) error {
	var why string
	switch {
	case name == "":
		why = "is empty"
	case len(name) > MaxName:
		return fmt.Errorf("%w: the %s name %.24q... has %d bytes, and the limit is %d", ErrBadName, what, name, len(name), MaxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		why = "has a character that cannot be printed"
	case strings.ContainsAny(name, `/\@`):
		why = `may not contain "/", "\" or "@"`
	case name[0] == '.' || name[0] == '-':
		why = `may not start with "." or "-"`
	case strings.TrimSpace(name) != name:
		why = "may not start or end with a space"
	default:
		return nil
	}
	return fmt.Errorf("%w: the %s name %q %s", ErrBadName, what, name, why)
}

// withSuffix returns name and suffix, with name cut short if both do not fit.
func withSuffix(name, suffix string) string {
	return strings.ToValidUTF8(name[:min(len(name), MaxName-len(suffix))], "") + suffix
}

// The refs of a recording sort together, its own first.
func recordingRef(recording string) string { return recording + "/" }
func (n Name) ref() string                 { return n.Recording + "/" + n.Branch }

// identityRef finds a recording by identity. The recording's name follows it.
func identityRef(id identity) string { return identityRefs + id.String() + "/" }

const (
	identityRefs = ".id/"
	settingRefs  = ".setting/"
	evictionsRef = ".evictions"
)

// isStoreRef reports whether a ref belongs to the store itself: it starts with a
// dot, which no recording's name can, and a letter.
func isStoreRef(ref string) bool {
	return len(ref) > 1 && ref[0] == '.' && 'a' <= ref[1] && ref[1] <= 'z'
}

// An identity tells recordings, and branches, apart whatever they are named.
type identity [12]byte

func newIdentity() (id identity) {
	_, _ = rand.Read(id[:]) // documented never to fail
	return id
}

func (id identity) String() string { return hex.EncodeToString(id[:]) }
