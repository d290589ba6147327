package flow

import (
	"fmt"

	"coppice/compiler/program"
	"coppice/model"
)

// quantity returns the packet's value for a statistic, in the width of its register.
func (d declarer) quantity(s model.Statistic) program.Operand {
	switch s.Of {
	case model.One:
		return program.Const(1)
	case model.Reversed:
		return program.FieldOf(d.direction())
	case model.Gap, model.Change:
		return program.FieldOf(d.difference(s.Of, s.Direction))
	}
	source, width := d.Source(model.Source(s.Of)), model.WordBits(s.Bits())
	if s.Of.Bits() == width {
		return program.FieldOf(source)
	}
	widened := fmt.Sprintf("flow_%s_as_%d_bits", source, width)
	if !d.declared(widened) {
		d.Run(program.Action{Name: "take_" + widened, Ops: []program.Op{program.Do(program.Set, d.Field(widened, width), program.FieldOf(source))}})
	}
	return program.FieldOf(widened)
}

// difference returns the field that holds a Relative quantity. It means nothing for a direction's first packet.
func (d declarer) difference(q model.Quantity, direction model.Direction) string {
	field := fmt.Sprintf("flow_%s%s_now", direction, q)
	if d.declared(field) {
		return field
	}
	// The low word keeps the last packet's value, and the high word passes the difference out.
	const falls, rises = program.First, program.Always &^ program.First
	take := program.RegisterAccess{Name: "take_" + field, Result: high, ResultIsNew: true}
	var value program.Operand
	if q == model.Gap {
		value = program.FieldOf(d.Source(model.Time))
		take.Tests = []program.Test{{Left: value, Minus: low, Compare: "<", Right: program.Const(0)}}
		take.Updates = []program.Update{update(falls, program.High, program.Set, program.Const(0))}
	} else {
		value = program.FieldOf(d.Source(model.IPLength))
		take.Tests = []program.Test{{Left: value, Compare: "<", Right: low}}
		take.Updates = []program.Update{update(falls, program.High, program.Sub, low, value)}
	}
	take.Updates = append(take.Updates, update(rises, program.High, program.Sub, value, low), setLow(value))
	d.register(program.Register{Name: field + "_from", Bits: q.Bits(), Signed: q == model.Gap, Pair: true, Accesses: []program.RegisterAccess{take}})

	when := []program.Condition{hasSlot}
	if direction != model.Both {
		when = append(when, program.Is(d.direction(), sideOf(direction)))
	}
	d.Run(access(take.Name, d.Field(field, q.Bits())), when...)
	return field
}

// sideOf is the value of the backward field in a direction.
func sideOf(direction model.Direction) uint32 {
	if direction == model.Backward {
		return 1
	}
	return 0
}
