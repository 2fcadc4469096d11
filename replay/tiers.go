package replay

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reel/reel/replay/internal/schema"
)

// A Tier keeps the first keyframe in every stretch of Every frames, among the
// frames within Age of a branch's end. Age is playing time. Tier{5 * time.Minute, 120}
// keeps one keyframe in each 120 frames of the last five minutes.
type Tier struct {
	Age   time.Duration
	Every Frame
}

// Tiers go from young to old. The last has no Age, and covers all that is older.
type Tiers []Tier

// DefaultTiers returns the tiers that recordings are thinned to at the cap.
func DefaultTiers() Tiers { return Tiers{{5 * time.Minute, 120}, {time.Hour, 600}, {0, 1800}} }

// ParseTiers reads tiers written like "5m:120,1h:600,1800".
func ParseTiers(s string) (Tiers, error) {
	var tiers Tiers
	for part := range strings.SplitSeq(s, ",") {
		var t Tier
		var ageErr error
		age, every, aged := strings.Cut(part, ":")
		if aged {
			t.Age, ageErr = time.ParseDuration(strings.TrimSpace(age))
		} else {
			every = age
		}
		n, err := strconv.ParseInt(strings.TrimSpace(every), 10, 64)
		if err != nil || ageErr != nil {
			return nil, fmt.Errorf("the tier %q is neither AGE:FRAMES nor FRAMES, as in %s", part, DefaultTiers())
		}
		t.Every = Frame(n)
		tiers = append(tiers, t)
	}
	return tiers, tiers.check()
}

// String returns what ParseTiers reads.
func (tiers Tiers) String() string {
	parts := make([]string, len(tiers))
	for i, t := range tiers {
		parts[i] = fmt.Sprint(t.Every)
		if t.Age > 0 {
			age := strings.Replace(t.Age.String(), "m0s", "m", 1)
			parts[i] = strings.Replace(age, "h0m", "h", 1) + ":" + parts[i]
		}
	}
	return strings.Join(parts, ",")
}

func (tiers Tiers) check() error { return schema.CheckTiers(tiers.stored()) }

func (tiers Tiers) stored() []schema.Tier[Frame] {
	return convertAll(tiers, func(t Tier) schema.Tier[Frame] { return schema.Tier[Frame](t) })
}

func tiersOf(stored []schema.Tier[Frame]) Tiers {
	return convertAll(stored, func(t schema.Tier[Frame]) Tier { return Tier(t) })
}

// coarsest returns tiers that treat every frame as old.
func (tiers Tiers) coarsest() Tiers { return tiers[len(tiers)-1:] }
