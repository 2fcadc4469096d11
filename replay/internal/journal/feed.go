package journal

import "sync"

// A Feed hands a journal's records to the goroutine that seals it.
type Feed struct {
	File       string
	base       int64
	sealerDone chan struct{} // closed by Done

	mu      sync.Mutex
	changed *sync.Cond
	records [][]byte
	ended   bool // no record follows
	last    bool // no journal follows
	closed  bool // the Writer has let go of the file
	sealed  bool // the records are in a commit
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

// Done says whether the records were committed. If so, it returns once the file
// may be removed. The sealer calls it once.
func (j *Feed) Done(sealed bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sealed = sealed
	close(j.sealerDone)
	for sealed && !j.closed {
		j.changed.Wait()
	}
}

func (j *Feed) isSealed() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.sealed
}
