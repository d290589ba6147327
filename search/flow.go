package search

import (
	"fmt"
	"math/bits"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/model"
)

// flowParts returns the parts that measure a flow model's features and run core on them.
func (r Request) flowParts(m *model.Model, core compiler.Part) ([]compiler.Part, error) {
	slots, err := r.flowSlots(m)
	if err != nil {
		return nil, err
	}
	part := flow.Part{Slots: slots, Core: core}
	if r.fallback != nil {
		part.Fallback = r.fallback
	}
	return []compiler.Part{part}, nil
}

func (r Request) flowSlots(m *model.Model) (int, error) {
	if r.Shape == nil {
		slots, err := flow.SlotsFor(m, r.Budget)
		if err != nil {
			return 0, fmt.Errorf("%w: %w", ErrNoFit, err)
		}
		return slots, nil
	}
	shape, _ := compiler.ShapeOf[flow.Shape](r.Shape, flow.Name)
	if shape.Slots < 2 || shape.Slots > flow.MaxSlots || bits.OnesCount(uint(shape.Slots)) != 1 {
		return 0, errOtherShape
	}
	if r.Budget.FlowSlots > 0 && shape.Slots > max(r.Budget.FlowSlots, 2) {
		return 0, fmt.Errorf("%w: the program on the device has %d flow slots", ErrNoFit, shape.Slots)
	}
	return shape.Slots, nil
}
