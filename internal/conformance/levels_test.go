//go:build conformance

package conformance

import (
	"fmt"
	"testing"

	"coppice/compiler"
	"coppice/compiler/levels"
	"coppice/model/treetest"
)

func TestLevels(t *testing.T) {
	for _, rounds := range []int{1, 2, 4} {
		t.Run(fmt.Sprint(rounds, " rounds"), func(t *testing.T) {
			var plans []*compiler.Plan
			for seed := range uint64(3) {
				m := treetest.Grow(seed, treetest.Spec{Classes: 16, Leaves: 60, MaxDepth: 7})
				plans = append(plans, compiler.Assemble(m, compiler.Frame{}, levels.Encoding{Shape: levels.Shape{Tables: 8 / rounds, Size: 2048, Bit: 8, Rounds: rounds}, Tree: m.Tree}))
			}
			plan := plans[0]
			packets := append(Rows(plan, treetest.BoundaryRows(plan.Model, 1)), Oddities()...)
			Check(t, plan, append(packets, Captures(t, "captures/formats")...))
			BMv2(t).Updates(t, plans, packets[:200], 6)
		})
	}
}
