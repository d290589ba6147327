package simulator

import (
	"errors"

	"coppice/compiler/program"
	"coppice/resources"
)

// checkProgram refuses a program that the chip cannot run.
func checkProgram(p *program.Program, chip resources.ChipName) error {
	if p == nil {
		return errors.New("the pipeline has no program")
	}
	if err := p.Validate(); err != nil || chip == "" {
		return err
	}
	_, err := resources.Lay(p, resources.Budget{Chip: chip, Rounds: p.Loop.Rounds})
	return err
}
