package statefile

import (
	"cmp"
	"errors"
	"io"
	"os"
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
	// Folders are the folders within Dir that hold states, in natural order.
	// There are some only if Dir has no states itself, and they have none.
	Folders []Plan
	Skipped []Skip
}

// A State is a file in a plan's folder, and the frame that it becomes.
type State struct {
	Name  string
	Frame int64
}

// A Skip is something in a plan's folder that is left out. Why completes the
// sentence "it is".
type Skip struct{ Name, Why string }

// PlanFolder looks at the names and the first bytes of a folder's files. A
// folder without states gives a plan without States or Folders, not an error.
func PlanFolder(dir string) (Plan, error) {
	p, folders, err := planFiles(dir)
	if err != nil {
		return Plan{}, err
	}
	for _, name := range folders {
		if len(p.States) > 0 {
			p.skip(name, "a folder among states")
			continue
		}
		sub, deeper, err := planFiles(filepath.Join(dir, name))
		if err != nil {
			return Plan{}, err
		}
		for _, name := range deeper {
			sub.skip(name, "a folder among states")
		}
		if len(sub.States) == 0 {
			p.skip(name, "a folder without states of its own")
		} else {
			p.Folders = append(p.Folders, sub)
		}
	}
	return p, nil
}

// PlanFiles returns the plan for just the named files of a folder.
func PlanFiles(dir string, names []string) Plan {
	p := Plan{Dir: dir}
	for _, name := range slices.Compact(slices.SortedFunc(slices.Values(names), compareNatural)) {
		p.States = append(p.States, State{Name: name})
	}
	p.number()
	return p
}

func (p *Plan) skip(name, why string) { p.Skipped = append(p.Skipped, Skip{name, why}) }

func planFiles(dir string) (p Plan, folders []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return p, nil, err
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return compareNatural(a.Name(), b.Name()) })
	p.Dir = dir
	texts := map[string]bool{}
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(dir, e.Name())
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, os.ErrNotExist):
			p.skip(name, "a link to nothing")
		case err != nil:
			return p, nil, err
		case info.IsDir() && (strings.HasPrefix(name, ".") || name == "__MACOSX"):
			p.skip(name, "a hidden folder")
		case info.IsDir():
			folders = append(folders, name)
		case !info.Mode().IsRegular():
			p.skip(name, "not an ordinary file")
		default:
			head, err := readHead(path)
			if err != nil {
				return p, nil, err
			}
			why := Reject(name, head)
			if why != "" {
				p.skip(name, why)
				continue
			}
			p.States = append(p.States, State{Name: name})
			if isText(head) && !stateName.MatchString(strings.ToLower(name)) {
				texts[name] = true
			}
		}
	}
	p.skipNotes(texts, len(folders) > 0)
	p.number()
	return p, folders, nil
}

// skipNotes settles text files that their names do not give away. A machine's
// states may be text, so they are notes only beside folders or beside states of
// another kind, and not if they share an extension with those.
func (p *Plan) skipNotes(texts map[string]bool, besideFolders bool) {
	if len(texts) == len(p.States) && !besideFolders {
		return
	}
	stateExts := map[string]bool{}
	for _, s := range p.States {
		if !texts[s.Name] {
			stateExts[filepath.Ext(s.Name)] = true
		}
	}
	p.States = slices.DeleteFunc(p.States, func(s State) bool {
		note := texts[s.Name] && !stateExts[filepath.Ext(s.Name)]
		if note {
			p.skip(s.Name, "text")
		}
		return note
	})
}

func readHead(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, headSize))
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

// compareNatural orders names as people do: numbers by value, and letters
// without regard to case.
func compareNatural(a, b string) int {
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
