package query

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/types"

	"github.com/reel/reel/replay"
)

// A Selection says which branches are wanted, and in what order.
type Selection struct {
	// Where is a condition. If it is empty, all are wanted.
	Where string
	// Sort is an expression, whose greatest result comes first. Numbers rank above text,
	// and a branch that lacks what it names comes last. If it is empty, the order stays.
	Sort string
	// Reverse puts the least first.
	Reverse bool
	// Top, if positive, keeps that many.
	Top int
}

// A Selected is a branch, with its recording and its result of [Selection.Sort]: a
// finite float64, a string, or nil for none.
type Selected struct {
	Recording *replay.RecordingInfo
	*replay.BranchInfo
	Key any
}

// Select picks among listed branches, and points into the listings. It reads nothing. What a
// branch lacks is NaN, or "" where the others have text. Mistakes wrap [ErrExpression].
func Select(listings []replay.Listing, s Selection) ([]Selected, error) {
	scope := &branchScope{variables: map[string]any{}, readers: map[string]func(Selected) any{}}
	for i := range listings {
		l := &listings[i]
		for j := range l.Branches {
			scope.branches = append(scope.branches, Selected{Recording: &l.RecordingInfo, BranchInfo: &l.Branches[j]})
		}
	}
	where, err := scope.compile(s.Where)
	if err == nil && where != nil {
		err = where.requireCondition()
	}
	if err != nil {
		return nil, err
	}
	key, err := scope.compile(s.Sort)
	if err == nil && key != nil && slices.Contains([]reflect.Kind{reflect.Func, reflect.Slice, reflect.Map}, key.kind()) {
		err = key.mistakeAt(key.program.Node(), errors.New("this is neither a number nor text"))
	}
	if err != nil {
		return nil, err
	}
	var selected []Selected
	for _, b := range scope.branches {
		wanted, err := scope.evaluate(&b, where, key)
		if err != nil {
			return nil, fmt.Errorf("%w, for %s: %w", ErrExpression, b.Name, err)
		}
		if wanted {
			selected = append(selected, b)
		}
	}
	if key != nil {
		slices.SortStableFunc(selected, func(a, b Selected) int { return compareKeys(a.Key, b.Key, s.Reverse) })
	} else if s.Reverse {
		slices.Reverse(selected)
	}
	if s.Top > 0 {
		selected = selected[:min(s.Top, len(selected))]
	}
	return selected, nil
}

func compareKeys(a, b any, leastFirst bool) int {
	rank := func(key any) int {
		switch key.(type) {
		case float64:
			return 0
		case string:
			return 1
		}
		return 2
	}
	byKind := rank(a) - rank(b)
	if leastFirst {
		a, b = b, a
	}
	x, _ := a.(float64)
	y, _ := b.(float64)
	s, _ := a.(string)
	t, _ := b.(string)
	return cmp.Or(byKind, cmp.Compare(y, x), strings.Compare(t, s))
}

// A branchScope is what expressions over branches see.
type branchScope struct {
	branches  []Selected
	variables map[string]any
	readers   map[string]func(Selected) any // of each variable
}

// totalParts are the words that go before a value's name, as in last.score.
var totalParts = map[string]func(replay.Total) float64{
	"sum":  func(t replay.Total) float64 { return t.Sum },
	"last": func(t replay.Total) float64 { return t.Last },
	"min":  func(t replay.Total) float64 { return t.Min },
	"max":  func(t replay.Total) float64 { return t.Max },
}

func (s *branchScope) compile(source string) (*expression, error) {
	if source == "" {
		return nil, nil
	}
	return compile(source, s.variables, s.resolve)
}

func (s *branchScope) resolve(node ast.Node) (variable string, err error) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == "meta" || totalParts[n.Value] != nil {
			return "", nil // it is resolved with the name after it
		}
		return s.use("", n.Value)
	case *ast.MemberNode:
		name, isName := n.Property.(*ast.StringNode)
		if word := n.Node.String(); isName && (word == "meta" || totalParts[word] != nil) {
			return s.use(word, name.Value)
		}
		return "", errors.New("only meta, sum, last, min and max can go before a name")
	}
	return "", nil
}

// use declares the variable for a name, which may have a word before it.
func (s *branchScope) use(word, name string) (variable string, err error) {
	variable = word + " " + name
	if s.readers[variable] != nil {
		return variable, nil
	}
	var isValue, isNumber, isText bool
	for _, b := range s.branches {
		_, has := b.Totals[name]
		isValue = isValue || has && word != "meta"
		if text, has := b.Meta[name]; has && (word == "" || word == "meta") {
			_, numeric := metaValue(text).(float64)
			isNumber, isText = isNumber || numeric, isText || !numeric
		}
	}
	var lacking any = math.NaN()
	if isText && !isNumber {
		lacking = ""
	}
	s.variables[variable] = lacking
	switch {
	case variable == " frames":
		s.variables[variable], s.readers[variable] = 0, func(b Selected) any { return int(b.Frames) }
	case variable == " seconds":
		s.readers[variable] = func(b Selected) any { return b.Recording.Header.Machine.FrameRate.Duration(int64(b.Frames)).Seconds() }
	case isNumber || isText:
		if isNumber && isText {
			s.variables[variable] = types.Any
		}
		s.readers[variable] = func(b Selected) any {
			if text, has := b.Meta[name]; has {
				return metaValue(text)
			}
			return lacking
		}
	case isValue || len(s.branches) == 0:
		part := totalParts[cmp.Or(word, "sum")]
		if len(s.branches) == 0 {
			s.variables[variable] = types.Any
		}
		s.readers[variable] = func(b Selected) any {
			if total, has := b.Totals[name]; has {
				return part(total)
			}
			return lacking
		}
	default:
		return "", unknownName(name, s.names(word))
	}
	return variable, nil
}

// names returns all those that may follow a word.
func (s *branchScope) names(word string) []string {
	known := map[string]bool{}
	if word == "" {
		known["frames"], known["seconds"] = true, true
	}
	for _, b := range s.branches {
		for name := range b.Totals {
			known[name] = known[name] || word != "meta"
		}
		for name := range b.Meta {
			known[name] = known[name] || word == "" || word == "meta"
		}
	}
	maps.DeleteFunc(known, func(_ string, may bool) bool { return !may })
	return slices.Collect(maps.Keys(known))
}

// metaValue returns metadata as a number if it is a finite one, and otherwise as it is.
func metaValue(text string) any {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return text
	}
	return n
}

// evaluate reports whether a branch is wanted, and if so sets its Key. Either expression may be nil.
func (s *branchScope) evaluate(b *Selected, where, key *expression) (wanted bool, err error) {
	for variable, read := range s.readers {
		s.variables[variable] = read(*b)
	}
	if where != nil {
		result, err := where.run(s.variables)
		if _, isCondition := result.(bool); err == nil && !isCondition {
			err = fmt.Errorf("%s gives %v, and not true or false", where.source, result)
		}
		if err != nil || result == false {
			return false, err
		}
	}
	if key == nil {
		return true, nil
	}
	result, err := key.run(s.variables)
	if n, isNumber := number(result); isNumber && !math.IsNaN(n) {
		b.Key = max(-math.MaxFloat64, min(n, math.MaxFloat64))
	} else if text, _ := result.(string); text != "" {
		b.Key = text
	}
	return true, err
}
