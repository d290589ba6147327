package program

import (
	"cmp"
	"iter"
	"slices"
)

// Name is the step's table or action.
func (s Step) Name() string { return cmp.Or(s.Table, s.Action) }

// Runs yields each action that the step can run, given its table or nil.
func (s Step) Runs(table *Table) iter.Seq[string] {
	return func(yield func(string) bool) {
		if table == nil {
			yield(s.Action)
			return
		}
		for _, name := range table.Actions {
			if !yield(name) {
				return
			}
		}
		if table.Default != "" && !slices.Contains(table.Actions, table.Default) {
			yield(table.Default)
		}
	}
}

// GuestSteps returns the bounds of the classifier's own steps, between those of the built-in host.
func (p *Program) GuestSteps() (first, end int) {
	for first < len(p.Steps) && p.Steps[first].Host {
		first++
	}
	for end = len(p.Steps); end > first && p.Steps[end-1].Host; {
		end--
	}
	return first, end
}

// Has reports whether the program declares a field.
func (p *Program) Has(field string) bool { return p.FieldIndex(field) >= 0 }

// Loops reports whether a packet can take more than one round.
func (p *Program) Loops() bool { return p.Loop.Rounds > 1 && p.Has(Again) }

// Contradicts reports whether two conditions cannot hold for the same value of a field.
func (c Condition) Contradicts(other Condition) bool {
	if c.Field != other.Field || c.Not && other.Not {
		return false
	}
	return (c.Value == other.Value) == (c.Not != other.Not)
}

// Writes reports whether any of the action's operations writes the field.
func (a *Action) Writes(field string) bool {
	return slices.ContainsFunc(a.Ops, func(op Op) bool { return op.Dst.Name == field })
}

// AgainWhen gives the conditions, tested after all steps, on which a packet takes
// another round. If one step alone sets Again, and nothing from there on changes what it
// tested, they are that step's own, so that the host can act in the same stage.
func (p *Program) AgainWhen() []Condition {
	plain := []Condition{Is(Again, 1)}
	at := slices.IndexFunc(p.Steps, func(s Step) bool { return p.stepWrites(s, Again) })
	if at < 0 || len(p.Steps[at].When) == 0 || !p.setsAgain(p.Steps[at]) || slices.Contains(p.Loop.Keep, Again) {
		return plain
	}
	for i, step := range p.Steps[at:] {
		changes := func(c Condition) bool { return p.stepWrites(step, c.Field.Name) }
		if i > 0 && p.stepWrites(step, Again) || slices.ContainsFunc(p.Steps[at].When, changes) {
			return plain
		}
	}
	return p.Steps[at].When
}

func (p *Program) setsAgain(step Step) bool {
	return step.Action != "" && slices.ContainsFunc(p.Actions[p.ActionIndex(step.Action)].Ops, func(op Op) bool {
		return op.Kind == Set && op.Dst == Whole(Again) && op.Args[0] == Const(1)
	})
}

// TableOf is the table that a step applies, or nil.
func (p *Program) TableOf(step Step) *Table {
	if step.Table == "" {
		return nil
	}
	return &p.Tables[p.TableIndex(step.Table)]
}

func (p *Program) stepWrites(step Step, field string) bool {
	for name := range step.Runs(p.TableOf(step)) {
		if p.Actions[p.ActionIndex(name)].Writes(field) {
			return true
		}
	}
	return false
}

// WidensIntoZeros reports whether an operation copies a narrow field into a wider one
// whose other bits are zero already, because nothing else sets it.
func (p *Program) WidensIntoZeros(op *Op) bool {
	if op.Kind != Set || op.Dst.Bits > 0 || op.Args[0].Field.Name == "" || p.Width(op.Args[0].Field) >= p.Width(op.Dst) {
		return false
	}
	writers := 0
	for i := range p.Actions {
		if p.Actions[i].Writes(op.Dst.Name) {
			writers++
		}
	}
	parsed := func(s Shim) bool { return slices.Contains(s.Fields, op.Dst.Name) }
	return writers == 1 && !slices.Contains(p.Loop.Keep, op.Dst.Name) && !slices.ContainsFunc(p.Shims, parsed)
}
