// Package probe finds out what a switch has free, and joins those findings with
// the operator's limits. A probe that cannot tell leaves its figure unset, so a
// failure never becomes a budget of zero.
package probe

import "coppice/resources"

// Reading is what one source says of a budget. Unset figures say nothing.
type Reading struct {
	Source string
	Budget resources.Budget
}

// Sources names where each figure of a budget came from, by the figure's key.
type Sources map[string]string

// Combine takes the tightest of each limit, the first chip named and the last alpha.
// Rounds stays zero, which means one, unless a reading grants more.
func Combine(readings ...Reading) (resources.Budget, Sources) {
	var budget resources.Budget
	sources := Sources{
		"chip": "default", "stages": "chip", "rules": "no limit", "rounds": "default",
		"alpha": "unknown", "tcam_blocks": "chip", "sram_blocks": "chip",
	}
	for _, reading := range readings {
		said := reading.Budget
		note := func(figure string, taken bool) {
			if taken {
				sources[figure] = reading.Source
			}
		}
		note("stages", tighten(&budget.Stages, said.Stages))
		note("rules", tighten(&budget.Rules, said.Rules))
		note("rounds", tighten(&budget.Rounds, said.Rounds))
		note("tcam_blocks", tightenEach(&budget.TCAMBlocks, said.TCAMBlocks))
		note("sram_blocks", tightenEach(&budget.SRAMBlocks, said.SRAMBlocks))
		if said.Alpha != nil {
			budget.Alpha, sources["alpha"] = said.Alpha, reading.Source
		}
		if budget.Chip == "" && said.Chip != "" {
			budget.Chip, sources["chip"] = said.Chip, reading.Source
		}
	}
	if budget.Chip == "" {
		budget.Chip = resources.Tofino1
	}
	return budget, sources
}

// Limit is the reading of limits that were set for many switches, cut to what this chip has.
func Limit(source string, chip resources.Chip, limits resources.Budget) Reading {
	blocks := func(free []int, most int) (cut []int) {
		for _, count := range free[:min(len(free), chip.Stages)] {
			if chip.Hardware() {
				cut = append(cut, min(count, most))
			}
		}
		return cut
	}
	limits.Chip, limits.Stages = "", min(limits.Stages, chip.Stages)
	limits.TCAMBlocks, limits.SRAMBlocks = blocks(limits.TCAMBlocks, chip.TCAMBlocks), blocks(limits.SRAMBlocks, chip.SRAMBlocks)
	return Reading{source, limits}
}

func tighten(limit *int, said int) bool {
	if said == 0 || *limit != 0 && *limit <= said {
		return false
	}
	*limit = said
	return true
}

func tightenEach(limits *[]int, said []int) (tightened bool) {
	if len(said) == 0 {
		return false
	}
	if len(*limits) == 0 {
		*limits = said
		return true
	}
	at := func(list []int, stage int) int { return list[min(stage, len(list)-1)] }
	joined := make([]int, max(len(*limits), len(said)))
	for stage := range joined {
		joined[stage] = min(at(*limits, stage), at(said, stage))
		tightened = tightened || joined[stage] < at(*limits, stage)
	}
	*limits = joined
	return tightened
}
