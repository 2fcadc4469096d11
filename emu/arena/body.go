package arena

import "fmt"

// A Kind is a kind of body.
type Kind uint8

// The kinds of body. All but the player vanish after a while.
const (
	Player Kind = iota + 1
	Coin        // scores when the player touches it
	Heart       // heals
	Mine        // chases the player, and hurts
	Rock        // heavy and harmless
	Shot        // destroys mines and pushes the rest
	Spark       // debris, which touches nothing
)

var kinds = [...]struct {
	name   string
	radius int64  // in pixels
	mass   int64  // relative
	drag   int64  // 256ths of the speed that are lost each frame
	life   uint16 // in frames
}{
	Player: {"player", 8, 4, 10, 0},
	Coin:   {"coin", 5, 1, 3, 30 * frameRate},
	Heart:  {"heart", 6, 1, 3, 12 * frameRate},
	Mine:   {"mine", 7, 3, 3, 25 * frameRate},
	Rock:   {"rock", 15, 16, 0, 90 * frameRate},
	Shot:   {"shot", 2, 1, 0, 45},
	Spark:  {"spark", 1, 1, 16, 20},
}

// String returns the kind's name, as [Machine.Bodies] gives it.
func (k Kind) String() string {
	if k < Player || k > Spark {
		return fmt.Sprintf("kind %d", uint8(k))
	}
	return kinds[k].name
}

func (k Kind) creatable() bool { return k > Player && k <= Spark }

const maxSpeed = 8 * pixel

type body struct {
	ordinal      uint64
	at, velocity vec
	life         uint16 // frames left
	kind         Kind
}

func (b *body) radius() int64 { return kinds[b.kind].radius * pixel }
func (b *body) gone() bool    { return b.life == 0 && b.kind != Player }

// The floor starts below the score.
const top = 16

// confine keeps b within the walls and under the speed limit.
func (b *body) confine() {
	r := b.radius()
	b.at = vec{clamp(b.at.x, r, Width*pixel-r), clamp(b.at.y, top*pixel+r, Height*pixel-r)}
	b.velocity = vec{clamp(b.velocity.x, -maxSpeed, maxSpeed), clamp(b.velocity.y, -maxSpeed, maxSpeed)}
}

// move carries b through one frame, bouncing it off the walls.
func (b *body) move() {
	b.velocity = b.velocity.scale(256-kinds[b.kind].drag, 256)
	free := b.at.add(b.velocity)
	b.at = free
	b.confine()
	if b.at.x != free.x {
		b.velocity.x = -b.velocity.x
	}
	if b.at.y != free.y {
		b.velocity.y = -b.velocity.y
	}
}

func (b *body) touches(c *body) bool {
	d, reach := c.at.sub(b.at), b.radius()+c.radius()
	return d.dot(d) < reach*reach
}

// bounce parts two bodies that touch, keeping their momentum.
func bounce(a, b *body) {
	normal, distance := b.at.sub(a.at).polar()
	ma, mb := kinds[a.kind].mass, kinds[b.kind].mass
	overlap := normal.times(a.radius() + b.radius() - distance)
	a.at = a.at.sub(overlap.scale(mb, ma+mb))
	b.at = b.at.add(overlap.scale(ma, ma+mb))
	if closing := a.velocity.sub(b.velocity).dot(normal) / pixel; closing > 0 {
		impulse := normal.times(closing * 15 / 8)
		a.velocity = a.velocity.sub(impulse.scale(mb, ma+mb))
		b.velocity = b.velocity.add(impulse.scale(ma, ma+mb))
	}
	a.confine()
	b.confine()
}
