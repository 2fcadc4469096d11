package movie

import (
	"fmt"
	"slices"
	"strings"
)

// A Field is a header line: a key, a space and a value.
type Field struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Fields is a header. Keys may repeat, and their letter case is ignored.
type Fields []Field

// maxFields leaves room for a long movie's subtitles, which .fm2 keeps here.
const maxFields = 1 << 16

func cutWord(line string) (word, rest string) {
	if i := strings.IndexFunc(line, blank); i >= 0 {
		return line[:i], strings.TrimLeftFunc(line[i:], blank)
	}
	return line, ""
}

// isPaddedField reports whether a line's zero bytes are all after its key. Emulators
// copy such values whole from a field of fixed width in the ROM.
func isPaddedField(line string) bool {
	key, _ := cutWord(strings.TrimRight(line, "\x00"))
	return !strings.ContainsAny(key, "\x00|")
}

func (fs *Fields) addLine(line string) error {
	if len(*fs) == maxFields {
		return fmt.Errorf("the header is %w: the limit is %d lines", ErrTooLarge, maxFields)
	}
	key, value := cutWord(line)
	*fs = append(*fs, Field{key, value})
	return nil
}

func (f Field) is(key string) bool { return strings.EqualFold(f.Key, key) }

// Get returns the first value of key, or "". It takes the "?" that
// stable-retro writes for an unknown value as absent.
func (fs Fields) Get(key string) string {
	for _, f := range fs {
		if f.is(key) && f.Value != "?" {
			return f.Value
		}
	}
	return ""
}

func (fs Fields) flag(key string) bool {
	v := fs.Get(key)
	return v != "" && v != "0" && !strings.EqualFold(v, "false")
}

// set gives key a value, in its old place if it has one. It ignores "".
func (fs *Fields) set(key, value string) {
	if value == "" {
		return
	}
	if i := slices.IndexFunc(*fs, func(f Field) bool { return f.is(key) }); i >= 0 {
		(*fs)[i] = Field{key, value}
		return
	}
	*fs = append(*fs, Field{key, value})
}

// fallBack gives key a value if it has none.
func (fs *Fields) fallBack(key, value string) {
	if fs.Get(key) == "" {
		fs.set(key, value)
	}
}

// except returns a copy without the keys.
func (fs Fields) except(keys ...string) Fields {
	return slices.DeleteFunc(slices.Clone(fs), func(f Field) bool { return slices.ContainsFunc(keys, f.is) })
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ", "\x00", " ")

func (fs Fields) text(newline string) string {
	var b strings.Builder
	for _, f := range fs {
		b.WriteString(oneLine.Replace(f.Key+" "+f.Value) + newline)
	}
	return strings.ToValidUTF8(b.String(), "\ufffd") // or it could not be read back
}
