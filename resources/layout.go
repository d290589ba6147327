package resources

import (
	"fmt"

	"coppice/compiler/program"
)

// Layout is a program placed on a chip.
type Layout struct {
	Chip ChipName `json:"chip"`
	// Stages, TCAMBlocks and SRAMBlocks are the classifier's own: the built-in host's steps are left out.
	Stages     int `json:"stages"`
	TCAMBlocks int `json:"tcam_blocks"`
	SRAMBlocks int `json:"sram_blocks"`
	// ChipStages includes the host's steps, and the stage in which it acts on the verdict.
	ChipStages int `json:"chip_stages"`
	// PerStage holds what all steps use of each stage.
	PerStage []Cost `json:"per_stage"`
	// Steps has an element for each of the program's.
	Steps []Placement `json:"steps"`
	// Containers counts the 8-, 16- and 32-bit PHV containers that hold the program's fields at once.
	Containers [3]int `json:"containers"`
	// Resubmits is set if the second round is by resubmission; other loops recirculate.
	Resubmits bool `json:"resubmits,omitempty"`
}

// Placement is where one step lies and what it takes there.
type Placement struct {
	Name string `json:"name"`
	// First and Last are stages, counted from zero. They differ for a table too large for one.
	First      int `json:"first"`
	Last       int `json:"last"`
	TCAMBlocks int `json:"tcam_blocks"`
	SRAMBlocks int `json:"sram_blocks"`
	// Else is set if the step is to be rendered in the else branch of the one before.
	Else bool `json:"-"`

	// before holds the table's parts in the stages before its last.
	before []program.Pin
}

// Lay places a valid program on the budget's chip, each step as early as its
// dependencies and the free resources allow. If the chip cannot run the program
// or the budget cannot hold it, the error is a *FitError. The budget's Rules are
// not Lay's concern, since they limit entries and not shapes.
func Lay(p *program.Program, budget Budget) (*Layout, error) {
	chip, err := ChipOf(budget.Chip)
	if err != nil {
		return nil, err
	}
	layout := &Layout{Chip: chip.Name, Steps: make([]Placement, len(p.Steps))}
	x := indexOf(p)
	placer := placer{index: x, chip: chip, budget: budget, layout: layout, units: x.units(layout.Steps)}
	if chip.Hardware() {
		err = placer.layHardware()
	} else {
		err = placer.placeAll()
	}
	if err != nil {
		return nil, err
	}
	layout.Resubmits = p.Loops() && p.Loop.Rounds == 2 && x.wordBytes(p.Loop.Keep) <= chip.ResubmitBytes
	return layout, nil
}

func (p *placer) layHardware() error {
	for _, step := range []func() error{p.checkOperations, p.placeAll, p.checkVerdictStage, p.checkContainers} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (p *placer) checkVerdictStage() error {
	if p.layout.ChipStages > p.chip.Stages {
		return &FitError{"", Stages, fmt.Sprintf(
			"the host needs a stage after the classifier's to act on the verdict, and %s has only %d", p.chip.Name, p.chip.Stages)}
	}
	return nil
}
