package query

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"

	"github.com/reel/reel/emu"
	"github.com/reel/reel/emu/pad"
	"github.com/reel/reel/internal/ram"
	"github.com/reel/reel/replay"
)

// A subject is what expressions over frames may ask about.
type subject struct {
	header replay.Header
	values map[string]bool // the names that any of its branches has
}

// A frameScope is expressions over frames, and the frame that they see. It is not safe
// for concurrent use.
type frameScope struct {
	subject
	expressions []*expression

	// What the expressions use.
	valueNames                             []string
	usesFrame, usesInput, usesLag, usesRAM bool

	variables map[string]any
	input     pad.Input
	ram       []emu.Region
}

// valuePrefix starts the variable of a value, which so hides nothing of the language's.
const valuePrefix = "value "

// A width is how a function such as s16 reads RAM.
type width struct {
	bytes  int
	signed bool
}

var widths = map[string]width{"u8": {1, false}, "s8": {1, true}, "u16": {2, false}, "s16": {2, true}, "u32": {4, false}, "s32": {4, true}}

func newFrameScope(about subject, sources []string) (*frameScope, error) {
	s := &frameScope{subject: about, variables: map[string]any{"frame": 0, "lag": false}}
	functions := []expr.Option{expr.Function("held", s.held, new(func(string) bool))}
	for name, w := range widths {
		read := func(args ...any) (any, error) { return s.readRAM(w, args) }
		functions = append(functions, expr.Function(name, read,
			new(func(int) int), new(func(string, int) int), new(func(float64) int), new(func(string, float64) int)))
	}
	for _, source := range sources {
		e, err := compile(source, s.variables, s.resolve, functions...)
		if err == nil {
			err = s.checkConstants(e)
		}
		if err != nil {
			return nil, err
		}
		s.expressions = append(s.expressions, e)
	}
	return s, nil
}

func (s *frameScope) needsMachine() bool { return s.usesRAM || s.usesLag }

// resolve notes what a node uses.
func (s *frameScope) resolve(node ast.Node) (variable string, err error) {
	// Where a value is itself named "value", the callee has been taken for that.
	if call, ok := node.(*ast.CallNode); ok && strings.TrimPrefix(call.Callee.String(), valuePrefix) == "value" {
		if len(call.Arguments) == 1 {
			if name, ok := call.Arguments[0].(*ast.StringNode); ok {
				return s.useValue(name.Value)
			}
		}
		return "", errors.New(`write it as value("NAME")`)
	}
	identifier, ok := node.(*ast.IdentifierNode)
	if !ok {
		return "", nil
	}
	switch name := identifier.Value; {
	case name == "frame":
		s.usesFrame = true
	case (name == "lag" || name == "held") && s.header.NoLog:
		return "", errors.New("imported states have no inputs")
	case name == "lag":
		s.usesLag = true
	case name == "held":
		s.usesInput = true
	case widths[name].bytes > 0:
		s.usesRAM = true
	case name != "value" || s.values[name]:
		return s.useValue(name)
	}
	return "", nil
}

func (s *frameScope) useValue(name string) (variable string, err error) {
	if !s.values[name] {
		return "", unknownName(name, slices.AppendSeq([]string{"frame", "lag"}, maps.Keys(s.values)))
	}
	if !slices.Contains(s.valueNames, name) {
		s.valueNames = append(s.valueNames, name)
	}
	s.variables[valuePrefix+name] = 0.0
	return valuePrefix + name, nil
}

// ValueExpression returns the expression for a value at a frame: its name, or value("NAME")
// where the name alone would mean something else or nothing.
func ValueExpression(name string) string {
	s, err := newFrameScope(subject{values: map[string]bool{name: true}}, []string{name})
	if err == nil && s.expressions[0].program.Node().String() == valuePrefix+name {
		return name
	}
	return fmt.Sprintf("value(%q)", name)
}

// checkConstants refuses a result that is no number, and addresses and buttons that the machine lacks.
func (s *frameScope) checkConstants(e *expression) (first error) {
	root := e.program.Node()
	if !slices.Contains([]reflect.Kind{reflect.Bool, reflect.Int, reflect.Float64, reflect.Interface}, e.kind()) {
		return e.mistakeAt(root, errors.New("this is neither a number nor a condition"))
	}
	ast.Walk(&root, visitor(func(node *ast.Node) {
		call, ok := (*node).(*ast.CallNode)
		if !ok || first != nil {
			return
		}
		var args []any
		for _, argument := range call.Arguments {
			switch constant := argument.(type) {
			case *ast.IntegerNode:
				args = append(args, constant.Value)
			case *ast.StringNode:
				args = append(args, constant.Value)
			default:
				return
			}
		}
		var err error
		if w, readsRAM := widths[call.Callee.String()]; call.Callee.String() == "held" {
			_, err = s.held(args...)
		} else if readsRAM && len(s.header.Regions) > 0 { // without any, the machine may still have some
			_, _, err = locate(s.header.Regions, w, args)
		}
		if err != nil {
			first = e.mistakeAt(call, err)
		}
	}))
	return first
}

func (s *frameScope) held(args ...any) (any, error) {
	word, _ := args[0].(string)
	machine := s.header.Machine
	if machine.InputFormat != pad.Format {
		return nil, errors.New("the machine's input is not a pad")
	}
	wanted, err := pad.Parse(word)
	if err != nil {
		return nil, err
	}
	held := wanted.Reset && s.input.Reset || wanted.Power && s.input.Power
	for player, buttons := range wanted.Pads {
		if buttons != 0 && (player >= max(machine.Players, 1) || !slices.Contains(machine.Buttons, buttons.Names()[0])) {
			return nil, fmt.Errorf("the machine has %d pads with the buttons %q", max(machine.Players, 1), machine.Buttons)
		}
		held = held || buttons&s.input.Pads[player] != 0
	}
	return held, nil
}

// locate finds an address, or a region and an offset.
func locate(regions []replay.Region, w width, args []any) (region, offset int, err error) {
	n, _ := number(args[len(args)-1]) // values and quotients are floats
	at := int(n)
	if float64(at) != n {
		return 0, 0, fmt.Errorf("an address is a whole number, and not %v", args[len(args)-1])
	}
	if name, byRegion := args[0].(string); byRegion {
		region, err = ram.FindOffset(regions, name, at, w.bytes)
		return region, at, err
	}
	return ram.FindAddress(regions, uint64(at), w.bytes)
}

func (s *frameScope) readRAM(w width, args []any) (any, error) {
	region, offset, err := locate(s.header.Regions, w, args)
	if err != nil {
		return nil, err
	}
	n := 0
	for i, b := range s.ram[region].Data[offset:][:w.bytes] {
		n |= int(b) << (8 * i)
	}
	if sign := 1 << (8*w.bytes - 1); w.signed && n >= sign {
		n -= 2 * sign
	}
	return n, nil
}

// showRAM gives the scope the RAM of a machine that is at the frame.
func (s *frameScope) showRAM(m emu.Machine) {
	first := s.ram == nil
	s.ram = ram.Of(m)
	if first { // the machine's own regions are the ones that are read
		s.header.Regions = ram.Layout[replay.Region](s.ram)
	}
}

// evaluate appends the result of each expression at the frame that the scope has been shown.
func (s *frameScope) evaluate(results []float64) ([]float64, error) {
	for _, e := range s.expressions {
		result, err := e.run(s.variables)
		if err != nil {
			return nil, err
		}
		n, ok := number(result)
		if !ok {
			return nil, fmt.Errorf("%s gives %q, which is no number", e.source, result)
		}
		results = append(results, n)
	}
	return results, nil
}
