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
	size int64
	// most is the largest size at which the store still fits, with any write that
	// waits. Nothing is given up unless the store can get that small.
	most     int64
	cap      int64 // the reason for it
	evict    bool
	incoming bool // whether a write waits for the room
	// beingWritten is a recording to treat as being written, though it may have no recorder.
	beingWritten string
	// untouched is a recording to treat as pinned.
	untouched string
}

// A planner chooses what to give up for a goal, from one root.
type planner struct {
	store    *Store
	goal     sizeGoal
	trees    []*tree // least recently written first
	live     map[*tree]bool
	frees    map[*tree]int64 // by its eviction, once those before it are gone
	garbage  int64
	size     int64                   // without the garbage, and without what has been planned
	aim      int64                   // the size at which to stop planning
	hopeless bool                    // what is protected cannot fit
	planned  map[*tree]map[slot]bool // by an earlier stage
	evicted  map[*tree]bool          // likewise
	checker  *damageChecker
	damage   LeftOut // of the recordings that are spared for it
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
	p.evicted = map[*tree]bool{}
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
	p.garbage, p.size, p.aim = usage.Unreachable, size-usage.Unreachable, g.size
	return p, nil
}

func (p *planner) evictable(t *tree) bool {
	return p.goal.evict && !t.Pinned && !t.partial && !p.live[t] && t.name != p.goal.untouched
}

func (p *planner) thinnable(t *tree) bool { return t.thinnable() && t.name != p.goal.untouched }

// A stage is one of the cap's remedies. It plans actions until the planner's aim is reached.
type stage func(context.Context) ([]plannedAction, error)

// stages returns the remedies that can help, in their order.
func (p *planner) stages(ctx context.Context) ([]stage, error) {
	if p.size <= p.goal.size {
		return nil, nil
	}
	all := []stage{p.thinToTiers, p.thinIdle, p.evictToGoal, p.thinLive, p.evictToFit}
	protected := p.size - p.evictableBytes()
	if protected <= p.goal.most || p.protectsNothing() {
		return all, nil
	}
	spare, err := p.spareInProtected(ctx)
	if err != nil {
		return nil, err
	}
	// The estimate leaves out the tables that shrink too, so thinning gets the benefit of the doubt.
	p.hopeless = protected-2*spare > p.goal.most
	switch {
	case !p.hopeless && !p.goal.evict:
		return all, nil
	case !p.hopeless:
		// It takes this in any case, and the next round knows whether it was enough.
		return append([]stage{p.thinLiveToTiers, p.thinLiveToFit}, all...), nil
	case p.goal.evict && spare > p.size/8:
		// The recordings that outgrow the cap should at least stay near it.
		return []stage{p.thinLive}, nil
	}
	return nil, nil
}

// nextRound plans what to do before the store is weighed again: the first stage that
// has anything to give. Exactly plans little more than the excess.
func (p *planner) nextRound(ctx context.Context, exactly bool) (plan []plannedAction, err error) {
	stages, err := p.stages(ctx)
	if err != nil {
		return nil, err
	}
	// A little more than the excess saves a round for each last few bytes.
	p.aim -= p.goal.cap / 256
	if !exactly {
		p.aim -= p.goal.cap / 64
	}
	if !exactly && p.goal.evict && len(stages) > 0 {
		plan, err = p.thinForLargeWriter(ctx)
	}
	for _, stage := range stages {
		if err != nil || len(plan) > 0 {
			break
		}
		plan, err = stage(ctx)
	}
	return plan, err
}

// thinForLargeWriter plans all the thinning at once, if the recordings that are being
// written have more keyframes to spare than all the others take. To evict those
// would only put this off for a moment.
func (p *planner) thinForLargeWriter(ctx context.Context) (plan []plannedAction, err error) {
	spare, err := p.spareInProtected(ctx)
	if err != nil || p.hopeless || spare <= p.evictableBytes() {
		return nil, err
	}
	// Under a small cap the margins hold barely one journal, and each would cost a round.
	p.aim = min(p.aim, p.goal.most-8*p.store.budget().Journal())
	for _, stage := range []stage{p.thinToTiers, p.thinIdle, p.thinLive} {
		actions, err := stage(ctx)
		if err != nil {
			return nil, err
		}
		plan = append(plan, actions...)
	}
	return plan, nil
}

func (p *planner) evictableBytes() (total int64) {
	for _, t := range filter(p.trees, p.evictable) {
		total += p.frees[t]
	}
	return total
}

func (p *planner) isLive(t *tree) bool { return p.live[t] }

const byAge = "thinned to tiers by age"

func (p *planner) thinToTiers(ctx context.Context) ([]plannedAction, error) {
	return p.thin(ctx, byAge, DefaultTiers(), func(*tree) bool { return true })
}

func (p *planner) thinLiveToTiers(ctx context.Context) ([]plannedAction, error) {
	return p.thin(ctx, byAge, DefaultTiers(), p.isLive)
}

// thinLiveToFit thins them further only if the store cannot fit otherwise.
func (p *planner) thinLiveToFit(ctx context.Context) ([]plannedAction, error) {
	if p.size-p.evictableBytes() <= p.goal.most {
		return nil, nil
	}
	return p.thinLive(ctx)
}

func (p *planner) thinIdle(ctx context.Context) ([]plannedAction, error) {
	return p.thin(ctx, "idle, so thinned to the coarsest tier", DefaultTiers().coarsest(), func(t *tree) bool { return !p.live[t] })
}

func (p *planner) thinLive(ctx context.Context) ([]plannedAction, error) {
	return p.thin(ctx, "being written, and thinned to the coarsest tier as nothing else is enough", DefaultTiers().coarsest(), p.isLive)
}

// protectsNothing reports whether every recording may go, and no write waits. The
// store's own few files are no reason to spare any, so a cap of one byte empties such a store.
func (p *planner) protectsNothing() bool {
	return !p.goal.incoming && len(p.damage) == 0 && len(filter(p.trees, p.evictable)) == len(p.trees)
}

// spareInProtected estimates what thinning can free in the recordings that cannot be evicted.
func (p *planner) spareInProtected(ctx context.Context) (total int64, err error) {
	for _, t := range p.trees {
		if p.evictable(t) || !p.thinnable(t) {
			continue
		}
		surplus, err := p.store.capPolicy.surplus(ctx, p.store.objects, t, DefaultTiers().coarsest())
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return 0, err
		}
		var bytes int64
		for _, k := range surplus {
			info, _ := p.store.objects.Stat(ctx, k.ID) // one that is lost frees nothing
			bytes += info.Stored
		}
		total += min(bytes, p.frees[t])
	}
	return total, nil
}

func (p *planner) because(reason string) string {
	return fmt.Sprintf("%s, to hold the cap of %s", reason, sizeText(p.goal.cap))
}

func (p *planner) thin(ctx context.Context, reason string, tiers Tiers, which func(*tree) bool) ([]plannedAction, error) {
	var plan []plannedAction
	for _, t := range p.trees {
		if p.size <= p.aim || !which(t) || !p.thinnable(t) {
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
			if p.size <= p.aim {
				break
			}
			if p.planned[t][k] {
				continue
			}
			action.drop = append(action.drop, k)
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
			p.size -= bytes
		}
		if len(action.drop) > 0 {
			plan = append(plan, action)
		}
	}
	return plan, nil
}

// evictToGoal evicts only if that is enough to reach the goal.
func (p *planner) evictToGoal(ctx context.Context) ([]plannedAction, error) {
	plan, size, err := p.evictions(ctx, p.aim)
	if err != nil || size > p.goal.size && !p.protectsNothing() {
		return nil, err
	}
	return p.adopt(plan), nil
}

// evictToFit is for when what is protected is past the goal. If it fits all the
// same, the other recordings keep half of the room that it leaves.
func (p *planner) evictToFit(ctx context.Context) ([]plannedAction, error) {
	if p.size <= p.goal.size {
		return nil, nil
	}
	_, protected, err := p.evictions(ctx, 0)
	if err != nil || protected > p.goal.most {
		return nil, err
	}
	plan, _, err := p.evictions(ctx, (protected+p.goal.most)/2)
	return p.adopt(plan), err
}

// evictions returns those that bring the store nearest to aim, and its size after them.
func (p *planner) evictions(ctx context.Context, aim int64) (plan []plannedAction, size int64, err error) {
	size = p.size
	for _, t := range p.trees {
		if size <= aim || !p.evictable(t) || p.evicted[t] {
			continue
		}
		sound, err := p.checker.isSound(ctx, t, &p.damage)
		if err != nil {
			return nil, 0, err
		}
		if !sound {
			continue
		}
		size -= p.frees[t]
		plan = append(plan, plannedAction{tree: t, Action: Action{
			Kind: ActionEvict, Recording: t.name, Bytes: p.frees[t], Reason: p.because("the least recently written"),
		}})
	}
	return plan, size, nil
}

// adopt counts evictions as planned, and returns them.
func (p *planner) adopt(plan []plannedAction) []plannedAction {
	for _, action := range plan {
		p.size -= action.Bytes
		p.evicted[action.tree] = true
	}
	return plan
}
