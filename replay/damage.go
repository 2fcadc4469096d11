package replay

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel/objects"
)

// A DamageError says what some damage affects, and in which store. It wraps ErrCorrupt.
type DamageError struct {
	Store *Store
	// Name is a branch, or a recording if Branch is empty. It is zero for a page
	// of names, and for what belongs to the store as a whole.
	Name Name
	// Rebuildable says that no frame is affected: [Store.Verify] can repair it.
	Rebuildable bool
	Err         error

	object objects.ID // the description that cannot be read, if that is the damage
}

func (e *DamageError) Error() string {
	if e.Name == (Name{}) {
		return fmt.Sprintf("%s is damaged: %v", e.Store.at, e.Err)
	}
	return fmt.Sprintf("%s is damaged in %s: %v", e.Name, e.Store.at, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }

// damageTo returns err as damage to something in s, unless it says already that
// it is another store's. It returns nil if err is not damage.
func (s *Store) damageTo(name Name, err error) *DamageError {
	if !errors.Is(err, ErrCorrupt) {
		return nil
	}
	var known *DamageError
	if errors.As(err, &known) && known.Store != s {
		return known
	}
	return &DamageError{Store: s, Name: name, Err: err}
}

// LeftOut is the damage beside which some work went on. As an error it wraps
// ErrCorrupt, and means that all the rest was done.
type LeftOut []*DamageError

// Err returns l as an error, or nil if it is empty.
func (l LeftOut) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

// Error gives the first cause in full, and names what else is damaged.
func (l LeftOut) Error() string {
	const most = 10
	if len(l) == 0 {
		return "nothing is damaged"
	}
	var others []string
	for _, d := range l[1:min(len(l), most)] {
		if d.Name != (Name{}) {
			others = append(others, d.Name.String())
		}
	}
	unnamed := len(l) - 1 - len(others)
	if unnamed > 0 {
		others = append(others, fmt.Sprintf("%d more", unnamed))
	}
	if len(others) == 0 {
		return l[0].Error()
	}
	return fmt.Sprintf("%v; also damaged: %s", l[0], strings.Join(others, ", "))
}

func (l LeftOut) Unwrap() []error { return convertAll(l, func(d *DamageError) error { return d }) }

// note adds err to l if it is damage, and otherwise returns it.
func (l *LeftOut) note(s *Store, name Name, err error) error {
	damage := s.damageTo(name, err)
	if damage == nil {
		return err
	}
	*l = append(*l, damage)
	return nil
}

// addNew adds the damage to those names that l does not have yet.
func (l *LeftOut) addNew(more LeftOut) {
	known := map[Name]bool{}
	for _, d := range *l {
		known[d.Name] = true
	}
	for _, d := range more {
		if !known[d.Name] {
			*l = append(*l, d)
		}
	}
}

// An object that a collection has just removed looks like one that is lost. So a
// read that went on beside damage ends with lookAgain, which makes
// [objects.Store.Read] run it again if the store has changed meanwhile. What the
// last run met is real, and its caller drops the error with ignoreLookAgain.
type lookAgainError struct{ LeftOut }

func lookAgain(damage ...LeftOut) error {
	all := slices.Concat(damage...)
	if len(all) == 0 {
		return nil
	}
	return lookAgainError{all}
}

func ignoreLookAgain(err error) error {
	if errors.As(err, new(lookAgainError)) {
		return nil
	}
	return err
}

// warnOfDamage tells the user of damage that does not stop the work.
func (s *Store) warnOfDamage(err error) {
	if s.options.Damaged == nil {
		s.warn("%v", err)
		return
	}
	s.options.Damaged(err)
}

// unlessDamage returns err if it is anything but damage.
func unlessDamage(err error) error {
	if errors.Is(err, ErrCorrupt) {
		return nil
	}
	return err
}
