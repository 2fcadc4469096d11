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
	"github.com/reel/reel/replay/internal/frametable"
	"github.com/reel/reel/replay/internal/schema"
	"github.com/reel/reel/replay/internal/statetree"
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
	report, err := s.checkLinks(ctx, damage)
	var files []Problem
	for _, d := range damage {
		if !slices.ContainsFunc(files, func(p Problem) bool { return p.File == d.File }) {
			files = append(files, Problem{File: d.File, Err: d.Err})
		}
	}
	report.Problems = append(files, report.Problems...)
	return report, err
}

// checkLinks follows every link, and says what the damage to the packs costs.
func (s *Store) checkLinks(ctx context.Context, damage []objects.Damage) (FsckReport, error) {
	var f *inspection
	err := s.readWithJournals(ctx, func(root objects.ID, j journals) error {
		f = s.newInspection(damage)
		var err error
		f.aside, err = s.listAside(ctx)
		if err != nil {
			return err
		}
		if err := f.checkAll(ctx, root, j); err != nil {
			return err
		}
		return errors.Join(f.missing...) // to look again if a collection took it
	})
	if f == nil || err != nil && !errors.Is(err, objects.ErrMissing) {
		return FsckReport{}, err
	}
	return f.FsckReport, nil
}

func (s *Store) newInspection(damage []objects.Damage) *inspection {
	f := &inspection{store: s, suspect: map[objects.ID]bool{}, sound: map[pageUpTo]bool{}, chunks: map[objects.ID]checkedChunk{}, branchIDs: map[string]bool{}}
	for _, d := range damage {
		f.suspect[d.Object] = true
	}
	return f
}

// An inspection follows every link from one root.
type inspection struct {
	FsckReport
	store     *Store
	suspect   map[objects.ID]bool // objects with a damaged copy; the zero ID for any
	sound     map[pageUpTo]bool   // table pages and nodes of states with nothing wrong below them
	chunks    map[objects.ID]checkedChunk
	missing   []error
	aside     journals        // that were set aside
	branchIDs map[string]bool // the identities of the branches that were checked
}

// A pageUpTo is a table page as far as a branch uses it. Only in the log does
// that matter, where a chunk may go on past the branch's end. Elsewhere end is 0.
type pageUpTo struct {
	id  objects.ID
	end Frame
}

// A checkedChunk is what an inspection remembers of a chunk, which many branches may share.
type checkedChunk struct {
	before      objects.ID
	first, last Frame
	badEntry    error // about the first entry that cannot be decoded
	badFrame    Frame // of that entry
}

// noteDamage returns err unless it is damage, which it adds to problems.
func (f *inspection) noteDamage(problems *[]Problem, p Problem, err error) error {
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

func (f *inspection) checkAll(ctx context.Context, root objects.ID, j journals) error {
	found, err := surveyOf(ctx, f.store.objects, root, "")
	if err != nil {
		return err
	}
	for _, d := range found.damage {
		p := Problem{Branch: Name{Recording: d.Name.Recording}, What: "its description"}
		if d.Name.Recording == "" {
			p.What = "the list of recordings"
		}
		if err := f.noteDamage(&f.Problems, p, d.Err); err != nil {
			return err
		}
	}
	for ref, err := range refs.ListPastDamage(ctx, f.store.objects, root, ".") {
		if errors.As(err, new(*refs.PageError)) {
			continue // noted above
		}
		if err == nil {
			err = f.checkObject(ctx, ref.ID, 0)
		}
		if err := f.noteDamage(&f.Problems, Problem{What: ref.Name}, err); err != nil {
			return err
		}
	}
	for _, t := range found.trees {
		f.Recordings++
		for _, b := range t.branches {
			f.Branches++
			h := f.store.historyOf(f.store.objects, t.recording, t.header, b)
			problems, err := f.checkBranch(ctx, h)
			if err != nil {
				return err
			}
			inJournals, err := f.checkJournals(ctx, h, j)
			if err != nil {
				return err
			}
			for _, p := range append(problems, inJournals...) {
				p.Branch = b.name
				f.Problems = append(f.Problems, p)
			}
		}
	}
	return f.checkStrayJournals(ctx, j)
}

// checkObject checks that an object is there, and of a kind unless that is 0. Its
// bytes have been hashed already. For a state, it checks all of its pieces too.
func (f *inspection) checkObject(ctx context.Context, id objects.ID, kind pack.Kind) error {
	info, err := f.store.objects.Stat(ctx, id)
	if err == nil && (f.suspect[id] || f.suspect[objects.ID{}]) {
		_, err = f.store.objects.Get(ctx, id)
	}
	if err != nil || kind == 0 {
		return err
	}
	if kind == schema.KindState && info.HasLinks {
		return f.checkTree(ctx, id)
	}
	return schema.Expect(pack.Object{Kind: info.Kind}, id, kind)
}

// checkTree checks a large state. If it is suspect, so is all below it.
func (f *inspection) checkTree(ctx context.Context, id objects.ID) error {
	suspect := f.suspect[id]
	checker := statetree.Checker{
		Nodes: f.store.objects,
		Piece: func(piece objects.ID) error {
			if suspect {
				_, err := f.store.objects.Get(ctx, piece)
				return err
			}
			return f.checkObject(ctx, piece, schema.KindPiece)
		},
		Once: func(node objects.ID, check func() error) error {
			if f.sound[pageUpTo{id: node}] && !suspect {
				return nil
			}
			err := check()
			f.sound[pageUpTo{id: node}] = err == nil
			return err
		},
	}
	root, err := f.store.objects.Get(ctx, id)
	if err == nil {
		err = checker.Check(ctx, id, root)
	}
	if err == nil {
		delete(f.suspect, id)
	}
	return err
}

func (f *inspection) checkBranch(ctx context.Context, h *History) (problems []Problem, err error) {
	b := h.branch
	if !h.header.NoLog {
		start := Problem{What: "the start state", Lost: true}
		if err := f.noteDamage(&problems, start, f.checkObject(ctx, h.header.start, schema.KindState)); err != nil {
			return nil, err
		}
	}
	for _, link := range slices.Sorted(maps.Keys(b.Links)) {
		r := roleOf(link)
		if r.check == nil {
			continue
		}
		more, err := r.check(f, ctx, h, r, link)
		if err != nil {
			return nil, err
		}
		problems = append(problems, more...)
	}
	if len(problems) == 0 && !h.header.NoLog {
		if err := f.noteDamage(&problems, Problem{What: lastChunkRole.what, Lost: true, From: b.End, To: b.End}, h.checkEnd(ctx)); err != nil {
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
	return problems, nil
}

// checkEnd checks that the log ends in a chunk that holds the branch's last frame.
func (h *History) checkEnd(ctx context.Context) error {
	last, _, err := h.table(chunkRole).Floor(ctx, schema.LastFrame)
	if err != nil {
		return err
	}
	var end Frame
	if !last.ID.IsZero() {
		c, err := readChunk(ctx, h.get, last.ID)
		if err != nil {
			return err
		}
		end = c.Last()
	}
	if end < h.branch.End || last.Frame > h.branch.End || last.ID != h.branch.Links[lastChunkRole.link] {
		return fmt.Errorf("%w: the branch ends at frame %d and its log at %d", ErrCorrupt, h.branch.End, end)
	}
	return nil
}

// nextSound returns the first undamaged keyframe at or after a frame, or the end.
func (h *History) nextSound(ctx context.Context, frame Frame, problems []Problem) Frame {
	for k, err := range h.itemsFrom(ctx, keyframeRole, frame) {
		if err == nil && !slices.ContainsFunc(problems, func(p Problem) bool { return !p.Lost && p.From == k.frame }) {
			return k.frame
		}
	}
	return h.end
}

func (f *inspection) checkAttachment(ctx context.Context, h *History, r *role, link string) (problems []Problem, err error) {
	name := link[min(len(r.link), len(link)):]
	err = f.noteDamage(&problems, Problem{What: r.what + " " + name}, f.checkObject(ctx, h.branch.Links[link], 0))
	return problems, err
}

func (f *inspection) checkTable(ctx context.Context, h *History, r *role, link string) ([]Problem, error) {
	return f.checkPage(ctx, h, r, slot{ID: h.branch.Links[link]}, frametable.AnyLevel, h.branch.End)
}

func (f *inspection) checkItemSlot(ctx context.Context, _ *History, r *role, s slot, _ Frame) (Frame, error) {
	return s.Frame, f.checkObject(ctx, s.ID, r.kind)
}

func (f *inspection) checkChunkSlot(ctx context.Context, h *History, _ *role, s slot, upTo Frame) (Frame, error) {
	return upTo, f.checkChunk(ctx, h, s, upTo)
}

// checkPage checks a page of a table, and all below it, which reaches up to end.
func (f *inspection) checkPage(ctx context.Context, h *History, r *role, from slot, level int, end Frame) (problems []Problem, err error) {
	page := pageUpTo{id: from.ID}
	if r == chunkRole {
		page.end = end
	}
	if f.sound[page] {
		return nil, nil
	}
	lost := r.losesFrames(&h.header.Header)
	t := h.table(r)
	t.Cache = nil // so that each page is really read
	p, err := t.Page(ctx, from, level)
	if err != nil {
		err = f.noteDamage(&problems, Problem{What: "the table of " + r.what, Lost: lost, From: from.Frame, To: end}, err)
		return problems, err
	}
	for i, s := range p.Slots {
		upTo := end
		if i+1 < len(p.Slots) {
			upTo = p.Slots[i+1].Frame - 1
		}
		var more []Problem
		if p.Level > 0 {
			more, err = f.checkPage(ctx, h, r, s, p.Level-1, upTo)
		} else {
			last, damage := r.checkSlot(f, ctx, h, r, s, upTo)
			err = f.noteDamage(&more, Problem{What: r.what, Lost: lost, From: s.Frame, To: last}, damage)
		}
		if err != nil {
			return nil, err
		}
		problems = append(problems, more...)
	}
	f.sound[page] = len(problems) == 0
	return problems, nil
}

// checkChunk checks that a chunk can be read up to a frame, and follows the one before
// it in the table. Its later entries are another branch's.
func (f *inspection) checkChunk(ctx context.Context, h *History, s slot, upTo Frame) error {
	c, err := f.readChunk(ctx, h, s.ID)
	if err != nil {
		return err
	}
	before, _, err := h.table(chunkRole).Floor(ctx, s.Frame-1)
	previous, readable := f.chunks[before.ID]
	gap := readable && previous.last < s.Frame-1
	if c.first != s.Frame || err == nil && c.before != before.ID || gap {
		return fmt.Errorf("%w: log chunk %s is out of its chain", ErrCorrupt, s.ID)
	}
	if c.badFrame <= upTo {
		return c.badEntry
	}
	return nil
}

// readChunk decodes a chunk and its entries, unless it has done so before.
func (f *inspection) readChunk(ctx context.Context, h *History, id objects.ID) (checkedChunk, error) {
	checked, ok := f.chunks[id]
	if ok {
		return checked, nil
	}
	c, err := readChunk(ctx, h.get, id)
	if err != nil {
		return checkedChunk{}, err
	}
	checked = checkedChunk{before: c.Before, first: c.First, last: c.Last()}
	for frame := c.First; frame <= c.Last(); frame++ {
		r := c.Row(frame)
		if _, err := decodeRow(&r, frame); err != nil {
			checked.badEntry, checked.badFrame = err, frame
			break
		}
	}
	f.chunks[id] = checked
	return checked, nil
}
