package replay

import (
	"context"
	"fmt"

	"github.com/reel/reel/objects"
)

// A damageChecker looks at recordings just before the cap takes from them. Where a
// log has a hole, the keyframes after it are all that keeps those frames in reach,
// and a damaged recording may be what its owner is about to rescue.
type damageChecker struct {
	store      *Store
	soundPages map[pageUpTo]bool
	verdicts   map[*tree]bool
}

func (cp *capPolicy) newDamageChecker() *damageChecker {
	return &damageChecker{store: cp.store, soundPages: map[pageUpTo]bool{}, verdicts: map[*tree]bool{}}
}

// isSound reads all that a recording's frames stand on, and sees that the rest is
// there. The first time that it finds a recording damaged, it adds that to damage.
func (c *damageChecker) isSound(ctx context.Context, t *tree, damage *LeftOut) (bool, error) {
	sound, known := c.verdicts[t]
	if known {
		return sound, nil
	}
	// An inspection reads the suspects, and the zero ID makes a suspect of everything.
	suspect := map[objects.ID]bool{t.header.start: true, {}: !t.header.rebuildable()}
	f := &inspection{store: c.store, suspect: suspect, sound: c.soundPages, chunks: map[objects.ID]checkedChunk{}}
	for _, b := range t.branches {
		problems, err := f.checkBranch(ctx, c.store.historyOf(c.store.objects, t.recording, t.header, b))
		if err != nil {
			return false, err
		}
		if len(problems) > 0 {
			c.verdicts[t] = false
			return false, damage.note(c.store, b.name, fmt.Errorf("%s: %w", problems[0].What, problems[0].Err))
		}
	}
	c.verdicts[t] = true
	return true, nil
}

// warnLeftAlone names each damaged recording once.
func (cp *capPolicy) warnLeftAlone(damage LeftOut) {
	for _, d := range damage {
		if cp.isNews(d.Name.Recording) {
			cp.store.warnOfDamage(fmt.Errorf("the cap neither thins nor evicts what is damaged: %w", d))
		}
	}
}

// warnCannotCollect says once that damage keeps the cap from being held.
func (cp *capPolicy) warnCannotCollect(cause error) {
	if cp.isNews("/") { // which no recording is called
		cp.store.warnOfDamage(fmt.Errorf("nothing is thinned or evicted in %s, which may pass its cap, until you recover or repair it: %w", cp.store.at, cause))
	}
}

func (cp *capPolicy) isNews(subject string) bool {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.told[subject] {
		return false
	}
	if cp.told == nil {
		cp.told = map[string]bool{}
	}
	cp.told[subject] = true
	return true
}
