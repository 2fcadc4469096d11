package journal

import "sync"

// A Feed hands a journal's durable records to the goroutine that seals it.
type Feed struct {
	File string
	base int64

	mu      sync.Mutex
	changed *sync.Cond
	records [][]byte
	ended   bool
	last    bool // no journal follows
}

func (j *Feed) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	j.changed.Broadcast()
}

// Record waits for the nth record, and returns false if there will be none.
func (j *Feed) Record(n int) ([]byte, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for n >= len(j.records) && !j.ended {
		j.changed.Wait()
	}
	if n < len(j.records) {
		return j.records[n], true
	}
	return nil, false
}

// Last reports whether the journal has ended, and none follows it.
func (j *Feed) Last() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}
