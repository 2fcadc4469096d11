// Package backend declares one type, which users know as objects.Location.
//
// The backends themselves are in internal/storage/backend, the only package
// that imports this one. The type stays here because a type's path is part of
// its identity, and so of the released API.
package backend

// A Location is where a store is, or will be. Making one touches nothing.
type Location struct {
	name   string
	opener any
}

// At returns a Location that is shown as name, and opened with opener.
func At(name string, opener any) Location { return Location{name, opener} }

// OpenerOf returns what l was made with, or nil for the zero Location.
func OpenerOf(l Location) any { return l.opener }

// String returns the location as a user would write it.
func (l Location) String() string { return l.name }
