package arena

import (
	"cmp"
	"slices"

	"github.com/reel/reel/emu"
)

const (
	feelerLength = 56 * pixel
	sight        = uint8(len(compass)) // the ray that follows the feelers
)

var rayLabels = [...]string{
	"right", "down-right", "down", "down-left", "left", "up-left", "up", "up-right", "sight",
}

type ray struct {
	way    vec // a unit vector
	length int64
}

type hit struct {
	ray      uint8
	kind     Kind
	body     uint64
	distance int64
}

// rays are the queries of one frame. They depend on nothing but the world at
// the frame's end, so a snapshot need not hold them.
type rays struct {
	from, target vec
	all          []ray
	hits         []hit // by ray, then by distance
}

func (rs *rays) cast(w *world) {
	rs.from = w.player().at
	rs.all, rs.hits = rs.all[:0], rs.hits[:0]
	for _, way := range compass {
		rs.all = append(rs.all, ray{way, feelerLength})
	}
	rs.target = rs.from
	nearest := int64(-1)
	for _, b := range w.live() {
		if d := b.at.sub(rs.from); b.kind == Coin && (nearest < 0 || d.dot(d) < nearest) {
			rs.target, nearest = b.at, d.dot(d)
		}
	}
	if nearest >= 0 {
		way, length := rs.target.sub(rs.from).polar()
		rs.all = append(rs.all, ray{way, length})
	}
	for i := 1; i < w.count; i++ {
		b := &w.bodies[i]
		if b.kind == Spark || b.kind == Shot {
			continue
		}
		for n, r := range rs.all {
			if distance, ok := r.meets(b.at.sub(rs.from), b.radius()); ok {
				rs.hits = append(rs.hits, hit{uint8(n), b.kind, b.ordinal, distance})
			}
		}
	}
	slices.SortStableFunc(rs.hits, func(a, b hit) int {
		return cmp.Or(cmp.Compare(a.ray, b.ray), cmp.Compare(a.distance, b.distance))
	})
}

// meets returns how far a ray from the origin goes before it enters a circle.
func (r ray) meets(centre vec, radius int64) (int64, bool) {
	along := centre.dot(r.way) / pixel
	aside := (centre.x*r.way.y - centre.y*r.way.x) / pixel
	if aside > radius || aside < -radius {
		return 0, false
	}
	half := sqrt(radius*radius - aside*aside)
	return max(along-half, 0), along+half >= 0 && along-half <= r.length
}

func (rs *rays) at(r ray, distance int64) vec { return rs.from.add(r.way.times(distance)) }

func (rs *rays) queries() []emu.Query {
	out := make([]emu.Query, len(rs.all))
	for i, r := range rs.all {
		out[i] = emu.Query{Label: rayLabels[i], From: rs.from.point(), To: rs.at(r, r.length).point()}
	}
	for _, h := range rs.hits {
		q := &out[h.ray]
		q.Hits = append(q.Hits, emu.Hit{Body: h.body, At: rs.at(rs.all[h.ray], h.distance).point()})
	}
	return out
}
