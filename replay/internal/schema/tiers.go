package schema

import (
	"errors"
	"fmt"
	"time"
)

// A Tier keeps the first keyframe in every stretch of Every frames, among the
// frames within Age of a branch's end. The tiers {5m, 120} and {0, 1800} keep one
// in each 120 frames of the last five minutes, and one in each 1,800 before that.
type Tier[F ~int64] struct {
	Age   time.Duration
	Every F
}

// CheckTiers fails unless tiers go from young and fine to old and coarse.
func CheckTiers[F ~int64](tiers []Tier[F]) error {
	var before Tier[F]
	for i, t := range tiers {
		last := i == len(tiers)-1
		switch {
		case t.Every < 1 || t.Every > LastFrame:
			return fmt.Errorf("a tier cannot keep a keyframe every %d frames", t.Every)
		case last && t.Age != 0:
			return errors.New("the last tier covers all older frames, so it has no age")
		case !last && t.Age <= before.Age || t.Every < before.Every:
			return errors.New("tiers go from young to old, and from fine to coarse")
		}
		before = t
	}
	return nil
}
