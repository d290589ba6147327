package resources

import (
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

// index finds a program's parts by name.
type index struct {
	*program.Program
	fields  map[string]int
	actions map[string]*program.Action
}

func indexOf(p *program.Program) *index {
	x := &index{p, make(map[string]int, len(p.Fields)), make(map[string]*program.Action, len(p.Actions))}
	for i := range p.Fields {
		x.fields[p.Fields[i].Name] = i
	}
	for i := range p.Actions {
		x.actions[p.Actions[i].Name] = &p.Actions[i]
	}
	return x
}

func (x *index) field(name string) *program.Field { return &x.Fields[x.fields[name]] }

func (x *index) width(ref program.Ref) int {
	if ref.Bits > 0 {
		return ref.Bits
	}
	return x.field(ref.Name).Bits
}

// needs is all that decides what a step costs, whatever its number of entries.
type needs struct {
	key keyShape
	// actions counts what entries and a miss can run, and dataBytes is the most data of one.
	actions, dataBytes int
	// pointerBits is what an entry spends on addressing counters and registers.
	pointerBits int
	hashUnits   int
	// inputBytes is what hashes, indices and registers read through the exact crossbar.
	inputBytes int
	// countsMisses is set if a miss touches a counter or a register.
	countsMisses bool
	counters     []*program.Counter
	registers    []*program.Register
}

func (x *index) needsOf(step program.Step, table *program.Table) needs {
	var n needs
	if table != nil {
		n.key = x.keyShapeOf(table)
		n.countsMisses = table.Default != "" && slices.ContainsFunc(x.actions[table.Default].Ops, func(op program.Op) bool { return op.Object != "" })
	}
	for name := range step.Runs(table) {
		n.actions++
		x.addAction(&n, x.actions[name])
	}
	return n
}

func (x *index) addAction(n *needs, action *program.Action) {
	var dataBits, hashUnits, inputBytes, pointerBits int
	for i := range action.Ops {
		switch op := &action.Ops[i]; op.Kind {
		case program.Count, program.Access:
			cells := x.attach(n, op)
			pointerBits++ // whether the entry uses the counter or register at all
			if cell := op.Args[0]; cell.Field.Name != "" {
				hashUnits++
				inputBytes += ceilDiv(x.width(cell.Field), 8)
			} else {
				pointerBits += max(10, ceilLog2(cells))
			}
		case program.CRC16, program.CRC32:
			hashUnits += ceilDiv(x.width(op.Dst), 16)
			for _, arg := range op.Args {
				inputBytes += x.width(arg.Field) / 8
			}
		default:
			dataBits += x.dataBits(op)
		}
	}
	n.dataBytes = max(n.dataBytes, ceilDiv(dataBits, 8))
	n.hashUnits = max(n.hashUnits, hashUnits)
	n.inputBytes = max(n.inputBytes, inputBytes)
	n.pointerBits = max(n.pointerBits, pointerBits)
}

// dataBits is the action data that an operation reads. Small constants are part of the instruction.
func (x *index) dataBits(op *program.Op) int {
	if !slices.ContainsFunc(op.Args, func(arg program.Operand) bool {
		return arg.Param != "" || arg.Const > 7 && op.Kind != program.Set && !shifts(op.Kind)
	}) {
		return 0
	}
	if bits := x.width(op.Dst); op.Kind != program.Set || bits >= 8 {
		return model.WordBits(bits)
	}
	return 8
}

func shifts(kind program.OpKind) bool { return kind == program.ShiftLeft || kind == program.ShiftRight }

// attach notes the counter or register of an operation, and returns its size.
func (x *index) attach(n *needs, op *program.Op) int {
	if op.Kind == program.Count {
		counter := &x.Counters[x.CounterIndex(op.Object)]
		if !slices.Contains(n.counters, counter) {
			n.counters = append(n.counters, counter)
		}
		return counter.Size
	}
	register, _ := x.Access(op.Object)
	if !slices.Contains(n.registers, register) {
		n.registers = append(n.registers, register)
	}
	return register.Size
}
