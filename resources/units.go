package resources

import (
	"slices"

	"coppice/compiler/program"
)

// fieldSet has a bit for each of a program's fields.
type fieldSet []uint64

func (s fieldSet) add(field int)      { s[field/64] |= 1 << (field % 64) }
func (s fieldSet) has(field int) bool { return s[field/64]>>(field%64)&1 != 0 }

func (s fieldSet) meets(other fieldSet) bool {
	for i, word := range s {
		if word&other[i] != 0 {
			return true
		}
	}
	return false
}

// unit is a step while it is being placed.
type unit struct {
	program.Step
	needs
	table         *program.Table
	reads, writes fieldSet
	// chain is the first of the consecutive steps of which a packet runs at most one.
	chain int
	// tail is the number of stages that must follow the step.
	tail int
	*Placement
}

func (x *index) units(placements []Placement) []unit {
	units := make([]unit, len(x.Steps))
	words := ceilDiv(len(x.Fields), 64)
	sets := make(fieldSet, 2*words*len(units))
	for i, step := range x.Steps {
		u := &units[i]
		u.Step, u.chain, u.Placement = step, i, &placements[i]
		u.Placement.Name = step.Name()
		u.reads, u.writes, sets = sets[:words], sets[words:2*words], sets[2*words:]
		u.table = x.TableOf(step)
		u.needs = x.needsOf(step, u.table)
		x.noteFields(u)
		if i > 0 && x.continuesChain(units[units[i-1].chain:i], u) {
			u.chain, u.Else = units[i-1].chain, true
		}
	}
	return units
}

func (x *index) noteFields(u *unit) {
	note := func(set fieldSet, ref program.Ref) {
		if ref.Name != "" {
			set.add(x.fields[ref.Name])
		}
	}
	for _, condition := range u.When {
		note(u.reads, condition.Field)
	}
	if u.table != nil {
		for _, key := range u.table.Keys {
			note(u.reads, key.Field)
		}
	}
	for name := range u.Runs(u.table) {
		ops := x.actions[name].Ops
		for i := range ops {
			note(u.writes, ops[i].Dst)
			for j := range ops[i].Args {
				note(u.reads, ops[i].Args[j].Field)
			}
			if ops[i].Kind == program.Access {
				_, access := x.Access(ops[i].Object)
				for _, operand := range access.Operands() {
					note(u.reads, operand.Field)
				}
			}
		}
	}
}

// continuesChain reports whether a step belongs in the else branch of those before it.
// The P4 compiler sees that steps exclude each other only from such branches, but
// they tie its hands, so they are used only where the steps share something.
func (x *index) continuesChain(chain []unit, next *unit) bool {
	shares := false
	for i := range chain {
		if chain[i].Host != next.Host || !x.excludes(&chain[i], next) {
			return false
		}
		shares = shares || chain[i].writes.meets(next.writes) || chain[i].sharedRegister(next) != nil
	}
	return shares
}

func (x *index) excludes(first, second *unit) bool {
	return slices.ContainsFunc(first.When, func(condition program.Condition) bool {
		return !first.writes.has(x.fields[condition.Field.Name]) && slices.ContainsFunc(second.When, condition.Contradicts)
	})
}

func (u *unit) sharedRegister(other *unit) *program.Register {
	for _, register := range u.registers {
		if slices.Contains(other.registers, register) {
			return register
		}
	}
	return nil
}

// gap is the least number of stages from one step to a later one, if their order matters.
// A stage reads fields as they entered it.
func gap(first, second *unit) (stages int, ordered bool) {
	switch {
	case first.chain == second.chain:
		return 0, false
	case first.writes.meets(second.reads) || first.writes.meets(second.writes):
		return 1, true
	}
	return 0, first.reads.meets(second.writes)
}
