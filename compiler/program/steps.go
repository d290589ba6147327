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
