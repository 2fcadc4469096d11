package tail

import "testing"

func TestABufferKeepsTheLastBytes(t *testing.T) {
	b := Buffer{Limit: 4}
	for _, step := range []struct{ write, want string }{{"abc", "abc"}, {"def", "cdef"}, {"", "cdef"}, {"0123456789", "6789"}} {
		n, err := b.Write([]byte(step.write))
		if n != len(step.write) || err != nil || b.String() != step.want {
			t.Errorf("writing %q gave %d, %v and left %q, want %q", step.write, n, err, b.String(), step.want)
		}
	}
}
