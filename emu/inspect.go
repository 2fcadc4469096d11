package emu

// An Inspector is a machine whose world can be looked into. Coordinates are
// those of its picture, if it has one: x to the right and y down.
type Inspector interface {
	// Bodies returns the bodies that exist now, in the order of their creation.
	// The caller may keep the result.
	Bodies() []Body
	// Queries returns the queries that the last Step made, in order. The caller
	// may keep the result.
	Queries() []Query
}

// A Point is a position or a direction in a machine's world.
type Point struct{ X, Y float64 }

// A Box is the rectangle from Min to Max.
type Box struct{ Min, Max Point }

// Union returns the smallest box that holds b and c.
func (b Box) Union(c Box) Box {
	return Box{
		Min: Point{min(b.Min.X, c.Min.X), min(b.Min.Y, c.Min.Y)},
		Max: Point{max(b.Max.X, c.Max.X), max(b.Max.Y, c.Max.Y)},
	}
}

// A Body is one thing in a machine's world.
type Body struct {
	// Ordinal counts the bodies created before this one. It is never reused,
	// and does not change when other bodies are destroyed.
	Ordinal  uint64
	Kind     string
	Position Point
	Velocity Point
	Bounds   Box
}

// A Query is a ray that was cast during a frame.
type Query struct {
	Label    string
	From, To Point
	// Hits are in order of distance from From.
	Hits []Hit
}

// A Hit is where a query met a body.
type Hit struct {
	Body uint64 // the body's Ordinal
	At   Point
}
