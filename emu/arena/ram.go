package arena

import "encoding/binary"

// Offsets in RAM. Numbers are little-endian. Positions are in whole pixels,
// from the top left; each has two bytes of fraction just before it, except for
// the target's. Bytes that are not listed are the game's own.
const (
	AtScore     = 0  // uint32
	AtHealth    = 4  // uint8, up to MaxHealth
	AtBodyCount = 5  // uint8
	AtTargetX   = 8  // int16: the nearest coin, or the player if there is none
	AtTargetY   = 10 // int16
	AtBest      = 12 // uint32: the best score since power-on
	AtDanger    = 16 // 8 uint8s, clockwise from the right: pixels to a mine along each feeler, or 255
	AtBodies    = 64 // BodySize bytes for each body, in the order of creation

	AtPlayerX = AtBodies + BodyX // the player is always the first body
	AtPlayerY = AtBodies + BodyY
)

// Offsets within a body's record in RAM, and the record's size.
const (
	BodyX       = 2  // int16
	BodyY       = 6  // int16
	BodyVX      = 8  // int32, in 65,536ths of a pixel a frame
	BodyVY      = 12 // int32
	BodyOrdinal = 16 // uint64
	BodyKind    = 24 // uint8: a Kind
	BodySize    = 32
)

// MaxHealth is the player's health at the start of a round.
const MaxHealth = 100

const (
	atFacing   = 6
	atShield   = 7
	atFrame    = 24
	atOrdinal  = 32
	atRandom   = 40
	atReload   = 44
	atBlip     = 45
	atBlipLeft = 46
	bodyLife   = 26

	maxBodies = 64
	ramSize   = AtBodies + maxBodies*BodySize
)

var le = binary.LittleEndian

type ram [ramSize]byte

func (r *ram) frame() uint64 { return le.Uint64(r[atFrame:]) }

// load reads the world from RAM, which may hold anything, and leaves every
// value within the range that the rules expect.
func (w *world) load(r *ram) {
	w.frame = r.frame()
	w.nextOrdinal = le.Uint64(r[atOrdinal:])
	w.random = le.Uint32(r[atRandom:])
	w.score, w.best = le.Uint32(r[AtScore:]), le.Uint32(r[AtBest:])
	w.health = min(int(r[AtHealth]), MaxHealth)
	w.facing = r[atFacing] % uint8(len(compass))
	w.shield, w.reload = r[atShield], r[atReload]
	w.blip, w.blipLeft = blip(r[atBlip])%blips, min(r[atBlipLeft], blipFrames)

	w.count = 0
	for i := range min(max(int(r[AtBodyCount]), 1), maxBodies) {
		record := r[AtBodies+i*BodySize:][:BodySize]
		number := func(at int) int64 { return int64(int32(le.Uint32(record[at:]))) }
		kind := Kind(record[BodyKind])
		if i == 0 {
			kind = Player
		} else if !kind.creatable() {
			continue
		}
		b := &w.bodies[w.count]
		w.count++
		*b = body{
			kind:     kind,
			ordinal:  le.Uint64(record[BodyOrdinal:]),
			at:       vec{number(BodyX - 2), number(BodyY - 2)},
			velocity: vec{number(BodyVX), number(BodyVY)},
			life:     min(le.Uint16(record[bodyLife:]), kinds[kind].life),
		}
		b.confine()
	}
}

func (w *world) store(r *ram) {
	le.PutUint64(r[atFrame:], w.frame)
	le.PutUint64(r[atOrdinal:], w.nextOrdinal)
	le.PutUint32(r[atRandom:], w.random)
	le.PutUint32(r[AtScore:], w.score)
	le.PutUint32(r[AtBest:], w.best)
	r[AtHealth], r[AtBodyCount] = uint8(w.health), uint8(w.count)
	r[atFacing], r[atShield], r[atReload] = w.facing, w.shield, w.reload
	r[atBlip], r[atBlipLeft] = uint8(w.blip), w.blipLeft

	clear(r[AtBodies:])
	for i, b := range w.live() {
		record := r[AtBodies+i*BodySize:][:BodySize]
		le.PutUint32(record[BodyX-2:], uint32(b.at.x))
		le.PutUint32(record[BodyY-2:], uint32(b.at.y))
		le.PutUint32(record[BodyVX:], uint32(b.velocity.x))
		le.PutUint32(record[BodyVY:], uint32(b.velocity.y))
		le.PutUint64(record[BodyOrdinal:], b.ordinal)
		record[BodyKind] = uint8(b.kind)
		le.PutUint16(record[bodyLife:], b.life)
	}
}

// store writes what the rays found, for bots to read.
func (rs *rays) store(r *ram) {
	le.PutUint16(r[AtTargetX:], uint16(rs.target.x/pixel))
	le.PutUint16(r[AtTargetY:], uint16(rs.target.y/pixel))
	danger := r[AtDanger:][:len(compass)]
	for i := range danger {
		danger[i] = 255
	}
	for _, h := range rs.hits {
		if h.kind == Mine && h.ray != sight {
			danger[h.ray] = min(danger[h.ray], uint8(h.distance/pixel))
		}
	}
}
