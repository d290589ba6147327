package search

import (
	"context"
	"fmt"
	"sort"
	"strings"

	"coppice/resources"
)

// smallestBudget says what a budget in which nothing fits must grow to. It
// lifts all limits, then brings each back as far towards the given one as works.
func (r Request) smallestBudget(ctx context.Context) string {
	given, chip := r.Budget, r.chip()
	r.Budget = resources.Budget{Chip: given.Chip, Rounds: given.Rounds, Rules: 1}
	works := func() bool {
		_, err := r.search(ctx)
		return err == nil
	}
	var needs []string
	if !works() {
		if r.Budget.Rounds = max(2, given.Rounds); !works() {
			return fmt.Sprintf("not even all of a %s would do", chip.Name)
		}
		needs = append(needs, "2 rounds")
	}
	lower := func(unit string, most int, restore func(), set func(int)) {
		if restore(); works() {
			return
		}
		least := 1 + sort.Search(most-1, func(i int) bool { set(i + 1); return works() })
		set(least)
		needs = append(needs, fmt.Sprint(least, " ", unit))
	}
	budget := &r.Budget
	lower("stages", chip.Stages, func() { budget.Stages = given.Stages }, func(n int) { budget.Stages = n })
	lower("TCAM blocks in each stage", chip.TCAMBlocks, func() { budget.TCAMBlocks = given.TCAMBlocks }, func(n int) { budget.TCAMBlocks = []int{n} })
	lower("SRAM blocks in each stage", chip.SRAMBlocks, func() { budget.SRAMBlocks = given.SRAMBlocks }, func(n int) { budget.SRAMBlocks = []int{n} })
	return "the smallest budget that works has " + strings.Join(needs, " and ")
}
