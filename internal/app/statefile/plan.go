package statefile

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Plan says what importing a folder would take.
type Plan struct {
	Dir string
	// States are the folder's own, in order of frame.
	States []State
	// Numbered says that the frames are those that the names give. Otherwise
	// they are 0, 1, 2... in the natural order of the names.
	Numbered bool
	// Folders are all the folders below Dir that hold states, at any depth, each
	// before those within it. They have no Folders or Skipped of their own.
	Folders []Plan
	Skipped []Skip
}

// A State is a file in a plan's folder, and the frame that it becomes.
type State struct {
	Name  string
	Frame int64
}

// A Skip is something that is left out. Name is its path from the plan's folder,
// and Why completes the sentence "it is".
type Skip struct{ Name, Why string }

// PlanFolder looks at the names and the first bytes of the files in a tree. A
// tree without states gives a plan without States or Folders, not an error.
func PlanFolder(dir string) (Plan, error) {
	t := tree{top: dir, seen: map[string]bool{}}
	if err := t.walkAll(); err != nil {
		return Plan{}, err
	}
	var top Plan
	for _, f := range t.folders {
		p := Plan{Dir: filepath.Join(dir, f.path)}
		for _, c := range f.candidates {
			why := t.rejectInCompany(f, c)
			if why == "" {
				p.States = append(p.States, State{Name: c.name})
			} else {
				t.skip(filepath.Join(f.path, c.name), why)
			}
		}
		p.number()
		if f.path == "." {
			top = p
		} else if len(p.States) > 0 {
			top.Folders = append(top.Folders, p)
		}
	}
	top.Dir, top.Skipped = dir, t.skipped
	return top, nil
}

// PlanFiles returns the plan for just the named files of a folder.
func PlanFiles(dir string, names []string) Plan {
	p := Plan{Dir: dir}
	for _, name := range slices.Compact(slices.SortedFunc(slices.Values(names), CompareNames)) {
		p.States = append(p.States, State{Name: name})
	}
	p.number()
	return p
}

var frameName = regexp.MustCompile(`(?i)^(\d+)\.state(\.gz)?$`)

// number gives the states, which are in natural order, their frames.
func (p *Plan) number() {
	p.Numbered = len(p.States) > 0
	for i := range p.States {
		digits, _, _ := strings.Cut(p.States[i].Name, ".")
		frame, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || !frameName.MatchString(p.States[i].Name) || i > 0 && frame <= p.States[i-1].Frame {
			p.Numbered = false
		}
		p.States[i].Frame = frame
	}
	for i := 0; i < len(p.States) && !p.Numbered; i++ {
		p.States[i].Frame = int64(i)
	}
}

// CompareNames orders names as people do: numbers by value, and letters
// without regard to case.
func CompareNames(a, b string) int {
	x, y := strings.ToLower(a), strings.ToLower(b)
	for x != "" && y != "" {
		m, n := leadingDigits(x), leadingDigits(y)
		order := cmp.Compare(x[0], y[0])
		if m > 0 && n > 0 {
			u, v := strings.TrimLeft(x[:m], "0"), strings.TrimLeft(y[:n], "0")
			order = cmp.Or(cmp.Compare(len(u), len(v)), cmp.Compare(u, v))
		}
		if order != 0 {
			return order
		}
		x, y = x[max(m, 1):], y[max(n, 1):]
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(a, b))
}

func leadingDigits(s string) int { return len(s) - len(strings.TrimLeft(s, "0123456789")) }
