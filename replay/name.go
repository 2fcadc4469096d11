package replay

import (
	"strings"

	"github.com/reel/reel/replay/internal/schema"
)

// MaxName is the length of the longest name: 128 bytes.
const MaxName = schema.MaxName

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
	name, err := schema.ParseName(s)
	return Name(name), err
}

// String returns what ParseName reads.
func (n Name) String() string { return schema.Name(n).String() }

// resolve checks n and fills in the default branch.
func (n Name) resolve() (Name, error) {
	if n.Branch == "" {
		n.Branch = Root
	}
	if err := schema.CheckName("recording", n.Recording); err != nil {
		return n, err
	}
	return n, schema.CheckName("branch", n.Branch)
}

func (n Name) ref() string { return schema.Name(n).Ref() }

// nameOfRef returns the recording that "run/" names, or the branch that "run/root" does.
func nameOfRef(ref string) (name Name, ok bool) {
	text, isRecording := strings.CutSuffix(ref, "/")
	name, err := ParseName(text)
	return name, err == nil && isRecording == (name.Branch == "")
}
