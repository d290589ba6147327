package templates

import (
	"slices"
	"strconv"
	"strings"

	"coppice/compiler/program"
)

var operators = map[program.OpKind]string{
	program.Add: " + ", program.Sub: " - ", program.SatAdd: " |+| ", program.SatSub: " |-| ",
	program.And: " & ", program.Or: " | ", program.Xor: " ^ ", program.Mul: " * ",
	program.ShiftLeft: " << ", program.ShiftRight: " >> ",
}

func (c *control) action(action *program.Action) {
	params := make([]string, len(action.Params))
	for i, param := range action.Params {
		params[i] = bitType(param.Bits) + " " + param.Name
	}
	for i, op := range action.Ops {
		if c.Tofino() && (op.Kind == program.CRC16 || op.Kind == program.CRC32) {
			c.line("Hash<", bitType(c.hashBits(op)), ">(HashAlgorithm_t.", strings.ToUpper(string(op.Kind)), ") ", hashName(action, i), ";")
		}
	}
	c.open("action ", program.P4Action(action.Name), "(", strings.Join(params, ", "), ")")
	for i, op := range action.Ops {
		switch op.Kind {
		case program.Count:
			c.line(program.P4Counter(op.Object), ".count(", c.cell(action, op), ");")
		case program.Access:
			c.execute(op, c.cell(action, op))
		case program.CRC16, program.CRC32:
			c.hash(op, hashName(action, i))
		default:
			if c.Tofino() && c.WidensIntoZeros(&op) {
				// The ALU cannot both move a value and clear the bits above it.
				op.Dst.Bits = c.width(op.Args[0].Field)
			}
			c.line(c.ref(op.Dst), " = ", c.expression(action, op), ";")
		}
	}
	c.close()
	c.line()
}

func (c *control) cell(action *program.Action, op program.Op) string {
	name, _ := c.object(op)
	return c.unsigned(action, op.Args[0], c.indexBits[name])
}

func hashName(action *program.Action, op int) string {
	return "hash_" + action.Name + "_" + strconv.Itoa(op)
}

func (c *control) hashBits(op program.Op) int {
	if op.Kind == program.CRC16 {
		return min(16, c.width(op.Dst))
	}
	return c.width(op.Dst)
}

func (c *control) hash(op program.Op, unit string) {
	inputs := make([]string, len(op.Args))
	for i, arg := range op.Args {
		inputs[i] = c.ref(arg.Field)
	}
	list := "{ " + strings.Join(inputs, ", ") + " }"
	if c.Tofino() {
		c.line(c.ref(op.Dst), " = ", resize(unit+".get("+list+")", c.hashBits(op), c.width(op.Dst)), ";")
		return
	}
	modulus := "64w1 << " + strconv.Itoa(c.hashBits(op))
	c.line("hash(", c.ref(op.Dst), ", HashAlgorithm.", string(op.Kind), ", 32w0, ", list, ", ", modulus, ");")
}

// expression is an ALU operation. Fields and parameters are all declared unsigned, since
// P4Runtime knows no others, and are cast only where the sign changes the result.
func (c *control) expression(action *program.Action, op program.Op) string {
	bits := c.width(op.Dst)
	if op.Kind == program.Set {
		return c.unsigned(action, op.Args[0], bits)
	}
	signed := op.Dst.Bits == 0 && c.fields[op.Dst.Name].Signed &&
		slices.Contains([]program.OpKind{program.SatAdd, program.SatSub, program.Min, program.Max, program.ShiftRight}, op.Kind)
	left, right := c.typed(action, op.Args[0], bits, signed), c.typed(action, op.Args[1], bits, signed)
	if op.Kind == program.ShiftLeft || op.Kind == program.ShiftRight {
		right = c.unsigned(action, op.Args[1], 8) // the widest amount that BMv2 takes
	}
	result := c.combine(op.Kind, left, right)
	if signed {
		return "(" + bitType(bits) + ")(" + result + ")"
	}
	return result
}

func (c *control) combine(kind program.OpKind, left, right string) string {
	switch {
	case operators[kind] != "":
		return left + operators[kind] + right
	case c.Tofino():
		return string(kind) + "(" + left + ", " + right + ")"
	case kind == program.Min:
		return left + " < " + right + " ? " + left + " : " + right
	}
	return left + " > " + right + " ? " + left + " : " + right
}

// operandBits is an operand's width, or zero for a constant.
func (c *control) operandBits(action *program.Action, operand program.Operand) int {
	switch {
	case operand.Field.Name != "":
		return c.width(operand.Field)
	case operand.Param != "":
		return action.Params[slices.IndexFunc(action.Params, func(p program.Param) bool { return p.Name == operand.Param })].Bits
	}
	return 0
}

func (c *control) unsigned(action *program.Action, operand program.Operand, bits int) string {
	switch {
	case operand.Field.Name != "":
		return resize(c.ref(operand.Field), c.width(operand.Field), bits)
	case operand.Param != "":
		return resize(operand.Param, c.operandBits(action, operand), bits)
	}
	return number(operand.Const)
}

// typed is an operand whose type is plain even if it is a constant.
func (c *control) typed(action *program.Action, operand program.Operand, bits int, signed bool) string {
	constant := operand == program.Const(operand.Const)
	switch {
	case constant && signed && operand.Const>>(bits-1) == 1:
		return "(" + intType(bits) + ")" + strconv.FormatInt(int64(operand.Const)-1<<bits, 10)
	case constant && signed:
		return strconv.Itoa(bits) + "s" + number(operand.Const)
	case constant:
		return strconv.Itoa(bits) + "w" + number(operand.Const)
	case signed:
		return "(" + intType(bits) + ")" + c.unsigned(action, operand, bits)
	}
	return c.unsigned(action, operand, bits)
}

func resize(value string, from, to int) string {
	if from == to {
		return value
	}
	return "(" + bitType(to) + ")" + value
}
