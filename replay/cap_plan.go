package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reel/reel/objects"
)

// An ActionKind is one of the ways in which space is freed.
type ActionKind string

// The kinds of action, in the order in which they are resorted to.
const (
	ActionCollect ActionKind = "collect" // remove what nothing reaches
	ActionThin    ActionKind = "thin"    // remove keyframes, and no frame
	ActionEvict   ActionKind = "evict"   // remove a whole recording
)

// An Action is something that a collection did, or would do.
type Action struct {
	Kind      ActionKind
	Recording string // empty for ActionCollect
	Keyframes int    // how many an ActionThin removes
	Bytes     int64  // an estimate of what it frees
	Reason    string
}

// A plannedAction is an Action with what it takes to carry it out.
type plannedAction struct {
	Action
	tree *tree
	drop []slot
}

// A sizeGoal says how small a store must get, and at what price.
type sizeGoal struct {
	size  int64
	cap   int64 // the reason for it
	evict bool
	// beingWritten is a recording to treat as being written, though it may have no recorder.
	beingWritten string
	// untouched is a recording to treat as pinned.
	untouched string
}

// A planner chooses what to give up for a goal, from one root.
type planner struct {
	store   *Store
	goal    sizeGoal
	trees   []*tree // least recently written first
	live    map[*tree]bool
	frees   map[*tree]int64 // by its eviction, once those before it are gone
	garbage int64
	excess  int64                   // how much more has to go
	planned map[*tree]map[slot]bool // by an earlier stage
	checker *damageChecker
	damage  LeftOut // of the recordings that are spared for it
}

// newPlanner weighs the store. Size is what its files take.
func (cp *capPolicy) newPlanner(ctx context.Context, root objects.ID, g sizeGoal, size int64) (*planner, error) {
	v, err := cp.store.survey(ctx, cp.store.objects, root, "")
	if err != nil {
		return nil, err
	}
	// A recorder opens its journal before it commits, so listing the journals
	// after reading the branches misses none that the commit's guards would not.
	j, err := cp.store.listJournals(ctx)
	if err != nil {
		return nil, err
	}
	p := &planner{store: cp.store, goal: g, trees: v.trees, live: map[*tree]bool{}, frees: map[*tree]int64{}, planned: map[*tree]map[slot]bool{}}
	p.checker, p.damage = cp.newDamageChecker(), v.damage
	for _, t := range p.trees {
		p.live[t] = t.name == g.beingWritten || cp.store.inBatch(t.name) || slices.ContainsFunc(t.branches, func(b *branch) bool { return len(j.Of(b.Identity)) > 0 })
	}
	slices.SortStableFunc(p.trees, func(a, b *tree) int { return cmp.Compare(a.written(), b.written()) })

	// What recordings share is counted for the one that would be evicted last.
	order := slices.Clone(p.trees)
	slices.Reverse(order)
	order = slices.Concat(filter(order, func(t *tree) bool { return !p.evictable(t) }), filter(order, p.evictable))
	usage, err := cp.store.measure(ctx, order)
	if err != nil {
		return nil, err
	}
	for i, t := range order {
		p.frees[t] = usage.Added[i]
	}
	p.garbage, p.excess = usage.Unreachable, size-usage.Unreachable-g.size
	return p, nil
}

func filter(trees []*tree, keep func(*tree) bool) []*tree {
	return slices.DeleteFunc(slices.Clone(trees), func(t *tree) bool { return !keep(t) })
}

func (p *planner) evictable(t *tree) bool {
	return p.goal.evict && !t.Pinned && !t.partial && !p.live[t] && t.name != p.goal.untouched
}

// stages returns the cap's remedies in their order. Each plans actions until the
// excess is gone.
func (p *planner) stages() []func(context.Context) ([]plannedAction, error) {
	thinning := func(reason string, tiers func(*tree) Tiers) func(context.Context) ([]plannedAction, error) {
		return func(ctx context.Context) ([]plannedAction, error) { return p.thin(ctx, reason, tiers) }
	}
	coarsestIf := func(live bool) func(*tree) Tiers {
		return func(t *tree) Tiers {
			if p.live[t] != live {
				return nil
			}
			return DefaultTiers().coarsest()
		}
	}
	return []func(context.Context) ([]plannedAction, error){
		thinning("thinned to tiers by age", func(*tree) Tiers { return DefaultTiers() }),
		thinning("idle, so thinned to the coarsest tier", coarsestIf(false)),
		p.evict,
		thinning("being written, and thinned to the coarsest tier as nothing else is left", coarsestIf(true)),
	}
}

func (p *planner) because(reason string) string {
	return fmt.Sprintf("%s, to hold the cap of %s", reason, sizeText(p.goal.cap))
}

func (p *planner) thin(ctx context.Context, reason string, tiersFor func(*tree) Tiers) ([]plannedAction, error) {
	var plan []plannedAction
	for _, t := range p.trees {
		tiers := tiersFor(t)
		if p.excess <= 0 || tiers == nil || !t.thinnable() || t.name == p.goal.untouched {
			continue
		}
		surplus, err := p.store.capPolicy.surplus(ctx, p.store.objects, t, tiers)
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return nil, err
		}
		if err == nil && len(surplus) == 0 {
			continue
		}
		sound, err := p.checker.isSound(ctx, t, &p.damage)
		if err != nil {
			return nil, err
		}
		if !sound {
			continue
		}
		action := plannedAction{Action: Action{Kind: ActionThin, Recording: t.name, Reason: p.because(reason)}, tree: t}
		if p.planned[t] == nil {
			p.planned[t] = map[slot]bool{}
		}
		for _, k := range surplus {
			if p.excess <= 0 {
				break
			}
			action.drop = append(action.drop, k)
			if p.planned[t][k] {
				continue
			}
			info, err := p.store.objects.Stat(ctx, k.ID)
			if err != nil {
				return nil, err
			}
			// What a recording shares with one that outlasts it is not freed.
			bytes := min(info.Stored, p.frees[t])
			p.planned[t][k] = true
			action.Keyframes++
			action.Bytes += bytes
			p.frees[t] -= bytes
			p.excess -= bytes
		}
		if len(action.drop) > 0 {
			plan = append(plan, action)
		}
	}
	return plan, nil
}

func (p *planner) evict(ctx context.Context) ([]plannedAction, error) {
	var plan []plannedAction
	for _, t := range p.trees {
		if p.excess <= 0 || !p.evictable(t) {
			continue
		}
		sound, err := p.checker.isSound(ctx, t, &p.damage)
		if err != nil {
			return nil, err
		}
		if !sound {
			continue
		}
		bytes := p.frees[t]
		p.excess -= bytes
		plan = append(plan, plannedAction{tree: t, Action: Action{
			Kind: ActionEvict, Recording: t.name, Bytes: bytes, Reason: p.because("the least recently written"),
		}})
	}
	return plan, nil
}
