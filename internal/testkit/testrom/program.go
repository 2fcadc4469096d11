package testrom

// A program is machine code for an 8-bit processor. Branches only go back, so
// a label is just an offset.
type program struct {
	origin int
	code   []byte
}

func (p *program) here() int { return p.origin + len(p.code) }

func (p *program) op(bytes ...byte) { p.code = append(p.code, bytes...) }

// abs adds an instruction with a 16-bit operand.
func (p *program) abs(opcode byte, operand int) { p.op(opcode, byte(operand), byte(operand>>8)) }

// branch adds an instruction whose operand is the distance to label.
func (p *program) branch(opcode byte, label int) { p.op(opcode, byte(label-p.here()-2)) }
