package neural

import (
	"fmt"
	"slices"

	"coppice/compiler/program"
)

// declareRounds gives each round its own layers and fields. Later rounds come first
// in the program, so that nothing waits for an earlier round's tables and all
// rounds lie side by side in the same stages.
func (p *Part) declareRounds() {
	b, steps := p.b, &p.b.Program.Steps
	bounds := slices.Concat([]int{0}, p.mapping.Cuts, []int{p.net.Depth()})
	last, round := p.mapping.Rounds()-1, b.FirstRound().Field.Name
	b.Run(program.Action{Name: "next_layers", Ops: []program.Op{set(program.Again, 1)}}, program.IsNot(round, uint32(last)))
	start := len(*steps)
	var sums vector
	for i := range last + 1 {
		declared := len(*steps)
		p.pool, p.inRound = fmt.Sprint("round", i, "_"), []program.Condition{program.Is(round, uint32(i))}
		p.ungated(func() { sums = p.declareLayers(bounds[i], bounds[i+1], sums) })
		if i < last {
			b.Loop(last+1, sums.words...)
		} else {
			b.When(p.inRound, func() { p.declareVerdicts(sums) })
		}
		*steps = slices.Concat((*steps)[:start], (*steps)[declared:], (*steps)[start:declared])
	}
}
