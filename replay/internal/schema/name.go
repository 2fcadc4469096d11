package schema

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxName is the length of the longest name, in bytes.
const MaxName = 128

// ErrBadName means that a name breaks the rules of [CheckName] or [CheckAttachmentName].
var ErrBadName = errors.New("bad name")

// A Name names a branch or, if Branch is empty, a recording.
type Name struct{ Recording, Branch string }

// ParseName reads "RECORDING" or "RECORDING/BRANCH".
func ParseName(s string) (Name, error) {
	recording, branch, both := strings.Cut(s, "/")
	err := CheckName("recording", recording)
	if err == nil && both {
		err = CheckName("branch", branch)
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

// CheckName fails with ErrBadName unless name can name a recording or a branch.
// What says which of the two, for the message.
func CheckName(what, name string) error {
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

// WithSuffix returns name and suffix, with name cut short if both do not fit.
func WithSuffix(name, suffix string) string {
	return strings.ToValidUTF8(name[:min(len(name), MaxName-len(suffix))], "") + suffix
}

// CheckAttachmentName makes sure that a name is safe to use as a file's.
func CheckAttachmentName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsAny(name, "/\\\x00") {
		return fmt.Errorf("%w: %.64q cannot name an attachment, which takes a file name without a folder", ErrBadName, name)
	}
	return nil
}
