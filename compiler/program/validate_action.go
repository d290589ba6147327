package program

import (
	"errors"
	"fmt"
	"slices"
)

func (c *checker) eachAction() error {
	for i := range c.Actions {
		if err := c.action(&c.Actions[i]); err != nil {
			return fmt.Errorf("action %s: %w", c.Actions[i].Name, err)
		}
	}
	return nil
}

func (c *checker) action(action *Action) error {
	if len(action.Params) > MaxParts || len(action.Ops) > MaxParts {
		return fmt.Errorf("more than %d parameters or operations", MaxParts)
	}
	params, err := byName("parameter", action.Params, func(p *Param) string { return p.Name })
	if err != nil {
		return err
	}
	for _, param := range action.Params {
		if param.Bits < 1 || param.Bits > 32 {
			return fmt.Errorf("parameter %s: %d bits is not from 1 to 32", param.Name, param.Bits)
		}
		if err := checkBareName(param.Name); err != nil {
			return err
		}
	}
	for i := range action.Ops {
		if err := c.op(&action.Ops[i], params); err != nil {
			return fmt.Errorf("operation %d (%.16q): %w", i, action.Ops[i].Kind, err)
		}
	}
	return checkParallel(action.Ops)
}

// checkParallel makes sure that the order of an action's operations cannot matter.
func checkParallel(ops []Op) error {
	for i := range ops {
		for j := range ops {
			if i == j {
				continue
			}
			dst, other := ops[i].Dst, &ops[j]
			switch {
			case ops[i].Object != "" && ops[i].Object == other.Object && ops[i].Kind == other.Kind:
				return fmt.Errorf("%s is used twice", other.Object)
			case dst.Name == "":
			case dst.overlaps(other.Dst):
				return fmt.Errorf("field %s is written twice", dst.Name)
			case slices.ContainsFunc(other.Args, func(arg Operand) bool { return dst.overlaps(arg.Field) }):
				return fmt.Errorf("operation %d reads field %s, which operation %d writes", j, dst.Name, i)
			}
		}
	}
	return nil
}

func (r Ref) overlaps(other Ref) bool {
	return r.Name == other.Name &&
		(r.Bits == 0 || other.Bits == 0 || r.Low < other.Low+other.Bits && other.Low < r.Low+r.Bits)
}

func (c *checker) op(op *Op, params map[string]*Param) error {
	if err := checkArity(op.Kind, len(op.Args)); err != nil {
		return err
	}
	bits, err := c.destination(op)
	if err != nil {
		return err
	}
	for i, arg := range op.Args {
		argBits, err := c.operand(arg, params)
		if err == nil {
			err = checkArgument(op.Kind, i, arg, argBits, bits)
		}
		if err != nil {
			return err
		}
	}
	return c.object(op)
}

func checkArity(kind OpKind, count int) error {
	least, most := 2, 2
	switch kind {
	case Set, Count, Access:
		least, most = 1, 1
	case CRC16, CRC32:
		least, most = 1, 32
	case Add, Sub, SatAdd, SatSub, And, Or, Xor, Min, Max, ShiftLeft, ShiftRight, Mul:
	default:
		return errors.New("unknown kind")
	}
	if count < least || count > most {
		return fmt.Errorf("wrong number of operands: %d", count)
	}
	return nil
}

// destination returns the width that an operation writes, or zero if it writes nothing.
func (c *checker) destination(op *Op) (int, error) {
	if op.Dst == (Ref{}) && (op.Kind == Count || op.Kind == Access) {
		return 0, nil
	}
	bits, err := c.width(op.Dst)
	switch {
	case err != nil:
		return 0, err
	case op.Kind == Count:
		return 0, errors.New("a count has no result")
	case c.fields[op.Dst.Name].FromHost():
		return 0, fmt.Errorf("field %s is read-only", op.Dst.Name)
	}
	return bits, nil
}

// operand returns an operand's width, or zero for a constant.
func (c *checker) operand(arg Operand, params map[string]*Param) (int, error) {
	switch {
	case arg == Const(arg.Const):
		return 0, nil
	case arg == Operand{Field: arg.Field}:
		return c.width(arg.Field)
	case arg != ParamOf(arg.Param):
		return 0, errors.New("an operand must be one field, parameter or constant")
	case params[arg.Param] == nil:
		return 0, fmt.Errorf("unknown parameter %.80q", arg.Param)
	}
	return params[arg.Param].Bits, nil
}

func checkArgument(kind OpKind, place int, arg Operand, argBits, dstBits int) error {
	switch {
	case kind == Count || kind == Access:
	case kind == CRC16 || kind == CRC32:
		if arg.Field.Name == "" || argBits%8 != 0 {
			return errors.New("a hash takes fields of whole bytes")
		}
	case place == 1 && (kind == ShiftLeft || kind == ShiftRight):
		if arg.Const > 32 {
			return fmt.Errorf("a shift by %d", arg.Const)
		}
	case argBits == 0:
		return checkFits(arg.Const, dstBits)
	case kind != Set && argBits != dstBits:
		return fmt.Errorf("operand %d has %d bits, and the result %d", place, argBits, dstBits)
	}
	return nil
}

// object checks the counter or register access that an operation names.
func (c *checker) object(op *Op) error {
	var size int
	switch {
	case op.Kind == Count && c.counters[op.Object] != nil:
		size = c.counters[op.Object].Size
	case op.Kind == Access && c.accesses[op.Object] != nil:
		size = c.accesses[op.Object].Size
	case op.Kind == Count || op.Kind == Access || op.Object != "":
		return fmt.Errorf("unknown counter or register access %.80q", op.Object)
	default:
		return nil
	}
	if int64(op.Args[0].Const) >= int64(size) {
		return fmt.Errorf("%s has no cell %d", op.Object, op.Args[0].Const)
	}
	return nil
}
