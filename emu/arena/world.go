package arena

import "github.com/reel/reel/emu/pad"

const (
	frameRate = 60

	thrust       = pixel / 8
	minePull     = pixel / 96
	shotSpeed    = 5 * pixel
	reloadFrames = 14
	shieldFrames = 60

	coinScore  = 10
	mineScore  = 5
	mineDamage = 20
	heartHeal  = 25

	// crowd is the number of bodies past which operations, shots and sparks
	// add no more, so that there is always room for the game's own.
	crowd = maxBodies - 16
)

// A world is the game's state, read out of RAM.
type world struct {
	frame       uint64
	nextOrdinal uint64
	random      uint32
	score, best uint32
	health      int
	facing      uint8 // an index in compass
	shield      uint8 // frames for which mines do no harm
	reload      uint8 // frames until the next shot
	blip        blip
	blipLeft    uint8
	count       int
	bodies      [maxBodies]body
}

func (w *world) live() []body  { return w.bodies[:w.count] }
func (w *world) player() *body { return &w.bodies[0] }

func (w *world) powerOn() {
	*w = world{random: 0x5eed}
	w.newRound()
}

func (w *world) newRound() {
	w.count, w.score, w.health = 0, 0, MaxHealth
	w.facing, w.shield, w.reload = 0, shieldFrames, 0
	w.create(Player, vec{Width / 2 * pixel, (top + Height) / 2 * pixel}, vec{})
	for _, kind := range []Kind{Rock, Rock, Rock, Coin, Coin, Coin, Coin, Coin, Mine, Mine} {
		w.spawn(kind)
	}
}

// roll returns a number from 0 to n-1.
func (w *world) roll(n int64) int64 {
	w.random = w.random*1664525 + 1013904223
	return int64(w.random) * n >> 32
}

func (w *world) create(kind Kind, at, velocity vec) {
	if w.count == maxBodies {
		return
	}
	b := &w.bodies[w.count]
	*b = body{kind: kind, ordinal: w.nextOrdinal, at: at, velocity: velocity, life: kinds[kind].life}
	b.confine()
	w.count++
	w.nextOrdinal++
}

// spawn creates a drifting body somewhere away from the player.
func (w *world) spawn(kind Kind) {
	const clearance = 64 * pixel
	at := vec{w.roll(Width * pixel), top*pixel + w.roll((Height-top)*pixel)}
	if d := at.sub(w.player().at); d.dot(d) < clearance*clearance {
		at.x = (at.x + Width/2*pixel) % (Width * pixel)
	}
	w.create(kind, at, vec{w.roll(pixel) - pixel/2, w.roll(pixel) - pixel/2})
}

func (w *world) step(held pad.Buttons) {
	w.frame++
	for _, timer := range []*uint8{&w.shield, &w.reload, &w.blipLeft} {
		*timer -= min(*timer, 1)
	}
	w.steer(held)
	for i := range w.live() {
		b := &w.bodies[i]
		if b.kind == Mine {
			toward, _ := w.player().at.sub(b.at).polar()
			b.velocity = b.velocity.add(toward.times(minePull))
		}
		b.move()
		b.life -= min(b.life, 1)
	}
	for i, n := 0, w.count; i < n; i++ {
		a := &w.bodies[i]
		for j := i + 1; j < n && a.kind != Spark; j++ {
			if b := &w.bodies[j]; a.touches(b) && b.kind != Spark && !a.gone() && !b.gone() {
				w.meet(a, b)
			}
		}
	}
	w.sweep()
	w.best = max(w.best, w.score)
	if w.health <= 0 {
		w.newRound()
		w.play(blipOver)
	}
	w.replenish()
}

func (w *world) steer(held pad.Buttons) {
	axis := func(less, more pad.Buttons) int { return 1 + int(min(held&more, 1)) - int(min(held&less, 1)) }
	headings := [3][3]int8{{5, 6, 7}, {4, -1, 0}, {3, 2, 1}}
	p := w.player()
	if heading := headings[axis(pad.Up, pad.Down)][axis(pad.Left, pad.Right)]; heading >= 0 {
		w.facing = uint8(heading)
		p.velocity = p.velocity.add(compass[heading].times(thrust))
	}
	if held&pad.B != 0 {
		p.velocity = p.velocity.scale(7, 8)
	}
	if held&pad.A != 0 && w.reload == 0 && w.count < crowd {
		aim := compass[w.facing]
		w.create(Shot, p.at.add(aim.times(p.radius())), aim.times(shotSpeed))
		w.reload = reloadFrames
		w.play(blipShot)
	}
}

// meet settles what happens when two bodies touch.
func (w *world) meet(a, b *body) {
	if a.kind > b.kind {
		a, b = b, a
	}
	switch [2]Kind{a.kind, b.kind} {
	case [2]Kind{Player, Shot}:
	case [2]Kind{Player, Coin}:
		b.life = 0
		w.score += coinScore
		w.play(blipCoin)
	case [2]Kind{Player, Heart}:
		b.life = 0
		w.health = min(w.health+heartHeal, MaxHealth)
		w.play(blipHeart)
	case [2]Kind{Player, Mine}:
		bounce(a, b)
		if w.shield == 0 {
			w.health -= mineDamage
			w.shield = shieldFrames
			w.explode(b)
		}
	case [2]Kind{Mine, Shot}:
		b.life = 0
		w.score += mineScore
		w.explode(a)
	default:
		bounce(a, b)
		if b.kind == Shot {
			b.life = 0
		}
	}
}

func (w *world) explode(b *body) {
	b.life = 0
	w.play(blipBlast)
	for _, way := range compass {
		if w.count < crowd {
			w.create(Spark, b.at, way.times(pixel+w.roll(2*pixel)))
		}
	}
}

// sweep removes the bodies that are gone, keeping the order of the rest.
func (w *world) sweep() {
	kept := 0
	for i := range w.live() {
		if !w.bodies[i].gone() {
			w.bodies[kept] = w.bodies[i]
			kept++
		}
	}
	w.count = kept
}

// replenish replaces what was taken. Mines grow in number with the score.
func (w *world) replenish() {
	var have [len(kinds)]uint32
	for i := range w.live() {
		have[w.bodies[i].kind]++
	}
	want := func(kind Kind, n uint32, every uint64) {
		if have[kind] < n && w.frame%every == 0 {
			w.spawn(kind)
		}
	}
	want(Coin, 5, 20)
	want(Rock, 3, 45)
	want(Mine, min(3+w.score/100, 7), 90)
	if w.health < MaxHealth {
		want(Heart, 1, 8*frameRate)
	}
}
