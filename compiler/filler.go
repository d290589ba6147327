package compiler

import (
	"errors"

	"coppice/compiler/program"
	"coppice/model"
)

// Filler collects the entries of one bank from a plan's parts.
type Filler struct {
	Model    *model.Model
	Program  *program.Program
	Settings Settings
	Bank     uint32

	entries  program.Entries
	verdicts [][][]uint32
	err      error
}

func newFiller(plan *Plan, bank int, settings Settings) (*Filler, error) {
	if err := settings.Validate(plan.Model); err != nil {
		return nil, err
	}
	f := &Filler{Model: plan.Model, Program: plan.Program, Settings: settings, entries: make(program.Entries, len(plan.Program.Tables))}
	if !plan.Frame.Bare {
		f.Bank = uint32(bank)
		selector := program.Entry{Args: []uint32{f.Bank}}
		if readsCarried(f.Model) {
			selector.Args = append(selector.Args, FeatureLayout(f.Model))
		}
		f.Add(selectorTable, selector)
		f.fillExempt()
	}
	if !plan.Frame.Guest {
		f.fillPortMap()
	}
	f.fillFeaturePorts()
	f.prepareVerdicts(plan)
	return f, nil
}

// Add adds rows to a declared table. The Filler may keep the slice.
func (f *Filler) Add(table string, rows ...program.Entry) {
	if index := f.Program.TableIndex(table); f.entries[index] == nil {
		f.entries[index] = rows[:len(rows):len(rows)]
	} else {
		f.entries[index] = append(f.entries[index], rows...)
	}
}

// Fail reports settings that a part cannot honour.
func (f *Filler) Fail(err error) { f.err = errors.Join(f.err, err) }
