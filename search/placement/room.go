package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"coppice/internal/parallel"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
)

// room is what a budget can hold. Layers share stages and containers, so their
// costs do not add up: the search is asked about each set of them.
type room struct {
	// fits is by layerSet. A set fits only if all its parts do.
	fits []bool
	// price is the stages and blocks that each layer adds to a switch with none.
	price []int
}

// sizing asks the search what shares of a network cost.
type sizing struct{ model *model.Model }

func budgetKey(b resources.Budget) string {
	return fmt.Sprint(b.Chip, b.Stages, b.Rules, b.FlowSlots, b.TCAMBlocks, b.SRAMBlocks)
}

// rooms measures each distinct budget of the switches on a graph.
func (z sizing) rooms(ctx context.Context, g graph, budgets []resources.Budget) ([]*room, error) {
	rooms, byKey := make([]*room, len(budgets)), map[string]*room{}
	var firsts []int
	for _, n := range g {
		key := budgetKey(budgets[n.at])
		if byKey[key] == nil {
			byKey[key], firsts = &room{}, append(firsts, n.at)
		}
		rooms[n.at] = byKey[key]
	}
	errs := make([]error, len(firsts))
	parallel.For(len(firsts), func(i int) { errs[i] = z.measure(ctx, rooms[firsts[i]], budgets[firsts[i]]) })
	return rooms, cmp.Or(errs...)
}

func (z sizing) measure(ctx context.Context, r *room, budget resources.Budget) error {
	depth := z.model.Network.Depth()
	r.fits, r.price = make([]bool, 1<<depth), make([]int, depth)
	base := 0
	for set := range layerSet(1 << depth) {
		if !r.partsFit(set) {
			continue
		}
		cost, err := search.ShareCost(ctx, z.model.Share(set.layers()...), budget)
		if errors.Is(err, search.ErrNoFit) {
			continue
		} else if err != nil {
			return err
		}
		r.fits[set] = true
		if units := cost.Stages + cost.TCAMBlocks + cost.SRAMBlocks; set == 0 {
			base = units
		} else if bits.OnesCount16(uint16(set)) == 1 {
			r.price[set.layers()[0]] = max(1, units-base)
		}
	}
	return nil
}

func (r *room) partsFit(set layerSet) bool {
	return !slices.ContainsFunc(set.layers(), func(layer int) bool { return !r.fits[set.without(layer)] })
}

// conflicts lists the smallest sets that do not fit.
func (r *room) conflicts() (sets []layerSet) {
	for set := range layerSet(len(r.fits)) {
		if !r.fits[set] && r.partsFit(set) {
			sets = append(sets, set)
		}
	}
	return sets
}

// shortage names what a budget lacks for some layers, by lifting its limits one after another.
func (z sizing) shortage(ctx context.Context, layers []int, budget resources.Budget) string {
	share, lifted := z.model.Share(layers...), budget
	var cost search.Cost
	var err error
	fits := func() bool {
		cost, err = search.ShareCost(ctx, share, lifted)
		return err == nil
	}
	if lifted.Stages = 0; fits() {
		return fmt.Sprintf("stages (it needs %d and has %d)", cost.Stages, budget.Stages)
	}
	if lifted.Rules = 0; fits() {
		return fmt.Sprintf("rules (it needs %d and has %d)", cost.Rules, budget.Rules)
	}
	if lifted.TCAMBlocks = nil; fits() {
		return fmt.Sprintf("%s (it needs %d in %d stages, and has %v a stage)", resources.TCAM, cost.TCAMBlocks, cost.Stages, budget.TCAMBlocks)
	}
	if lifted.SRAMBlocks = nil; fits() {
		return fmt.Sprintf("%s (it needs %d in %d stages, and has %v a stage)", resources.SRAM, cost.SRAMBlocks, cost.Stages, budget.SRAMBlocks)
	}
	if short, known := errors.AsType[*resources.FitError](err); known {
		return fmt.Sprintf("%s (even with all of a %s)", short.Resource, budget.Chip)
	}
	return fmt.Sprintf("%s (%v)", resources.ActionData, err)
}
