package compiler

import (
	"fmt"
	"strings"

	"coppice/compiler/program"
	"coppice/model"
)

// A class counter has this many cells for each bank, whatever the model, so that
// neither a new class nor an update disturbs the counts.
const classCells = model.MaxClasses

const unclassifiedPrefix = "unclassified_"

func classCounterPrefix(task int) string { return fmt.Sprintf("classes_%d_", task) }

// Verdict returns, undeclared, an action for one table that gives a task's
// class, counts it and, for the first task, sets its policy. Its arguments come
// from Filler.Verdict; the caller may add operations and parameters.
func (b *Builder) Verdict(task int, table string) program.Action {
	counter := b.Counter(classCounterPrefix(task)+table, 2*classCells)
	action := program.Action{
		Name:   table + "_verdict",
		Params: []program.Param{{Name: "class_number", Bits: 16}, {Name: "cell", Bits: 9}},
		Ops: []program.Op{
			program.Do(program.Set, program.Class(task), program.ParamOf("class_number")),
			program.CountIn(counter, program.ParamOf("cell")),
		},
	}
	if task == 0 && !b.Frame.Bare {
		action.Params = append(action.Params, program.Param{Name: "kind", Bits: 8}, program.Param{Name: "argument", Bits: 16})
		action.Ops = append(action.Ops,
			program.Do(program.Set, b.Field(program.Policy, 8), program.ParamOf("kind")),
			program.Do(program.Set, b.Field(program.PolicyArg, 16), program.ParamOf("argument")))
	}
	action.Ops = append(action.Ops, b.VerdictOps...)
	return action
}

// CountUnclassified returns, undeclared, an action that counts a packet as left
// without a verdict for a reason. One step or table may use it.
func (b *Builder) CountUnclassified(reason string) program.Action {
	counter := b.Counter(unclassifiedPrefix+reason, 1)
	return program.Action{Name: "count_" + reason, Ops: []program.Op{program.CountIn(counter, program.Const(0))}}
}

// Verdict returns the arguments of a verdict action for a class. Entries share them, so they must not be changed.
func (f *Filler) Verdict(task, class int) []uint32 { return f.verdicts[task][class] }

func (f *Filler) prepareVerdicts(plan *Plan) {
	f.verdicts = make([][][]uint32, len(f.Model.Tasks))
	for task := range f.verdicts {
		for class, name := range f.Model.Tasks[task].Classes {
			args := []uint32{uint32(class) + 1, f.Bank*classCells + uint32(class)}
			if task == 0 && !plan.Frame.Bare {
				var kind, arg uint32
				if policy, ok := f.Settings.Policies[name]; ok && plan.Enforces(f.Settings) {
					kind, arg, _ = policy.parse() // Settings.Validate has parsed it
				}
				args = append(args, kind, arg)
			}
			f.verdicts[task] = append(f.verdicts[task], args[:len(args):len(args)])
		}
	}
}

// ClassCounts sums a task's packets by class, for one bank, from the cells of a
// program's counters or from their differences.
func ClassCounts(p *program.Program, cells [][]uint64, task, bank int) []uint64 {
	counts, prefix := make([]uint64, classCells), classCounterPrefix(task)
	for i, counter := range p.Counters {
		if strings.HasPrefix(counter.Name, prefix) && len(cells[i]) == 2*classCells {
			for class := range counts {
				counts[class] += cells[i][bank*classCells+class]
			}
		}
	}
	return counts
}

// UnclassifiedCounts gives the packets left without a verdict, by reason, likewise.
func UnclassifiedCounts(p *program.Program, cells [][]uint64) map[string]uint64 {
	counts := map[string]uint64{}
	for i, counter := range p.Counters {
		if reason, ok := strings.CutPrefix(counter.Name, unclassifiedPrefix); ok {
			counts[reason] = cells[i][0]
		}
	}
	return counts
}
