package search

import (
	"context"
	"errors"

	"coppice/model"
	"coppice/resources"
)

// Cost is what some layers of a network take of a switch.
type Cost struct {
	Stages     int `json:"stages"`
	TCAMBlocks int `json:"tcam_blocks"`
	SRAMBlocks int `json:"sram_blocks"`
	Rules      int `json:"rules"`
}

// ShareCost is the cost of a switch's share of a network, in the mapping with the fewest stages that fits a
// valid budget, and without drift watching. If none fits, its error matches ErrNoFit.
func ShareCost(ctx context.Context, share *model.Model, budget resources.Budget) (least Cost, err error) {
	r := Request{Model: share, Budget: budget, Metric: model.F1}
	if share.Fallback != nil {
		r = r.withFallback()
	}
	for {
		d, err := r.mapNetwork(ctx, r.Model)
		if errors.Is(err, ErrNoFit) && least.Stages > 0 {
			return least, nil
		} else if err != nil {
			return least, err
		}
		plan, _, err := r.lay(d.core())
		if err != nil {
			return least, err
		}
		least, r.Budget.Stages = Cost{plan.Stages, plan.TCAMBlocks, plan.SRAMBlocks, d.Entries + r.fallbackEntries}, plan.Stages-1
	}
}
