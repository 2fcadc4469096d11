// Package query asks recordings questions, in the language of github.com/expr-lang/expr.
//
// A [Trace] and [Find] evaluate expressions at each frame:
//
//	frame                      the frame's number
//	reward, value("x speed")   a value by its name, or NaN where the frame lacks it
//	held("a"), held("2:up")    whether the entry that led to the frame held a button
//	lag                        whether the game read no input on its way to the frame
//	u8(0x75a), s16("ram", 4)   RAM, by bus address or by region and offset: u8 to s32, little-endian
//
// Only lag and RAM need a machine. [Select] evaluates expressions for each branch:
//
//	frames, seconds            its length
//	level, meta.level          metadata, as a number if it is one
//	reward, sum.reward         a value's sum, unless metadata has that name too
//	last.x, min.x, max.x       its last, least and greatest
//
// An expression has arithmetic, comparisons and a few pure functions, and no loops.
package query

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"
)

// ErrExpression is in the errors for a mistake in an expression, which point at its place.
var ErrExpression = errors.New("a mistake in an expression")

const (
	maxSource = 4 << 10
	// maxItems bounds the arrays, such as 1..10, that one evaluation makes.
	maxItems = 1000
	// maxVisits bounds a walk over an expression. No source has that many nodes without sharing some.
	maxVisits = 4 * maxSource
)

// builtins are those of the language's functions that take a bounded time and read nothing else.
var builtins = []string{
	"abs", "ceil", "floor", "round", "min", "max", "float",
	"bitand", "bitor", "bitxor", "bitnot", "bitshl", "bitshr", "lower", "upper", "hasPrefix", "hasSuffix",
}

// An expression is compiled source. It is not safe for concurrent use.
type expression struct {
	source  string
	program *vm.Program
	machine vm.VM
}

// A resolver checks one node of an expression, after those below it. It returns the
// name of the variable that the node stands for, or "" to leave the node as it is.
type resolver func(node ast.Node) (variable string, err error)

// compile compiles source. Resolve must add each variable that it names to variables, with
// an example of its type or with a [types.Type].
func compile(source string, variables map[string]any, resolve resolver, options ...expr.Option) (*expression, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrExpression, len(source), maxSource)
	}
	e := &expression{source: source, machine: vm.VM{MemoryBudget: maxItems}}
	var first error
	patched := map[ast.Node]bool{}
	patch := visitor(func(node *ast.Node) {
		name, _ := (*node).(*ast.IdentifierNode)
		if patched[*node] || name != nil && name.Value == "int" { // the middle of a < b < c is visited twice
			return
		}
		variable, err := "", refuseUnbounded(*node)
		if err == nil {
			variable, err = resolve(*node)
		}
		if err != nil && first == nil {
			first = e.mistakeAt(*node, err)
		}
		if variable != "" {
			ast.Patch(node, &ast.IdentifierNode{Value: variable})
			patched[*node] = true
		}
	})
	options = append(options, expr.Patch(patch), expr.DisableAllBuiltins(), expr.Function("int", toInt, new(func(any) int)))
	for _, name := range builtins {
		options = append(options, expr.EnableBuiltin(name))
	}
	if nestsTooDeeply(source, options) {
		return nil, fmt.Errorf("%w: it nests ?: or chained comparisons too deeply", ErrExpression)
	}
	// The first pass finds the variables, and the second checks their types.
	_, _ = expr.Compile(source, options...)
	if first != nil {
		return nil, first
	}
	declared := types.Map{}
	for variable, example := range variables {
		declared[variable] = types.TypeOf(example)
		if t, ok := example.(types.Type); ok {
			declared[variable] = t
		}
	}
	var err error
	e.program, err = expr.Compile(source, append(options, expr.Env(declared))...)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrExpression, err)
	}
	return e, nil
}

// toInt stands in for the language's int, which would turn what is lacking into a vast negative number.
func toInt(args ...any) (any, error) {
	n, _ := number(args[0])
	if math.Abs(n) < 1<<63 {
		return int(n), nil
	}
	return nil, fmt.Errorf("int cannot convert %v; where x may be lacking, write x == x && int(x)", args[0])
}

// nestsTooDeeply reports whether compiling would take too long. The language uses a twice
// in "a ?: b", and b twice in "a < b < c", so each level of those doubles the work.
func nestsTooDeeply(source string, options []expr.Option) bool {
	config := conf.CreateNew()
	for _, option := range options {
		option(config)
	}
	tree, err := parser.ParseWithConfig(source, config)
	if err != nil {
		return false // compiling reports it
	}
	visits := 0
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) {
		if visits++; visits > maxVisits {
			*node = &ast.NilNode{} // a walk cannot be stopped, but this leaves it nothing to visit again
		}
	}))
	return visits > maxVisits
}

type visitor func(node *ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

func refuseUnbounded(node ast.Node) error {
	switch n := node.(type) {
	case *ast.VariableDeclaratorNode, *ast.PredicateNode:
		return errors.New("an expression has no variables of its own, and no loops")
	case *ast.BuiltinNode:
		if !slices.Contains(builtins, n.Name) {
			return fmt.Errorf("there is no function %s", n.Name)
		}
	}
	return nil
}

func (e *expression) mistakeAt(node ast.Node, err error) error {
	located := &file.Error{Location: node.Location(), Message: err.Error()}
	return fmt.Errorf("%w: %w", ErrExpression, located.Bind(file.NewSource(e.source)))
}

// kind returns the kind of the expression's result, or reflect.Interface if that varies.
func (e *expression) kind() reflect.Kind {
	if t := e.program.Node().Type(); t != nil {
		return t.Kind()
	}
	return reflect.Interface
}

// requireCondition fails unless the expression may give true or false.
func (e *expression) requireCondition() error {
	if kind := e.kind(); kind != reflect.Bool && kind != reflect.Interface {
		return e.mistakeAt(e.program.Node(), errors.New("this is not a condition; compare it with something, as in x > 0"))
	}
	return nil
}

func (e *expression) run(variables map[string]any) (any, error) {
	return e.machine.Run(e.program, variables)
}

// number converts a result to a number, with 1 for true.
func number(result any) (float64, bool) {
	switch v := result.(type) {
	case float64:
		return v, true
	case int:
		return float64(v), true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return math.NaN(), result == nil
}

// unknownName says what there is in place of a name.
func unknownName(name string, known []string) error {
	const shown = 20
	slices.Sort(known)
	known = slices.Compact(known)
	return fmt.Errorf("nothing is named %q; the names are %q", name, known[:min(len(known), shown)])
}
