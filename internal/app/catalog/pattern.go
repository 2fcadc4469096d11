package catalog

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/reel/reel/replay"
)

// A pattern is a name whose parts may have a shell's *, ? and [a-z]. A part is taken
// as it is if there is a recording or a branch of just that name.

// mayBePattern reports whether a part of a name is a pattern, unless it exists.
func mayBePattern(part string) bool {
	_, err := path.Match(part, "")
	return err == nil && strings.ContainsAny(part, "*?[")
}

// isPattern reports whether a name has the form of a pattern, and does not exist.
func isPattern(ctx context.Context, s *replay.Store, name replay.Name) bool {
	if !mayBePattern(name.Recording) && !mayBePattern(name.Branch) {
		return false
	}
	var err error
	if name.Branch == "" {
		_, _, err = s.ListPastDamage(ctx, name.Recording)
	} else {
		_, err = s.History(ctx, name)
	}
	return errors.Is(err, replay.ErrNotFound)
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // mayBePattern has checked it
	return matched
}

// listRecordings lists the recordings that a name or a pattern stands for, or for "" all of them.
func listRecordings(ctx context.Context, s *replay.Store, pattern string) ([]replay.Listing, replay.LeftOut, error) {
	listings, damage, err := s.ListPastDamage(ctx, pattern)
	if !errors.Is(err, replay.ErrNotFound) || !mayBePattern(pattern) {
		return listings, damage, err
	}
	listings, damage, err = s.ListPastDamage(ctx, "")
	listings = slices.DeleteFunc(listings, func(l replay.Listing) bool { return !matches(pattern, l.Name) })
	damage = slices.DeleteFunc(damage, func(d *replay.DamageError) bool { return d.Name.Recording != "" && !matches(pattern, d.Name.Recording) })
	return listings, damage, err
}

// keepBranches leaves in the listings the branches that a name or a pattern stands for, and
// drops the recordings that have none.
func keepBranches(listings []replay.Listing, damage replay.LeftOut, pattern string) []replay.Listing {
	for i := range listings {
		l := &listings[i]
		exact := replay.Name{Recording: l.Name, Branch: pattern}
		exists := slices.ContainsFunc(l.Branches, func(b replay.BranchInfo) bool { return b.Name == exact }) ||
			slices.ContainsFunc(damage, func(d *replay.DamageError) bool { return d.Name == exact })
		matchesMany := !exists && mayBePattern(pattern)
		l.Branches = slices.DeleteFunc(l.Branches, func(b replay.BranchInfo) bool {
			return b.Name != exact && (!matchesMany || !matches(pattern, b.Name.Branch))
		})
	}
	return slices.DeleteFunc(listings, func(l replay.Listing) bool { return len(l.Branches) == 0 })
}
