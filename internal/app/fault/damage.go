package fault

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel/internal/storage/objectbridge"
	"github.com/reel/reel/objects"
	"github.com/reel/reel/refs"
	"github.com/reel/reel/replay"
)

// InStore adds the way out to an error for damage in the store at an address, which
// is empty for the store that commands find by themselves. Other errors, and those
// that have their advice already, it returns as they are.
func InStore(address string, err error) error {
	if !errors.Is(err, replay.ErrCorrupt) || errors.As(err, new(sortedError)) {
		return err
	}
	return Errorf(Damaged, "%w; %s", err, WayOut(address, err))
}

// WayOut names the commands that mend some damage in the store at an address.
func WayOut(address string, damage error) string {
	info, err := os.Stat(address)
	if err == nil && info.Mode().IsRegular() {
		return "a bundle cannot be mended, so export or copy it again"
	}
	store := storeFlag(address)
	var known *replay.DamageError
	switch {
	case needsRecovery(damage):
		return "run recover" + store + ", which rebuilds the manifest and the names from the packs"
	case errors.As(damage, &known) && known.Rebuildable:
		return "run verify --repair " + quote(known.Name.String()) + store + ", which rebuilds keyframes"
	case errors.Is(damage, objectbridge.ErrPackGone):
		return "put that file back or run recover" + store + ", and then pull REMOTE --repair" + store + " from a sound copy for what stays lost"
	}
	return "pull REMOTE --repair" + store + " mends it from a sound copy, rm" + store + " gives it up, and fsck" + store + " says what it costs"
}

// needsRecovery reports whether the damage is to what all recordings stand on.
func needsRecovery(damage error) bool {
	return errors.Is(damage, replay.ErrNeedsRecovery) || errors.As(damage, new(*refs.PageError))
}

func storeFlag(address string) string {
	if address == "" {
		return ""
	}
	return " --store " + quote(address)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote returns text as one word of a shell's command line.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// WayOutOfAll is WayOut for all that a check of the store found. It names the way
// out of the worst, since the rest may follow from that.
func WayOutOfAll(address string, problems []replay.Problem) string {
	store := storeFlag(address)
	inJournal := func(p replay.Problem) bool { return strings.HasPrefix(p.File, "journals/") }
	costsMoreThanTime := func(p replay.Problem) bool {
		return p.Lost || p.What != "" && (p.To == 0 || !strings.HasSuffix(p.What, "a keyframe"))
	}
	for _, isWorst := range []func(replay.Problem) bool{
		func(p replay.Problem) bool { return needsRecovery(p.Err) },
		func(p replay.Problem) bool { return errors.Is(p.Err, objectbridge.ErrPackGone) },
		func(p replay.Problem) bool { return !inJournal(p) && costsMoreThanTime(p) },
	} {
		if i := slices.IndexFunc(problems, isWorst); i >= 0 {
			return WayOut(address, problems[i].Err)
		}
	}
	problems = slices.DeleteFunc(slices.Clone(problems), inJournal)
	switch {
	case len(problems) == 0:
		return "the frames not named can still be sought, and gc --drop-damaged" + store + " lets the damaged journal go"
	case slices.ContainsFunc(problems, func(p replay.Problem) bool { return errors.Is(p.Err, objects.ErrPackKept) }):
		return "put a sound copy of that file back and run recover" + store + ", or let it go with gc --drop-damaged" + store
	case slices.ContainsFunc(problems, func(p replay.Problem) bool { return p.Branch.Recording != "" }):
		return "no frame is lost: run verify --repair" + store + " on those branches, and then gc --repack" + store
	}
	return "no recording is affected, and gc --repack" + store + " removes the damage"
}
