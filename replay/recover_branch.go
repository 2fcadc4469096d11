package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/replay/internal/schema"
)

// A trimmed is a branch without its links to what is lost. One whose log has lost
// its end is shorter. A hole in the middle of a log stays, since the frames after
// it can still be reached from their keyframes.
type trimmed struct {
	*branch
	lost    []Problem
	thinned bool // it has lost keyframes that can be rebuilt
}

// takeBranch weighs one version of a branch against those of its family that have
// been taken. The longer of two that agree stands for both. One that has another
// future is kept as a fork if it is trusted.
func (v *salvage) takeBranch(ctx context.Context, r *salvaged, b *branch, trusted bool) error {
	v.seen[b.object] = true
	futures := v.comparableWith(r, b)
	for _, known := range futures {
		covered, err := v.covers(ctx, r, known.branch, b)
		if covered && trusted {
			known.mergeNotes(b)
		}
		if covered || err != nil {
			return err
		}
	}
	m, err := v.trim(ctx, r, b)
	if err != nil {
		return err
	}
	var rival *trimmed
	var parting Frame
	for _, known := range futures {
		shared, err := v.shared(ctx, r, known.branch, m.branch)
		switch {
		case unlessDamage(err) != nil:
			return err
		case shared == known.End && (m.End > known.End || trusted && m.Written > known.Written && m.End == known.End):
			known.advanceTo(m)
			return nil
		case shared == m.End || err != nil && known.Identity == m.Identity && m.Written <= known.Written:
			if trusted && err == nil {
				known.mergeNotes(m.branch)
			}
			return nil
		case rival == nil || shared > parting:
			rival, parting = known, shared
		}
	}
	if v.ownerOf[m.Identity] != nil {
		if !trusted || rival == nil {
			return nil
		}
		m.Identity, m.Origin, m.Parent, m.Fork = schema.NewIdentity(), m.Family(), rival.Identity, parting
	}
	r.branches, r.families[m.Family()] = append(r.branches, m), append(r.families[m.Family()], m)
	v.ownerOf[m.Identity] = r
	return nil
}

// comparableWith returns the branches that b may be a version of, any with its identity first.
// A branch that the store's own root names is a version of no other, even if
// damage has cut it or its sibling back to the frames that they share.
func (v *salvage) comparableWith(r *salvaged, b *branch) []*trimmed {
	var same, others []*trimmed
	for _, known := range r.families[b.Family()] {
		if known.Identity == b.Identity {
			same = append(same, known)
		} else if !v.own[b.object] {
			others = append(others, known)
		}
	}
	return append(same, others...)
}

// covers reports whether b is only an earlier version of known.
func (v *salvage) covers(ctx context.Context, r *salvaged, known, b *branch) (bool, error) {
	if b.End > known.End || b.Written > known.Written {
		return false, nil
	}
	shared, err := v.shared(ctx, r, known, b)
	return err == nil && shared == b.End, unlessDamage(err)
}

func (v *salvage) shared(ctx context.Context, r *salvaged, a, b *branch) (Frame, error) {
	return v.store.historyOf(v.tx, r.recording, r.header, a).sharedWith(ctx, v.store.historyOf(v.tx, r.recording, r.header, b))
}

// mergeNotes takes in what another copy of the store had noted on a version that is no longer.
func (m *trimmed) mergeNotes(other *branch) {
	m.branch = m.clone()
	m.Notes.Merge(&other.Notes, false)
}

// advanceTo gives m the frames of a later or longer version, and the notes of both.
func (m *trimmed) advanceTo(later *trimmed) {
	place := m.Branch
	m.Branch, m.object, m.thinned = later.Branch, later.object, later.thinned
	m.Identity, m.Origin, m.Parent = place.Identity, place.Origin, place.Parent
	m.mergeNotes(&branch{Branch: place})
	var lost []Problem
	for _, p := range m.lost {
		p.From = max(p.From, m.End+1)
		if !p.Lost || p.From <= p.To {
			lost = append(lost, p)
		}
	}
	if len(lost) == 0 {
		lost = later.lost
	}
	m.lost = lost
}

func (v *salvage) trim(ctx context.Context, r *salvaged, b *branch) (*trimmed, error) {
	h := v.store.historyOf(v.store.objects, r.recording, r.header, b)
	problems, err := v.checker.checkBranch(ctx, h)
	if err != nil || len(problems) == 0 {
		return &trimmed{branch: b}, err
	}
	m := &trimmed{branch: b.clone()}
	for _, role := range roles {
		if role.trim == nil {
			continue
		}
		if err := role.trim(v, ctx, h, m, role); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// trimLog ends the branch at the last chunk that can be read.
func (v *salvage) trimLog(ctx context.Context, h *History, m *trimmed, r *role) error {
	if h.header.NoLog {
		return nil
	}
	listed := map[objects.ID]Frame{}
	var damage error
	for s, err := range h.table(r).From(ctx, 0) {
		switch {
		case err == nil:
			listed[s.ID] = s.Frame
		case errors.Is(err, ErrCorrupt):
			damage = err
		default:
			return err
		}
	}
	// Each chunk links to the one before, which finds those that a lost page listed.
	queue := append(slices.Collect(maps.Keys(listed)), h.branch.Links[lastChunkRole.link])
	type span struct {
		before      objects.ID
		first, last Frame
	}
	spans, tried := map[objects.ID]span{}, map[objects.ID]bool{{}: true}
	for ; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if tried[id] {
			continue
		}
		tried[id] = true
		c, err := readChunk(ctx, h.get, id)
		if err != nil {
			damage = err
			if err := unlessDamage(err); err != nil {
				return err
			}
			continue
		}
		spans[id], queue = span{c.Before, c.First, c.Last()}, append(queue, c.Before)
	}
	var end Frame
	var last objects.ID
	for _, id := range slices.SortedFunc(maps.Keys(spans), func(a, b objects.ID) int { return cmp.Compare(spans[a].first, spans[b].first) }) {
		s := spans[id]
		if _, known := listed[s.before]; !known && s.first > end+1 {
			listed[s.before] = s.first - 1 // it is lost, and so is the knowledge of where it began
		}
		listed[id], end, last = s.first, s.last, id
	}
	// The last chunk that can be read may go on with another branch's frames.
	end = min(end, m.End)
	for _, first := range listed {
		if first > listed[last] {
			end = min(end, first-1)
		}
	}
	if end < m.End {
		m.lost = append(m.lost, Problem{What: r.what, Lost: true, From: end + 1, To: m.End, Err: damage})
	}
	m.End, m.Fork = end, min(m.Fork, end)
	m.Runs = slices.DeleteFunc(m.Runs, func(run schema.Run[Frame]) bool { return run.From > end })
	m.Link(lastChunkRole.link, last)
	slots := map[Frame]objects.ID{}
	for id, first := range listed {
		if first <= end {
			slots[first] = id
		}
	}
	return v.replaceTable(ctx, m, r, slots)
}

// trimItems keeps the keyframes or saves that can be read. Imported states are
// left as they are, since a copy can mend them and nothing else can.
func (v *salvage) trimItems(ctx context.Context, h *History, m *trimmed, r *role) error {
	if h.header.NoLog {
		return nil
	}
	slots := map[Frame]objects.ID{}
	for s, err := range h.table(r).From(ctx, 0) {
		if s.Frame > m.End {
			break
		}
		if err == nil {
			err = v.checker.checkObject(ctx, s.ID, r.kind)
		}
		switch {
		case err == nil:
			slots[s.Frame] = s.ID
		case !errors.Is(err, ErrCorrupt):
			return err
		case r.losesFrames(&h.header.Header):
			m.lost = append(m.lost, Problem{What: r.what, Lost: true, From: s.Frame, To: s.Frame, Err: err})
		case r == keyframeRole:
			m.thinned = true
		}
	}
	if r == keyframeRole {
		slots[0] = h.header.start
	}
	return v.replaceTable(ctx, m, r, slots)
}

func (v *salvage) trimAttachments(ctx context.Context, _ *History, m *trimmed, r *role) error {
	attachments := m.Attachments()
	for _, name := range slices.Sorted(maps.Keys(attachments)) {
		err := v.checker.checkObject(ctx, attachments[name], 0)
		if errors.Is(err, ErrCorrupt) {
			m.Link(r.link+name, objects.ID{})
			m.lost = append(m.lost, Problem{What: r.what + " " + name, Err: err})
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (v *salvage) replaceTable(ctx context.Context, m *trimmed, r *role, objectAt map[Frame]objects.ID) error {
	root, err := r.putTable(ctx, v.tx, objectAt)
	if err != nil {
		return err
	}
	return v.store.setTable(ctx, v.tx, m.branch, r, root)
}
