package simulator

import (
	"errors"
	"fmt"

	"coppice/compiler/program"
	"coppice/resources"
	"coppice/traffic/packet"
)

// checkProgram refuses a program that the chip cannot run.
func checkProgram(p *program.Program, chip resources.ChipName) error {
	if p == nil {
		return errors.New("the pipeline has no program")
	}
	if len(p.Shims) > packet.MaxShims {
		return fmt.Errorf("the program has %d shims, and the parser follows %d", len(p.Shims), packet.MaxShims)
	}
	return p.Validate()
}
