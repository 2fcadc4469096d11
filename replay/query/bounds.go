package query

import (
	"math"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/reel/reel/internal/replaybridge"
	"github.com/reel/reel/replay"
)

// Bounds hold all that an expression can give over some frames. If reward is from 0 to 3
// there, "reward * 2" is from 0 to 6 and "reward * 2 > 7" is from false to false, so
// those frames need not be looked at. A condition is 0 for false and 1 for true.
type bounds struct {
	least, most float64 // both NaN if the result always is
	gaps        bool    // whether it may be NaN
}

var anything = bounds{math.Inf(-1), math.Inf(1), true}

func exactly(v float64) bounds { return bounds{v, v, false} }

func condition(certain, possible bool) bounds {
	least, _ := number(certain)
	most, _ := number(possible)
	return bounds{least, most, false}
}

// boundsOf returns the bounds of an expression over the frames of a span. They may be wider than its results.
func boundsOf(node ast.Node, s span) bounds {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return withinWhole(exactly(float64(n.Value)))
	case *ast.FloatNode:
		return exactly(n.Value)
	case *ast.BoolNode:
		return condition(n.Value, n.Value)
	case *ast.IdentifierNode:
		return boundsOfVariable(n.Value, s.from, s.to, s.values)
	case *ast.UnaryNode:
		b := boundsOf(n.Node, s)
		switch n.Operator {
		case "-":
			return bounds{-b.most, -b.least, b.gaps}
		case "!", "not":
			return condition(b.most == 0, b.least != 1)
		}
	case *ast.BinaryNode:
		return combine(n.Operator, boundsOf(n.Left, s), boundsOf(n.Right, s))
	case *ast.BuiltinNode:
		if n.Name == "abs" {
			b := boundsOf(n.Arguments[0], s)
			return bounds{max(0, b.least, -b.most), max(b.most, -b.least), b.gaps}
		}
	}
	return anything
}

func boundsOfVariable(variable string, from, to replay.Frame, values replaybridge.ValueSpan) bounds {
	if name, isValue := strings.CutPrefix(variable, valuePrefix); isValue {
		least, most, gaps := values.Bounds(name)
		return bounds{least, most, gaps}
	}
	if variable == "frame" {
		return withinWhole(bounds{float64(from), float64(to), false})
	}
	return anything
}

func combine(operator string, a, b bounds) bounds {
	// A comparison with NaN is false, but for !=.
	whole := !a.gaps && !b.gaps
	switch operator {
	case "&&", "and":
		return condition(a.least == 1 && b.least == 1, a.most != 0 && b.most != 0)
	case "||", "or":
		return condition(a.least == 1 || b.least == 1, a.most != 0 || b.most != 0)
	case "<":
		return condition(whole && a.most < b.least, a.least < b.most)
	case "<=":
		return condition(whole && a.most <= b.least, a.least <= b.most)
	case ">":
		return combine("<", b, a)
	case ">=":
		return combine("<=", b, a)
	case "==":
		return condition(whole && a.least == b.most && a.most == b.least, a.least <= b.most && b.least <= a.most)
	case "!=":
		equal := combine("==", a, b)
		return condition(equal.most == 0, equal.least == 0)
	case "+":
		return overCorners(a, b, func(x, y float64) float64 { return x + y })
	case "-":
		return overCorners(a, b, func(x, y float64) float64 { return x - y })
	case "*":
		return overCorners(a, b, func(x, y float64) float64 { return x * y })
	case "/":
		if b.least > 0 || b.most < 0 {
			return overCorners(a, b, func(x, y float64) float64 { return x / y })
		}
	}
	return anything
}

// overCorners bounds an operation that rises or falls steadily with each operand.
func overCorners(a, b bounds, operate func(x, y float64) float64) bounds {
	if math.IsNaN(a.least) || math.IsNaN(b.least) {
		return bounds{math.NaN(), math.NaN(), true}
	}
	p, q, r, s := operate(a.least, b.least), operate(a.least, b.most), operate(a.most, b.least), operate(a.most, b.most)
	return withinWhole(bounds{min(p, q, r, s), max(p, q, r, s), a.gaps || b.gaps})
}

// withinWhole gives up on bounds so large that the language's integers may not act as floats do.
func withinWhole(b bounds) bounds {
	if b.least > -1<<53 && b.most < 1<<53 {
		return b
	}
	return anything
}
