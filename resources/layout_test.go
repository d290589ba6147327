package resources_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"coppice/compiler/program"
	"coppice/compiler/program/programtest"
	"coppice/resources"
)

func lay(t *testing.T, p *program.Program, budget resources.Budget) *resources.Layout {
	t.Helper()
	if err := p.Validate(); err != nil {
		t.Fatal(err)
	}
	layout, err := resources.Lay(p, budget)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func TestStagesFollowDependencies(t *testing.T) {
	for name, test := range map[string]struct {
		program   *program.Program
		own, chip int
	}{
		"the host needs no stage to count":      {programtest.Chain(12, 1, false), 12, 12},
		"a policy takes the host a stage":       {programtest.Chain(5, 1, true), 5, 6},
		"the host shares the looping stage":     {programtest.Chain(11, 4, false), 12, 12},
		"exclusive steps share their registers": {programtest.Stateful(), 4, 5},
	} {
		if got := lay(t, programtest.WithPortMap(test.program), resources.Budget{}); got.Stages != test.own || got.ChipStages != test.chip {
			t.Errorf("%s: %d stages, %d with the host; want %d and %d", name, got.Stages, got.ChipStages, test.own, test.chip)
		}
	}
}

func TestLargeTableSpreadsOverFreeBlocks(t *testing.T) {
	p := programtest.Chain(2, 1, false)
	p.Tables[0].Size = 4000
	whole := lay(t, p, resources.Budget{})
	free := []int{6, 0, 24}
	spread := lay(t, p, resources.Budget{TCAMBlocks: free})
	if spread.TCAMBlocks != whole.TCAMBlocks || spread.Steps[0].Last != 2 || spread.Steps[1].First != 3 {
		t.Errorf("got %+v, from %+v", spread.Steps, whole.Steps)
	}
	for stage, blocks := range free {
		if used := spread.PerStage[stage].TCAMBlocks; used > blocks {
			t.Errorf("stage %d has %d blocks of %d", stage, used, blocks)
		}
	}
}

func TestPinsKeepALayoutOnAnEmptyChip(t *testing.T) {
	p, budget := programtest.Chain(2, 1, false), resources.Budget{TCAMBlocks: []int{6, 0, 24}}
	p.Tables[0].Size = 4000
	if short, ok := errors.AsType[*resources.FitError](resources.CheckCompiled(p, budget)); !ok || short.Resource != resources.TCAM {
		t.Errorf("a program compiled for the whole chip: got %v, want it short of TCAM", short)
	}
	within := lay(t, p, budget)
	within.Pin(p, budget)
	if pinned := lay(t, p, resources.Budget{}); !slices.Equal(pinned.PerStage, within.PerStage) {
		t.Errorf("got %+v, want %+v", pinned.PerStage, within.PerStage)
	}
	if err := resources.CheckCompiled(p, budget); err != nil {
		t.Error(err)
	}
}

// fanOut computes that many fields from one, and then reads them all.
func fanOut(fields int) *program.Program {
	p := programtest.Chain(1, 1, false)
	for i := range fields {
		name := fmt.Sprint("sum_", i)
		p.Fields, p.Echo = append(p.Fields, program.Field{Name: name, Bits: 16}), append(p.Echo, name)
		p.Actions[0].Ops = append(p.Actions[0].Ops, program.Do(program.Add, name, program.FieldOf("src_port"), program.ParamOf("child")))
	}
	return p
}

func TestLayNamesWhatIsShort(t *testing.T) {
	multiplies := programtest.Arithmetic()
	multiplies.Actions[1].Ops[0].Kind = program.Mul
	twice := programtest.Stateful()
	twice.Steps[4].When = nil
	for _, test := range []struct {
		program  *program.Program
		budget   resources.Budget
		table    string
		resource resources.Resource
	}{
		{programtest.Chain(6, 1, false), resources.Budget{Stages: 5}, "level_5", resources.Stages},
		{programtest.Chain(6, 1, false), resources.Budget{Stages: 5, Chip: resources.BMv2}, "level_5", resources.Stages},
		{programtest.Chain(12, 1, true), resources.Budget{}, "", resources.Stages},
		{programtest.Chain(2, 1, false), resources.Budget{TCAMBlocks: []int{24, 1}}, "level_1", resources.TCAM},
		{programtest.Chain(2, 1, false), resources.Budget{SRAMBlocks: []int{1}}, "level_0", resources.SRAM},
		{multiplies, resources.Budget{}, "compute", resources.Operations},
		{twice, resources.Budget{}, "extend", resources.Operations},
		{fanOut(16), resources.Budget{}, "", resources.Containers},
		{fanOut(13), resources.Budget{Chip: resources.Tofino2}, "", resources.Containers},
	} {
		_, err := resources.Lay(test.program, test.budget)
		if short, ok := errors.AsType[*resources.FitError](err); !ok || short.Table != test.table || short.Resource != test.resource {
			t.Errorf("got %v, want %q short of %s", err, test.table, test.resource)
		}
	}
	lay(t, multiplies, resources.Budget{Chip: resources.BMv2})
	lay(t, fanOut(13), resources.Budget{})
}

func TestRangeRows(t *testing.T) {
	for _, test := range [][3]uint32{
		{0, 0xffff, 1}, {7, 7, 1}, {0x10, 0x7f, 1}, {0, 0x1234, 4}, {0x1235, 0xffff, 4}, {1, 0xfffe, 7}, {0x0f, 0x10, 2}, {0, math.MaxUint32, 1},
	} {
		if got := resources.RangeRows(test[0], test[1]); got != int(test[2]) {
			t.Errorf("%#x to %#x takes %d rows, want %d", test[0], test[1], got, test[2])
		}
	}
}

func TestBudgetValidate(t *testing.T) {
	notANumber := math.NaN()
	for _, budget := range []resources.Budget{
		{Chip: "tofino"}, {Stages: 13}, {Rules: -1}, {Rounds: 256}, {Alpha: &notANumber}, {TCAMBlocks: []int{25}}, {SRAMBlocks: []int{80, -1}},
	} {
		if budget.Validate() == nil {
			t.Errorf("%+v passed", budget)
		}
	}
	if err := (resources.Budget{Chip: resources.Tofino2, Stages: 20, TCAMBlocks: []int{0, 24}}).Validate(); err != nil {
		t.Error(err)
	}
}

func BenchmarkLay(b *testing.B) {
	p := programtest.WithPortMap(programtest.Chain(19, 1, true))
	for b.Loop() {
		if _, err := resources.Lay(p, resources.Budget{Chip: resources.Tofino2}); err != nil {
			b.Fatal(err)
		}
	}
}
