package search

import (
	"context"
	"fmt"

	"coppice/model"
	"coppice/resources"
)

// LayerCost is what a layer takes of a switch.
type LayerCost struct {
	Stages     int `json:"stages"`
	TCAMBlocks int `json:"tcam_blocks"`
	SRAMBlocks int `json:"sram_blocks"`
}

// LayerCosts gives what a switch in a fabric needs with no layer, and what each layer of a network adds to that.
func LayerCosts(m *model.Model, chip resources.ChipName) (base LayerCost, layers []LayerCost, err error) {
	r := Request{Model: m, Budget: resources.Budget{Chip: chip}}
	if err := r.Budget.Validate(); err != nil {
		return base, nil, err
	}
	if base, err = r.shareCost(m.Share()); err != nil {
		return base, nil, err
	}
	for layer := range m.Network.Depth() {
		cost, err := r.shareCost(m.Share(layer))
		if err != nil {
			return base, nil, fmt.Errorf("layer %d alone: %w", layer, err)
		}
		// Only a switch's first layer shares a stage with the verdicts that it relays.
		layers = append(layers, LayerCost{cost.Stages - base.Stages + 1, cost.TCAMBlocks - base.TCAMBlocks, cost.SRAMBlocks - base.SRAMBlocks})
	}
	return base, layers, nil
}

// shareCost is that of the mapping with the fewest stages.
func (r Request) shareCost(m *model.Model) (LayerCost, error) {
	var cost LayerCost
	for {
		d, err := r.mapNetwork(context.Background(), m)
		if err != nil && cost.Stages > 0 {
			return cost, nil
		} else if err != nil {
			return cost, err
		}
		plan, _, err := r.lay(d.core())
		if err != nil {
			return cost, err
		}
		cost, r.Budget.Stages = LayerCost{plan.Stages, plan.TCAMBlocks, plan.SRAMBlocks}, plan.Stages-1
	}
}
