package viewer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reel/reel/replay"
	"github.com/reel/reel/replay/query"
)

// maxAncestors is how far up the tree a view follows each branch that it keeps.
const maxAncestors = 64

// A view says which of a recording's branches a tab shows. The zero view shows them all.
type view struct {
	// Serial comes back in the tree, which tells the page that it answers this view.
	Serial int64 `json:"serial"`
	// Limit is the size of the page that starts at First, among the branches that Where picks.
	First   int    `json:"first"`
	Limit   int    `json:"limit"`
	Where   string `json:"where"`
	Sort    string `json:"sort"`
	Reverse bool   `json:"reverse"`
	// Keep has the names and identities of branches that are shown with their ancestors,
	// whatever the page. The first that is there is the open branch.
	Keep []string `json:"keep"`
}

// A treeMessage describes the recording, and the branches in view. It is sent at first and on each change.
type treeMessage struct {
	Type     string   `json:"type"`
	Machine  string   `json:"machine"`
	Rate     float64  `json:"rate"`
	Buttons  []string `json:"buttons"`
	Players  int      `json:"players"` // whose pads can be edited
	NoLog    bool     `json:"no_log"`
	Playable bool     `json:"playable"` // by a person
	Bot      bool     `json:"bot"`
	ReadOnly bool     `json:"read_only"`
	Pinned   bool     `json:"pinned"`
	Total    int      `json:"total"`
	Branches []lane   `json:"branches"`
	Page     *page    `json:"page,omitempty"`
}

// A page is a part of the branches that a view picks, in its order.
type page struct {
	Serial  int64    `json:"serial"`
	First   int      `json:"first"`
	Matched int      `json:"matched"`
	Names   []string `json:"names"`
	Keys    []any    `json:"keys"` // what each was sorted by
	Mistake string   `json:"mistake,omitempty"`
}

type lane struct {
	Name     string            `json:"name"`
	Identity string            `json:"identity"`
	Parent   string            `json:"parent,omitempty"`
	Fork     replay.Frame      `json:"fork"`
	Frames   replay.Frame      `json:"frames"`
	States   int64             `json:"states,omitempty"`
	Live     bool              `json:"live,omitempty"`
	Meta     map[string]string `json:"meta,omitempty"`
	Verified verdict           `json:"verified,omitzero"`
}

// A sight is what a view shows of a listing.
type sight struct {
	listing *replay.Listing
	open    *replay.BranchInfo // nil if the view keeps none that is there
	// branches start with those that the view keeps, each followed by its ancestors.
	branches []*replay.BranchInfo
	kept     int
	page     *page
}

func (v view) of(l *replay.Listing) sight {
	s := sight{listing: l}
	if v.Limit <= 0 {
		for i := range l.Branches {
			s.branches = append(s.branches, &l.Branches[i])
		}
		return s
	}
	seen := map[*replay.BranchInfo]bool{}
	add := func(b *replay.BranchInfo) {
		if b != nil && !seen[b] {
			seen[b], s.branches = true, append(s.branches, b)
		}
	}
	for _, wanted := range v.Keep {
		b := cmp.Or(findByName(l, wanted), findFirst(l, func(b *replay.BranchInfo) bool { return b.Identity == wanted }))
		s.open = cmp.Or(s.open, b)
		for up := 0; b != nil && up <= maxAncestors; up++ {
			add(b)
			b = findByName(l, b.Parent)
		}
	}
	s.kept = len(s.branches)
	add(findFirst(l, func(b *replay.BranchInfo) bool { return b.Live })) // for the page to offer Live

	picked, err := query.Select([]replay.Listing{*l}, query.Selection{Where: v.Where, Sort: v.Sort, Reverse: v.Reverse})
	s.page = &page{Serial: v.Serial, Matched: len(picked), Names: []string{}}
	if err != nil {
		s.page.Mistake = err.Error()
	}
	s.page.First = max(0, min(v.First, (len(picked)-1)/v.Limit*v.Limit))
	picked = picked[s.page.First:]
	for _, b := range picked[:min(v.Limit, len(picked))] {
		s.page.Names, s.page.Keys = append(s.page.Names, b.Name.Branch), append(s.page.Keys, b.Key)
		add(b.BranchInfo)
	}
	return s
}

func findByName(l *replay.Listing, name string) *replay.BranchInfo {
	i, found := slices.BinarySearchFunc(l.Branches, name, func(b replay.BranchInfo, name string) int { return strings.Compare(b.Name.Branch, name) })
	if !found {
		return nil
	}
	return &l.Branches[i]
}

func findFirst(l *replay.Listing, is func(*replay.BranchInfo) bool) *replay.BranchInfo {
	for i := range l.Branches {
		if is(&l.Branches[i]) {
			return &l.Branches[i]
		}
	}
	return nil
}

func (s *session) treeOf(seen sight) treeMessage {
	l := seen.listing
	info, noLog := l.Header.Machine, l.Header.NoLog
	t := treeMessage{
		Type: "tree", Machine: cmp.Or(info.System, info.Name), Rate: info.FrameRate.PerSecond(), NoLog: noLog,
		Buttons: s.buttons().Names(), Players: editablePads(l.Header), Playable: !noLog && s.buttons() != 0, Bot: !noLog && s.options.Bot != nil,
		ReadOnly: s.options.ReadOnly, Pinned: l.Pinned, Total: len(l.Branches), Branches: []lane{}, Page: seen.page,
	}
	for _, b := range seen.branches {
		shown := lane{Name: b.Name.Branch, Identity: b.Identity, Parent: b.Parent, Fork: ownsAfter(b), Frames: b.Frames, Live: b.Live, Meta: b.Meta}
		shown.Verified, _ = s.verdicts.Peek(b.Identity)
		if noLog {
			shown.States = b.Keyframes
		}
		t.Branches = append(t.Branches, shown)
	}
	slices.SortFunc(t.Branches, func(a, b lane) int { return strings.Compare(a.Name, b.Name) })
	return t
}

// ownsAfter returns the last frame that a branch shares with a parent in this store.
func ownsAfter(b *replay.BranchInfo) replay.Frame {
	if b.Parent == "" {
		return 0
	}
	return b.ForkFrame
}
