package flow

import (
	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// PerPacket lets a Part's core keep state of its own for each flow, and work on every packet that has a slot.
type PerPacket struct{ d declarer }

// PerPacketIn must be called while a core is being declared.
func PerPacketIn(b *compiler.Builder) PerPacket {
	return PerPacket{declarer{Builder: b, slots: 1 << b.Program.Width(program.Whole(Slot)), flow: b.Model.Flow}}
}

// Each runs the steps that declare makes for all packets with a slot, Ready or not.
func (p PerPacket) Each(declare func()) {
	p.d.Always(func() { p.d.When([]program.Condition{hasSlot}, declare) })
}

// Follows reports whether Value can give a statistic's series packet by packet.
func Follows(s model.Statistic) bool {
	return s.Take == model.At && s.Direction == model.Both && s.Of != model.One
}

// Value returns this packet's element of a series, which Follows.
func (p PerPacket) Value(s model.Statistic) program.Ref {
	value := p.d.quantity(s).Field
	if s.Of.Relative() {
		p.d.Run(program.Action{Name: "clear_" + value.Name, Ops: []program.Op{program.Do(program.Set, value.Name, program.Const(0))}}, starts)
	}
	if s.Bits() < p.d.Program.Width(value) {
		value.Bits = s.Bits()
	}
	return value
}

// Swap stores a 32-bit field, and leaves in it what the flow's packet before stored.
func (p PerPacket) Swap(name, field string) {
	p.d.register(program.Register{Name: name, Bits: 32, Accesses: []program.RegisterAccess{
		{Name: name + "_swap", Updates: []program.Update{setLow(program.FieldOf(field))}, Result: low},
	}})
	p.d.Run(access(name+"_swap", field))
}

// Total replaces a 32-bit field with its sum over the flow's packets so far.
func (p PerPacket) Total(name, field string) {
	value := program.FieldOf(field)
	p.startOrContinue(name, field,
		program.RegisterAccess{Updates: []program.Update{setLow(value)}, Result: low, ResultIsNew: true},
		program.RegisterAccess{Updates: []program.Update{update(program.Always, program.Low, program.Add, low, value)}, Result: low, ResultIsNew: true})
}

// Changed returns a field that is 1 once a 32-bit field, never zero, has differed between two of the flow's packets.
func (p PerPacket) Changed(name, field string) string {
	value, changed := program.FieldOf(field), p.d.Field(name+"_changed", 8)
	p.startOrContinue(name, changed,
		program.RegisterAccess{Updates: []program.Update{setLow(value)}},
		program.RegisterAccess{
			Tests:   []program.Test{{Left: low, Compare: "!=", Right: value}},
			Updates: []program.Update{update(program.First, program.Low, program.Set, program.Const(0))},
			Result:  program.Const(1), ResultWhen: program.First,
		})
	return changed
}

func (p PerPacket) startOrContinue(name, result string, first, later program.RegisterAccess) {
	first.Name, later.Name = name+"_start", name+"_continue"
	p.d.register(program.Register{Name: name, Bits: 32, Accesses: []program.RegisterAccess{first, later}})
	p.d.Run(access(first.Name, result), starts)
	p.d.Run(access(later.Name, result), continues)
}
