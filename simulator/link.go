package simulator

import (
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

// linker turns a valid program's names into places. Every field, parameter and
// constant gets a slot in one array, so that all operands are read alike.
type linker struct {
	*Engine
	fields    map[string]uint32
	constants map[uint32]uint32
	actions   map[string]*action
	accesses  map[string]*access
	// wordsAt is the first of two slots that hold the register cell being accessed.
	wordsAt uint32
	// spareAt is a slot that is written in place of a field that the program lacks.
	spareAt uint32
}

func newLinker(e *Engine) *linker {
	l := &linker{
		Engine: e, fields: map[string]uint32{}, constants: map[uint32]uint32{},
		actions: map[string]*action{}, accesses: map[string]*access{},
	}
	for i, field := range e.program.Fields {
		l.fields[field.Name] = uint32(i)
	}
	mostArgs := 0
	for _, a := range e.program.Actions {
		mostArgs = max(mostArgs, len(a.Params))
	}
	e.argsAt = len(e.program.Fields)
	l.wordsAt = uint32(e.argsAt + mostArgs)
	l.spareAt = l.wordsAt + 2
	e.blank = make([]uint32, l.spareAt+1)
	return l
}

func (l *linker) link() {
	p := l.program
	for _, counter := range p.Counters {
		l.counters = append(l.counters, make([]uint64, counter.Size))
	}
	for i := range p.Registers {
		l.linkRegister(&p.Registers[i])
	}
	for i := range p.Actions {
		l.actions[p.Actions[i].Name] = l.linkAction(&p.Actions[i])
	}
	for i := range p.Tables {
		l.tables = append(l.tables, l.linkTable(&p.Tables[i]))
	}
	for _, s := range p.Steps {
		l.steps = append(l.steps, l.linkStep(s))
	}
	l.host = l.linkHost()
}

func (l *linker) linkStep(s program.Step) step {
	linked := step{action: l.actions[s.Action]}
	if s.Table != "" {
		linked.table = l.tables[l.program.TableIndex(s.Table)]
	}
	for _, c := range s.When {
		at := l.place(c.Field)
		linked.when = append(linked.when, condition{at.slot, at.mask << at.shift, c.Value << at.shift, c.Not})
	}
	return linked
}

func (l *linker) place(ref program.Ref) place {
	slot := l.fields[ref.Name]
	return place{slot: slot, shift: uint8(ref.Low), mask: model.MaxOf(l.width(ref))}
}

func (l *linker) width(ref program.Ref) int {
	if ref.Bits > 0 {
		return ref.Bits
	}
	return l.program.Fields[l.fields[ref.Name]].Bits
}

func (l *linker) constant(value uint32) uint32 {
	slot, known := l.constants[value]
	if !known {
		slot = uint32(len(l.blank))
		l.blank, l.constants[value] = append(l.blank, value), slot
	}
	return slot
}

func (l *linker) operand(o program.Operand, params []program.Param) place {
	switch {
	case o.Field.Name != "":
		return l.place(o.Field)
	case o.Param != "":
		i := slices.IndexFunc(params, func(p program.Param) bool { return p.Name == o.Param })
		return place{slot: uint32(l.argsAt + i), mask: model.MaxOf(params[i].Bits)}
	case o.Word != "":
		return place{slot: l.wordsAt + wordIndex(o.Word), mask: model.MaxOf(32)}
	}
	return place{slot: l.constant(o.Const), mask: model.MaxOf(32)}
}

func (l *linker) linkAction(a *program.Action) *action {
	linked := &action{params: a.Params, ops: make([]op, len(a.Ops))}
	for i, o := range a.Ops {
		linked.ops[i] = l.linkOp(o, a.Params)
	}
	return linked
}

func (l *linker) linkOp(o program.Op, params []program.Param) op {
	linked := op{dst: place{slot: l.spareAt}}
	if o.Dst.Name != "" {
		linked.dst = l.place(o.Dst)
		signed := o.Dst.Bits == 0 && l.program.Fields[linked.dst.slot].Signed
		linked.alu = newALU(o.Kind, l.width(o.Dst), signed)
	}
	args := make([]place, len(o.Args))
	for i, arg := range o.Args {
		args[i] = l.operand(arg, params)
	}
	linked.a, linked.b = args[0], args[len(args)-1]
	switch o.Kind {
	case program.Count:
		linked.extern = countIn(l.counters[l.program.CounterIndex(o.Object)], args[0])
	case program.Access:
		linked.extern = l.accesses[o.Object].on(args[0])
	case program.CRC32, program.CRC16:
		linked.extern = hashOf(o.Kind, args)
	}
	return linked
}
