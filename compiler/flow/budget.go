package flow

import (
	"math/bits"

	"coppice/compiler"
	"coppice/model"
	"coppice/resources"
)

// fewestSlots fill one block of each register, so fewer save nothing.
const fewestSlots = 1 << 11

// SlotsFor is the most slots whose registers fit a budget in as few stages as any number does.
// The stages after them are the model's.
func SlotsFor(m *model.Model, budget resources.Budget) (int, error) {
	most := MaxSlots
	if budget.FlowSlots > 0 {
		most = min(most, 1<<(bits.Len(uint(max(budget.FlowSlots, 2)))-1))
	}
	stagesFor := func(slots int) (int, error) {
		layout, err := resources.Lay(compiler.Assemble(m, compiler.Frame{Guest: true}, Part{Slots: slots}).Program, budget)
		if err != nil {
			return 0, err
		}
		return layout.Stages, nil
	}
	least, err := stagesFor(min(most, fewestSlots))
	if err != nil {
		return 0, err
	}
	for ; most > fewestSlots; most /= 2 {
		if stages, err := stagesFor(most); err == nil && stages <= least {
			break
		}
	}
	return most, nil
}
