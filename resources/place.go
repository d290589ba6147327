package resources

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"coppice/compiler/program"
)

// placer fills a Layout.
type placer struct {
	*index
	chip   Chip
	budget Budget
	layout *Layout
	units  []unit
}

// placeAll places the steps with the longest tail of dependants first, as the P4 compiler does.
func (p *placer) placeAll() error {
	late := p.lateSources()
	for _, chain := range p.chainsByUrgency() {
		earliest := 0
		for i := range chain {
			earliest = max(earliest, p.earliest(&chain[i], late))
		}
		if err := p.placeChain(chain, earliest); err != nil {
			return err
		}
	}
	p.total()
	return nil
}

func (p *placer) chainsByUrgency() [][]unit {
	chains := make([][]unit, 0, len(p.units))
	for end := len(p.units); end > 0; {
		chain := p.units[p.units[end-1].chain:end]
		for i := range chain {
			for j := end; j < len(p.units); j++ {
				if stages, ordered := gap(&chain[i], &p.units[j]); ordered {
					chain[0].tail = max(chain[0].tail, stages+p.units[p.units[j].chain].tail)
				}
			}
		}
		chains, end = append(chains, chain), chain[0].chain
	}
	slices.SortFunc(chains, func(a, b []unit) int { return cmp.Or(b[0].tail-a[0].tail, a[0].chain-b[0].chain) })
	return chains
}

func (p *placer) earliest(u *unit, late fieldSet) int {
	earliest := 0
	if u.reads.meets(late) {
		earliest = 1
	}
	for i := range p.units[:u.chain] {
		if stages, ordered := gap(&p.units[i], u); ordered {
			earliest = max(earliest, p.units[i].Last+stages)
		}
	}
	return earliest
}

// placeChain keeps steps that touch registers together in one stage. Others may spread.
func (p *placer) placeChain(chain []unit, earliest int) error {
	if slices.ContainsFunc(chain, func(u unit) bool { return len(u.registers) > 0 }) {
		return p.placeTogether(chain, earliest)
	}
	for i := range chain {
		if err := p.placeSpread(&chain[i], earliest); err != nil {
			return err
		}
	}
	return nil
}

func (p *placer) placeTogether(chain []unit, earliest int) error {
	costs := make([]Cost, len(chain))
	var total Cost
	var paid []*program.Register
	for i := range chain {
		costs[i] = chain[i].cost(chain[i].key.entries)
		for _, register := range chain[i].registers {
			if !slices.Contains(paid, register) {
				paid = append(paid, register)
				addRegister(&costs[i], register)
			}
		}
		total.add(&costs[i])
	}
	if pins := chain[0].Pins; len(pins) > 0 {
		earliest = max(earliest, pins[0].Stage)
	}
	var short Resource
	for stage := earliest; stage < p.limit(&chain[0]); stage++ {
		if short = p.shortIn(stage, &chain[0], total); short == "" {
			for i := range chain {
				chain[i].First = stage
				p.take(stage, &chain[i], &costs[i])
			}
			return nil
		}
	}
	return p.noRoom(&chain[0], earliest, short)
}

// placeSpread puts in each stage as many of the table's entries as it has room for.
func (p *placer) placeSpread(u *unit, earliest int) error {
	var short Resource
	left := u.key.entries
	for stage := earliest; stage < p.limit(u); stage++ {
		if left == u.key.entries {
			u.First = stage
		}
		cost := u.cost(left)
		if short = p.shortIn(stage, u, cost); short == "" && !u.pinnedAfter(stage) {
			p.take(stage, u, &cost)
			return nil
		}
		if part := min(u.pinnedRows(stage), p.partIn(stage, u, left)); part > 0 {
			cost = u.cost(part)
			p.take(stage, u, &cost)
			u.before = append(u.before, program.Pin{Stage: stage, Rows: part})
			left -= part
		}
	}
	return p.noRoom(u, earliest, short)
}

// partIn is how many of a table's entries, fewer than all that are left, fit a stage.
func (p *placer) partIn(stage int, u *unit, left int) int {
	block := SRAMRows
	if u.key.ternary {
		block = TCAMRows
	}
	return block * sort.Search((left-1)/block, func(i int) bool { return p.shortIn(stage, u, u.cost((i+1)*block)) != "" })
}

func (p *placer) limit(u *unit) int {
	if u.Host {
		return p.chip.Stages
	}
	return p.budget.StageLimit(p.chip)
}

func (p *placer) shortIn(stage int, u *unit, cost Cost) Resource {
	if !p.chip.Hardware() {
		return ""
	}
	if stage < len(p.layout.PerStage) {
		cost.add(&p.layout.PerStage[stage])
	}
	free := p.chip.capacity()
	if !u.Host {
		free = p.budget.Free(p.chip, stage)
	}
	return cost.short(&free)
}

func (p *placer) take(stage int, u *unit, cost *Cost) {
	for len(p.layout.PerStage) <= stage {
		p.layout.PerStage = append(p.layout.PerStage, Cost{})
	}
	p.layout.PerStage[stage].add(cost)
	u.Last = stage
	u.TCAMBlocks += cost.TCAMBlocks
	u.SRAMBlocks += cost.SRAMBlocks
}

func (p *placer) noRoom(u *unit, earliest int, short Resource) error {
	if short == "" {
		return &FitError{u.Step.Name(), Stages, fmt.Sprintf("it can start in stage %d at the earliest, and there are %d in all", earliest+1, p.limit(u))}
	}
	return &FitError{u.Step.Name(), short, fmt.Sprintf("stages %d to %d have too little free", earliest, p.limit(u)-1)}
}

func (p *placer) total() {
	layout := p.layout
	verdict := p.verdictFields()
	for i := range p.units {
		u := &p.units[i]
		layout.ChipStages = max(layout.ChipStages, u.Last+1)
		if u.writes.meets(verdict) {
			layout.ChipStages = max(layout.ChipStages, u.Last+2)
		}
		if !u.Host {
			layout.Stages = max(layout.Stages, u.Last+1)
			layout.TCAMBlocks += u.TCAMBlocks
			layout.SRAMBlocks += u.SRAMBlocks
		}
	}
}
