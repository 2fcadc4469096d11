package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/reel/reel/objects"
	"github.com/reel/reel/pack"
	"github.com/reel/reel/refs"
)

// A Problem is damage that [Store.Fsck] found.
type Problem struct {
	// File is the damaged file, if the problem is about one.
	File string
	// Branch is what the damage affects, if anything: a branch, or with an empty
	// Branch a whole recording. What then names the part of it that is damaged.
	Branch Name
	What   string
	// Lost says that the frames From to To cannot be replayed. Otherwise, for a
	// keyframe, both are its frame, and it costs only time.
	Lost     bool
	From, To Frame
	Err      error
}

// An FsckReport says what was checked, and what is wrong.
type FsckReport struct {
	Recordings, Branches int
	Problems             []Problem
}

// Fsck checks every byte of every pack and journal, every hash and every link.
// It writes nothing. Progress, if set, is told how many bytes of packs are done,
// and of how many. Damage is reported, not returned as an error.
func (s *Store) Fsck(ctx context.Context, progress func(done, total int64)) (FsckReport, error) {
	damage, err := s.objects.Check(ctx, progress)
	if err != nil {
		return FsckReport{}, err
	}
	var f *inspection
	err = s.readWithJournals(ctx, func(root objects.ID, j journals) error {
		f = &inspection{store: s, suspect: map[objects.ID]bool{}, sound: map[objects.ID]bool{}}
		for _, d := range damage {
			f.suspect[d.Object] = true
			if !slices.ContainsFunc(f.Problems, func(p Problem) bool { return p.File == d.File }) {
				f.Problems = append(f.Problems, Problem{File: d.File, Err: d.Err})
			}
		}
		if err := f.all(ctx, root, j); err != nil {
			return err
		}
		return errors.Join(f.missing...) // to look again if a collection took it
	})
	if f == nil || err != nil && !errors.Is(err, objects.ErrMissing) {
		return FsckReport{}, err
	}
	return f.FsckReport, nil
}

// An inspection follows every link from one root.
type inspection struct {
	FsckReport
	store   *Store
	suspect map[objects.ID]bool // objects with a damaged copy; the zero ID for any
	sound   map[objects.ID]bool // table pages with nothing wrong below them
	missing []error
}

// found returns err unless it is damage, which it adds to problems.
func (f *inspection) found(problems *[]Problem, p Problem, err error) error {
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	if errors.Is(err, objects.ErrMissing) {
		f.missing = append(f.missing, err)
	}
	p.Err = err
	*problems = append(*problems, p)
	return nil
}

func (f *inspection) all(ctx context.Context, root objects.ID, j journals) error {
	trees, err := readTrees(ctx, f.store.objects, root, "", func(name string, err error) error {
		return f.found(&f.Problems, Problem{Branch: Name{Recording: name}, What: "its description"}, err)
	})
	if err != nil {
		return f.found(&f.Problems, Problem{What: "the list of recordings"}, err)
	}
	for ref, err := range refs.List(ctx, f.store.objects, root, ".") {
		if err == nil {
			err = f.object(ctx, ref.ID, 0)
		}
		if err := f.found(&f.Problems, Problem{What: ref.Name}, err); err != nil {
			return err
		}
	}
	for _, t := range trees {
		f.Recordings++
		for _, b := range t.branches {
			f.Branches++
			problems, err := f.branch(ctx, f.store.historyOf(f.store.objects, t.recording, t.header, b), j)
			if err != nil {
				return err
			}
			for _, p := range problems {
				p.Branch = b.name
				f.Problems = append(f.Problems, p)
			}
		}
	}
	return nil
}

// object checks that an object is there, and of a kind unless that is 0. Its
// bytes have been hashed already.
func (f *inspection) object(ctx context.Context, id objects.ID, kind pack.Kind) error {
	info, err := f.store.objects.Stat(ctx, id)
	if err == nil && (f.suspect[id] || f.suspect[objects.ID{}]) {
		_, err = f.store.objects.Get(ctx, id)
	}
	if err != nil || kind == 0 {
		return err
	}
	return expect(pack.Object{Kind: info.Kind}, id, kind)
}

func (f *inspection) branch(ctx context.Context, h *History, j journals) (problems []Problem, err error) {
	b := h.branch
	if !h.header.NoLog {
		start := Problem{What: "the start state", Lost: true}
		if err := f.found(&problems, start, f.object(ctx, h.header.start, kindState)); err != nil {
			return nil, err
		}
	}
	for _, role := range slices.Sorted(maps.Keys(b.links)) {
		var more []Problem
		switch role {
		case linkChunks, linkKeyframes, linkSaves:
			more, err = f.page(ctx, h, role, slot{id: b.links[role]}, anyLevel, b.end)
		case linkLastChunk:
		default:
			err = f.found(&more, Problem{What: "the attachment " + role[min(1, len(role)):]}, f.object(ctx, b.links[role], 0))
		}
		if err != nil {
			return nil, err
		}
		problems = append(problems, more...)
	}
	if len(problems) == 0 && !h.header.NoLog {
		if err := f.found(&problems, Problem{What: "the log's end", Lost: true, From: b.end, To: b.end}, h.checkEnd(ctx)); err != nil {
			return nil, err
		}
	}
	for i := range problems {
		// Frames after a hole in the log are out of reach up to the next keyframe.
		p := &problems[i]
		if p.Lost && !h.header.NoLog {
			p.To = h.nextSound(ctx, max(p.To, 1), problems)
		}
	}
	segments, err := f.store.readSegments(ctx, j[b.identity.String()], nil)
	_, end := following(segments, b.end)
	for _, g := range segments {
		if g.damage != nil {
			problems = append(problems, Problem{File: g.file, What: "its journal", Lost: true, From: end + 1, To: max(end+1, segments[len(segments)-1].end()), Err: g.damage})
		}
	}
	return problems, err
}

// checkEnd checks that the log reaches the branch's end and no further.
func (h *History) checkEnd(ctx context.Context) error {
	last, _, err := h.table(linkChunks).floor(ctx, lastFrame)
	if err != nil {
		return err
	}
	var end Frame
	if !last.id.IsZero() {
		c, err := read(ctx, h.get, last.id, kindChunk, decodeChunk)
		if err != nil {
			return err
		}
		end = c.last()
	}
	if end != h.branch.end || last.id != h.branch.links[linkLastChunk] {
		return fmt.Errorf("%w: the branch ends at frame %d and its log at %d", ErrCorrupt, h.branch.end, end)
	}
	return nil
}

// nextSound returns the first undamaged keyframe at or after a frame, or the end.
func (h *History) nextSound(ctx context.Context, frame Frame, problems []Problem) Frame {
	for k, err := range h.from(ctx, linkKeyframes, frame) {
		if err == nil && !slices.ContainsFunc(problems, func(p Problem) bool { return !p.Lost && p.From == k.frame }) {
			return k.frame
		}
	}
	return h.end
}

// page checks a page of a table, and all below it, which reaches up to end.
func (f *inspection) page(ctx context.Context, h *History, role string, from slot, level int, end Frame) (problems []Problem, err error) {
	if f.sound[from.id] {
		return nil, nil
	}
	what := map[string]string{linkChunks: "the log", linkKeyframes: "a keyframe", linkSaves: "a bot's save"}[role]
	lost := role == linkChunks || role == linkKeyframes && !h.header.rebuildable()
	t := h.table(role)
	t.pages = &pageCache{} // so that each page is really read
	p, err := t.page(ctx, from, level)
	if err != nil {
		err = f.found(&problems, Problem{What: "the table of " + what, Lost: lost, From: from.frame, To: end}, err)
		return problems, err
	}
	for i, s := range p.slots {
		upTo := end
		if i+1 < len(p.slots) {
			upTo = p.slots[i+1].frame - 1
		}
		var more []Problem
		switch {
		case p.level > 0:
			more, err = f.page(ctx, h, role, s, p.level-1, upTo)
		case role == linkChunks:
			err = f.found(&more, Problem{What: what, Lost: true, From: s.frame, To: upTo}, f.chunk(ctx, h, s))
		default:
			err = f.found(&more, Problem{What: what, Lost: lost, From: s.frame, To: s.frame}, f.object(ctx, s.id, kindOf(role)))
		}
		if err != nil {
			return nil, err
		}
		problems = append(problems, more...)
	}
	f.sound[from.id] = len(problems) == 0
	return problems, nil
}

// chunk checks that a chunk can be read, and follows the one before it in the table.
func (f *inspection) chunk(ctx context.Context, h *History, s slot) error {
	c, err := read(ctx, h.get, s.id, kindChunk, decodeChunk)
	if err != nil {
		return err
	}
	before, _, err := h.table(linkChunks).floor(ctx, s.frame-1)
	if c.first != s.frame || err == nil && c.before != before.id {
		return fmt.Errorf("%w: log chunk %s is out of its chain", ErrCorrupt, s.id)
	}
	for frame := c.first; frame <= c.last(); frame++ {
		r := c.row(frame)
		if _, err := r.logged(frame); err != nil {
			return err
		}
	}
	return nil
}
