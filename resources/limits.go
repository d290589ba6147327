package resources

import (
	"fmt"
	"slices"

	"coppice/compiler/program"
)

// Validate reports a figure that no switch of the budget's kind can have.
func (b Budget) Validate() error {
	chip, err := ChipOf(b.Chip)
	switch {
	case err != nil:
		return err
	case b.Stages < 0 || b.Stages > chip.Stages:
		return fmt.Errorf("a budget of %d stages: %s has from 1 to %d", b.Stages, chip.Name, chip.Stages)
	case b.Rules < 0:
		return fmt.Errorf("a budget of %d rules: it cannot be negative", b.Rules)
	case b.FlowSlots < 0:
		return fmt.Errorf("a budget of %d flow slots: it cannot be negative", b.FlowSlots)
	case b.Rounds < 0 || b.Rounds > program.MaxRounds:
		return fmt.Errorf("a budget of %d rounds: use from 1 to %d", b.Rounds, program.MaxRounds)
	case b.Alpha != nil && (!(*b.Alpha >= 0) || *b.Alpha > 1):
		return fmt.Errorf("an alpha of %v: use from 0 to 1", *b.Alpha)
	}
	if err := checkBlocks("TCAM", b.TCAMBlocks, chip, chip.TCAMBlocks); err != nil {
		return err
	}
	return checkBlocks("SRAM", b.SRAMBlocks, chip, chip.SRAMBlocks)
}

func checkBlocks(kind string, free []int, chip Chip, most int) error {
	switch {
	case len(free) > chip.Stages:
		return fmt.Errorf("free %s blocks for %d stages: %s has %d", kind, len(free), chip.Name, chip.Stages)
	case len(free) == 0:
		return nil
	case slices.Min(free) < 0:
		return fmt.Errorf("%d free %s blocks: it cannot be negative", slices.Min(free), kind)
	case chip.Hardware() && slices.Max(free) > most:
		return fmt.Errorf("%d free %s blocks: a stage of %s has %d", slices.Max(free), kind, chip.Name, most)
	}
	return nil
}

// StageLimit is the most stages that the classifier may take on the chip.
func (b Budget) StageLimit(chip Chip) int {
	if b.Stages > 0 {
		return min(b.Stages, chip.Stages)
	}
	return chip.Stages
}

// Free is what the classifier may use of one of the chip's stages, counted from its own first.
func (b Budget) Free(chip Chip, stage int) Cost {
	free := chip.capacity()
	free.TCAMBlocks = freeBlocks(b.TCAMBlocks, stage, chip.TCAMBlocks)
	free.SRAMBlocks = freeBlocks(b.SRAMBlocks, stage, chip.SRAMBlocks)
	return free
}

func freeBlocks(list []int, stage, all int) int {
	if len(list) == 0 {
		return all
	}
	return min(all, list[min(stage, len(list)-1)])
}

// Figures lists what the budget states, each by its name in a file and its value.
func (b Budget) Figures() (figures [][2]string) {
	add := func(name string, stated bool, value any) {
		if stated {
			figures = append(figures, [2]string{name, fmt.Sprint(value)})
		}
	}
	add("chip", b.Chip != "", b.Chip)
	add("stages", b.Stages > 0, b.Stages)
	add("rules", b.Rules > 0, b.Rules)
	add("rounds", b.Rounds > 0, b.Rounds)
	if b.Alpha != nil {
		add("alpha", true, *b.Alpha)
	}
	add("tcam_blocks", len(b.TCAMBlocks) > 0, b.TCAMBlocks)
	add("sram_blocks", len(b.SRAMBlocks) > 0, b.SRAMBlocks)
	return figures
}
