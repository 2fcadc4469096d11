package wire

import (
	"fmt"
	"maps"
	"slices"
)

// A Tag says what a field holds.
type Tag int

// Fields builds a sequence of tagged fields: each a tag, a length and a value.
// A field whose value is zero or empty is left out.
type Fields []byte

// Raw adds a field, even an empty one.
func (f *Fields) Raw(tag Tag, value []byte) { *f = AppendBytes(AppendInt(*f, tag), value) }

// Text adds a string.
func (f *Fields) Text(tag Tag, s string) {
	if s != "" {
		f.Raw(tag, []byte(s))
	}
}

// Int adds a number.
func (f *Fields) Int(tag Tag, n int64) {
	if n != 0 {
		f.Raw(tag, AppendInt(nil, n))
	}
}

// Flag adds an empty field if set is true.
func (f *Fields) Flag(tag Tag, set bool) {
	if set {
		f.Raw(tag, nil)
	}
}

// Map adds a map of strings, in the order of its keys.
func (f *Fields) Map(tag Tag, m map[string]string) {
	if len(m) > 0 {
		f.Raw(tag, AppendMap(nil, m))
	}
}

// AppendMap appends keys and values in turn, in the order of the keys.
func AppendMap(dst []byte, m map[string]string) []byte {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		dst = AppendBytes(AppendBytes(dst, key), m[key])
	}
	return dst
}

// Map reads all that is left as what AppendMap wrote. It returns nil for nothing.
func (r *Reader) Map() map[string]string {
	if !r.More() {
		return nil
	}
	m := map[string]string{}
	for r.More() {
		key := r.Text()
		m[key] = r.Text()
	}
	return m
}

// ReadFields calls read with each field's tag and a Reader of its value. It
// returns the fields for which read returned false, so that a rewrite can keep
// what it does not know.
func ReadFields(b []byte, read func(Tag, *Reader) bool) (unknown Fields, err error) {
	r := NewReader(b)
	for r.More() {
		tag := Tag(r.Int(1 << 30))
		value := r.Bytes()
		if r.err != nil {
			break
		}
		if v := NewReader(value); !read(tag, v) {
			unknown.Raw(tag, value)
		} else if err := v.Done(); err != nil {
			return nil, fmt.Errorf("field %d: %w", tag, err)
		}
	}
	return unknown, r.Done()
}
