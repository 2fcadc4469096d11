// Package tail keeps the end of a stream, such as what a child process printed
// last, for an error message.
package tail

// A Buffer keeps the last Limit bytes that were written to it. With a Limit of
// 4, writing "abc" and then "def" leaves "cdef". It is not safe for concurrent use.
type Buffer struct {
	Limit int
	kept  []byte
}

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.kept = append(b.kept, p...)
	b.kept = b.kept[max(len(b.kept)-b.Limit, 0):]
	return len(p), nil
}

// String returns the bytes that are kept.
func (b *Buffer) String() string { return string(b.kept) }
