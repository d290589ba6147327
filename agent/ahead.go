package agent

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/resources"
	"coppice/search"
)

// compileAhead fills the cache with the program that waits for the maintenance
// window, if one does, and with those that a small change of budget would call for.
func (ad *adaptation) compileAhead(ctx context.Context, live *compiler.Plan) {
	config := ad.config
	if !config.Compiler.Ahead || ad.target.simulated || config.reloadMode() == Never || config.cacheDir() == "" ||
		ad.work.withdrawn || ad.foreign || ad.builds.Ready() != nil || ad.host.err != nil || config.cannotCompile() != nil {
		return
	}
	key := fmt.Sprint(ad.work.assignment.Model, ad.hash, ad.budget.Stages, ad.awaitsWindow)
	if key == ad.prepared {
		return
	}
	ad.prepared = key
	request, stages := ad.request(ad.budget), likelyStages(ad.budget, live.Stages)
	if ad.awaitsWindow {
		stages = slices.Insert(stages, 0, ad.budget.Stages)
	}
	ad.builds.Ahead(ctx, func(ctx context.Context) iter.Seq[*program.Program] {
		return func(yield func(*program.Program) bool) {
			for _, request.Budget.Stages = range stages {
				if result, err := search.Run(ctx, request); err == nil && !yield(result.Best.Program) {
					return
				}
			}
		}
	})
}

// likelyStages are the two nearest budgets that the live plan would not fit, and the next larger one if it is using all that it has.
func likelyStages(budget resources.Budget, used int) []int {
	stages := []int{used - 1, used - 2}
	if chip, _ := resources.ChipOf(budget.Chip); used == budget.Stages && used < chip.Stages {
		stages = append(stages, used+1)
	}
	return slices.DeleteFunc(stages, func(count int) bool { return count < 1 })
}
