package simulator_test

import (
	"testing"

	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/compiler/levels"
	"coppice/model/treetest"
	"coppice/simulator/simtest"
)

func TestPlansEqualTheirModels(t *testing.T) {
	for _, rounds := range []int{1, 2, 4} {
		m := treetest.Grow(uint64(rounds), treetest.Spec{Features: treetest.Carried(1, 7, 16, 20), Classes: 5, Leaves: 200, MaxDepth: 7, Wild: true})
		sampler, _ := histogram.NewSampler(m, "")
		plan := compiler.Assemble(m, compiler.Frame{},
			levels.Encoding{Tables: 8 / rounds, Size: 8192, Bit: 8, Rounds: rounds, Tree: m.Tree},
			histogram.New(m, 4), sampler)
		rows := treetest.BoundaryRows(m, 1)
		if classified := simtest.Check(t, plan, rows); classified != len(rows) {
			t.Errorf("%d of %d rows were classified", classified, len(rows))
		}
	}
}
