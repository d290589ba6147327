package resources

import (
	"math"
	"slices"

	"coppice/compiler/program"
)

// Pin ties a program's steps to their stages in a layout if the budget withholds
// any blocks, since the P4 compiler knows only the chip and would use those too.
func (l *Layout) Pin(p *program.Program, budget Budget) {
	if !budget.withholdsBlocks(chips[l.Chip]) {
		return
	}
	for i, place := range l.Steps {
		if !p.Steps[i].Host {
			p.Steps[i].Pins = append(slices.Clip(place.before), program.Pin{Stage: place.Last})
		}
	}
}

// CheckCompiled reports whether a program that has been compiled for the built-in host
// lies within a budget. Unlike Lay, it cannot move a step to make room.
func CheckCompiled(p *program.Program, budget Budget) error {
	within, err := Lay(p, budget)
	if err != nil || !budget.withholdsBlocks(chips[within.Chip]) {
		return err
	}
	compiled, err := Lay(p, Budget{Chip: budget.Chip})
	if err != nil {
		return err
	}
	for i, place := range compiled.Steps {
		if moved := within.Steps[i]; moved.Last != place.Last || !slices.Equal(moved.before, place.before) {
			short := SRAM
			if place.TCAMBlocks > 0 {
				short = TCAM
			}
			return &FitError{place.Name, short, "it would have to move to another stage"}
		}
	}
	return nil
}

func (b Budget) withholdsBlocks(chip Chip) bool {
	under := func(free []int, all int) bool { return len(free) > 0 && slices.Min(free) < all }
	return under(b.TCAMBlocks, chip.TCAMBlocks) || under(b.SRAMBlocks, chip.SRAMBlocks)
}

// pinnedAfter reports whether a step's last part belongs in a later stage.
func (u *unit) pinnedAfter(stage int) bool {
	return len(u.Pins) > 0 && stage < u.Pins[len(u.Pins)-1].Stage
}

// pinnedRows is the most of a table that its pins allow in a stage.
func (u *unit) pinnedRows(stage int) int {
	if !u.pinnedAfter(stage) {
		return math.MaxInt
	}
	for _, pin := range u.Pins {
		if pin.Stage == stage {
			return pin.Rows
		}
	}
	return 0
}
