package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Notes are a branch's keys and values, in a form that two stores can merge and that a
// fork can cut. A branch on which "score" was set to 1 at frame 10, and to 2 at frame 50, has
//
//	Current  score: 2, from frame 50
//	Past     score: 1, from frame 10 until frame 50
type Notes[F ~int64] struct {
	Current map[Key]Note[F]
	// Past has the latest of the values that were replaced. The earlier ones are in
	// the table behind [LinkPastNotes].
	Past []PastNote[F]
}

// A Key names a note.
type Key struct {
	Space Space
	Name  string
}

// A Space keeps the keys of one use apart from the others. Notes of any space
// are merged and inherited alike, known or not.
type Space byte

// SpaceMeta holds a branch's metadata.
const SpaceMeta Space = 'm'

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Space, b.Space), strings.Compare(a.Name, b.Name))
}

// A Note is what a key holds now.
type Note[F ~int64] struct {
	Value string // empty if the key was removed
	Frame F      // from which it has had this value
	First F      // at which it got its first value
	Stamp        // of the change that set it
	// Seen has the last change by each other author that this one came after, the
	// latest first. It tells a change on one side from changes on both.
	Seen []Stamp
}

// A Stamp says who made a change, and when. The zero Stamp is that of a value that a
// fork has inherited, which is the same in every store.
type Stamp struct {
	Author Author
	Time   int64 // Unix nanoseconds, and past that of every change that it came after
}

// A PastNote is a value that a key had at Frame and up to the frame before Until.
type PastNote[F ~int64] struct {
	Key
	Value        string
	Frame, Until F
}

// A Change sets a key from a frame on, or with an empty value removes it.
type Change[F ~int64] struct {
	Key
	Value string
	Frame F
	Stamp
}

// maxSeen bounds a note's Seen. A change that is older than all of a full list passes
// for seen, which can cost the notice of a conflict and never decides one.
const maxSeen = 16

// Clone returns a copy that can be changed without changing n.
func (n *Notes[F]) Clone() Notes[F] { return Notes[F]{maps.Clone(n.Current), slices.Clone(n.Past)} }

// Values returns the keys of a space that have a value, or nil if none has.
func (n *Notes[F]) Values(space Space) (values map[string]string) {
	for key, note := range n.Current {
		if key.Space != space || note.Value == "" {
			continue
		}
		if values == nil {
			values = map[string]string{}
		}
		values[key.Name] = note.Value
	}
	return values
}

func (n *Notes[F]) put(key Key, note Note[F]) {
	if n.Current == nil {
		n.Current = map[Key]Note[F]{}
	}
	n.Current[key] = note
}

// Apply makes a change. Removing a key that was never there is none.
func (n *Notes[F]) Apply(c Change[F]) {
	old, had := n.Current[c.Key]
	same := old.Value == c.Value
	if same && (!had || old.Author == c.Author) {
		return
	}
	note := Note[F]{Value: c.Value, Frame: c.Frame, First: c.Frame, Stamp: c.Stamp}
	if had {
		note.Time = max(note.Time, old.Time+1, old.Time) // which holds at the end of time too
		note = n.replace(c.Key, old, note)
	}
	n.put(c.Key, note)
}

// replace returns later as the successor of earlier, which it adds to the past.
func (n *Notes[F]) replace(key Key, earlier, later Note[F]) Note[F] {
	later.First = min(later.First, earlier.First)
	if earlier.Frame < later.Frame {
		n.Past = append(n.Past, PastNote[F]{key, earlier.Value, earlier.Frame, later.Frame})
	}
	later.see(earlier)
	return later
}

// see adds to Seen another note's change, and all that it came after.
func (n *Note[F]) see(other Note[F]) {
	all := slices.Concat(n.Seen, other.Seen, []Stamp{other.Stamp})
	slices.SortFunc(all, func(a, b Stamp) int { return compareStamps(b, a) })
	n.Seen = nil
	for _, s := range all {
		if !n.knows(s) {
			n.Seen = append(n.Seen, s)
		}
	}
}

func compareStamps(a, b Stamp) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Author, b.Author))
}

// knows reports whether the note is a change, or came after it.
func (n *Note[F]) knows(s Stamp) bool {
	covers := func(seen Stamp) bool { return seen.Author == s.Author && seen.Time >= s.Time }
	forgotten := len(n.Seen) >= maxSeen && s.Time <= n.Seen[len(n.Seen)-1].Time
	return s == Stamp{} || forgotten || covers(n.Stamp) || slices.ContainsFunc(n.Seen, covers)
}

// A Conflict is a key that two copies of a branch had each changed, to different values.
type Conflict struct {
	Key
	Kept, Lost string
}

// Merge takes in the notes of another copy of the branch, which is no longer than this
// one. Each key gets its latest value. The conflicts are sorted by key.
//
// Format 1 does not say who changed a key. Two values from then are taken for a
// conflict only if the copies are equally long, as sameEnd says.
func (n *Notes[F]) Merge(other *Notes[F], sameEnd bool) (conflicts []Conflict) {
	taken := map[Key]bool{}
	for _, key := range slices.SortedFunc(maps.Keys(other.Current), compareKeys) {
		theirs := other.Current[key]
		ours, had := n.Current[key]
		undated := ours.Author == Unknown && theirs.Author == Unknown
		if !had {
			taken[key] = true
			n.put(key, theirs)
		}
		if !had || undated && ours.Value == theirs.Value {
			continue
		}
		earlier, later := theirs, ours
		if cmp.Or(compareStamps(ours.Stamp, theirs.Stamp), strings.Compare(ours.Value, theirs.Value)) < 0 {
			earlier, later, taken[key] = ours, theirs, true
		}
		known := later.knows(earlier.Stamp)
		if earlier.Value != later.Value && (!known || undated && sameEnd) {
			conflicts = append(conflicts, Conflict{key, later.Value, earlier.Value})
		}
		if known && !taken[key] {
			later.see(earlier) // its past is here already
		} else {
			later = n.replace(key, earlier, later)
		}
		n.put(key, later)
	}
	for _, p := range other.Past {
		if taken[p.Key] {
			n.Past = append(n.Past, p)
		}
	}
	n.SortPast()
	return conflicts
}

// SortPast puts Past in the order of Until, and drops what it has twice.
func (n *Notes[F]) SortPast() {
	slices.SortFunc(n.Past, func(a, b PastNote[F]) int {
		return cmp.Or(cmp.Compare(a.Until, b.Until), compareKeys(a.Key, b.Key), cmp.Compare(a.Frame, b.Frame), strings.Compare(a.Value, b.Value))
	})
	n.Past = slices.Compact(n.Past)
}

// SameChanges reports whether two copies have seen the same changes to each key.
func (n *Notes[F]) SameChanges(other *Notes[F]) bool {
	return maps.EqualFunc(n.Current, other.Current, func(a, b Note[F]) bool {
		return a.Value == b.Value && a.Stamp == b.Stamp && slices.Equal(a.Seen, b.Seen)
	})
}

// A Rewind works out the notes that a fork inherits: those that held at its frame.
type Rewind[F ~int64] struct {
	// Notes are the fork's, as far as they are known.
	Notes[F]
	frame F
	// sought has the first frame of each key whose value at the frame is not known yet.
	sought map[Key]F
}

// RewindTo starts a Rewind with all that n itself holds.
func (n *Notes[F]) RewindTo(frame F) *Rewind[F] {
	r := &Rewind[F]{frame: frame, sought: map[Key]F{}}
	for key, note := range n.Current {
		if note.Frame <= frame {
			r.put(key, Note[F]{Value: note.Value, Frame: note.Frame, First: note.First})
		} else if note.First <= frame {
			r.sought[key] = note.First
		}
	}
	r.Add(n.Past)
	return r
}

// Add takes in more of the branch's past.
func (r *Rewind[F]) Add(past []PastNote[F]) {
	for _, p := range past {
		first, sought := r.sought[p.Key]
		if p.Until <= r.frame {
			r.Past = append(r.Past, p)
		} else if sought && p.Frame <= r.frame {
			r.put(p.Key, Note[F]{Value: p.Value, Frame: p.Frame, First: min(first, p.Frame)})
			delete(r.sought, p.Key)
		}
	}
}

// Done reports whether each key's value at the frame is known.
func (r *Rewind[F]) Done() bool { return len(r.sought) == 0 }
