package search_test

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"coppice/compiler"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator/simtest"
)

func init() {
	// Properties are seeded unless the command line says otherwise.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

func drawTree(t *rapid.T) *model.Model {
	spec := treetest.Spec{
		Classes:  rapid.SampledFrom([]int{1, 2, 2, 2, 3, 10, 256}).Draw(t, "classes"),
		Leaves:   rapid.SampledFrom([]int{200, 1, 2, 7, 40, 500}).Draw(t, "leaves"),
		Chain:    rapid.IntRange(0, 5).Draw(t, "chain") == 5,
		Wild:     rapid.Bool().Draw(t, "wild"),
		HeldOut:  rapid.IntRange(0, 3).Draw(t, "held out") == 3,
		MaxDepth: 200,
	}
	if rapid.IntRange(0, 3).Draw(t, "header features") < 3 {
		width := rapid.OneOf(rapid.IntRange(1, 32), rapid.SampledFrom([]int{16, 8, 1, 32}))
		spec.Features = treetest.Carried(rapid.SliceOfN(width, 1, 32).Draw(t, "widths")...)
	}
	return treetest.Grow(rapid.Uint64().Draw(t, "seed"), spec)
}

func drawBudget(t *rapid.T) resources.Budget {
	return resources.Budget{
		Chip:       rapid.SampledFrom([]resources.ChipName{resources.Tofino1, resources.Tofino2, resources.BMv2}).Draw(t, "chip"),
		Stages:     rapid.SampledFrom([]int{3, 2, 4, 5, 8, 12}).Draw(t, "stages"),
		Rules:      rapid.SampledFrom([]int{0, 0, 1, 10, 150, 600}).Draw(t, "rules"),
		Rounds:     rapid.SampledFrom([]int{4, 1, 2, 3}).Draw(t, "rounds"),
		TCAMBlocks: rapid.SampledFrom([][]int{nil, nil, {8}, {24, 4, 12}}).Draw(t, "TCAM"),
		SRAMBlocks: rapid.SampledFrom([][]int{nil, nil, {24}}).Draw(t, "SRAM"),
	}
}

// modelEntries counts the entries that hold the tree.
func modelEntries(t simtest.TB, plan *compiler.Plan) (count int) {
	entries, err := plan.Entries(0, compiler.Settings{})
	if err != nil {
		t.Fatalf("%v", err)
	}
	for i, table := range plan.Program.Tables {
		if strings.HasPrefix(table.Name, "tree_") || strings.HasPrefix(table.Name, "level_") {
			count += len(entries[i])
		}
	}
	return count
}

// checkPlan holds a plan to its budget and its summary, and on the simulator to its model.
func checkPlan(t simtest.TB, m *model.Model, budget resources.Budget, plan *compiler.Plan) {
	t.Helper()
	if _, err := resources.Lay(plan.Program, budget); err != nil {
		t.Fatalf("%+v breaks the budget: %v", plan.Summary, err)
	}
	if entries := modelEntries(t, plan); entries != plan.Summary.Entries || budget.Rules > 0 && entries > budget.Rules {
		t.Fatalf("%d entries under a budget of %d, for %+v", entries, budget.Rules, plan.Summary)
	}
	tree := plan.Model.Tree
	if gap := tree.Tally().Score(plan.Metric) - plan.Quality; tree.Leaves() != plan.Leaves || gap > 1e-9 || gap < -1e-9 {
		t.Fatalf("the tree has %d leaves and is %g off %+v", tree.Leaves(), gap, plan.Summary)
	}
	if rows := treetest.BoundaryRows(m, 1); simtest.Check(t, plan, rows) == 0 && m.Features[0].Carried() {
		t.Fatalf("no row was classified")
	}
}

func TestRangeSplitAtTheMaximumTakesOneEntry(t *testing.T) {
	m := treetest.Grow(0, treetest.Spec{Classes: 2, Leaves: 200, Wild: true, MaxDepth: 200, Features: treetest.Carried(16)})
	budget := resources.Budget{Stages: 4, Rules: 150, Rounds: 4}
	checkPlan(t, m, budget, best(t, search.Request{Model: m, Budget: budget, Paper: true}))
}

func TestEveryCandidateEqualsItsPrunedTree(t *testing.T) {
	for _, paper := range []bool{true, false} {
		t.Run(fmt.Sprint("paper=", paper), func(t *testing.T) {
			t.Parallel()
			seen := map[string]bool{}
			rapid.Check(t, func(rt *rapid.T) {
				m, budget := drawTree(rt), drawBudget(rt)
				result, err := search.Run(t.Context(), search.Request{Model: m, Budget: budget, Paper: paper})
				if errors.Is(err, search.ErrNoFit) && (paper || budget.TCAMBlocks != nil || budget.SRAMBlocks != nil) {
					return
				}
				if err != nil {
					rt.Fatal(err)
				}
				for _, candidate := range result.Candidates {
					plan, _ := candidate.Plan()
					checkPlan(rt, m, budget, plan)
					seen[plan.Encoding], seen[fmt.Sprint(min(plan.Rounds, 3), " rounds")] = true, true
				}
			})
			want := []string{"direct", "direct+comparators", "marks", "marks+comparators"}
			if paper {
				want = []string{"levels"}
			}
			for _, form := range append(want, "1 rounds", "2 rounds", "3 rounds") {
				if !seen[form] {
					t.Errorf("no plan had %s", form)
				}
			}
		})
	}
}

func TestAmpleBudgetKeepsEveryAnswer(t *testing.T) {
	for name, spec := range map[string]treetest.Spec{
		"one leaf":          {Leaves: 1, Features: treetest.Carried(8)},
		"chain 200 deep":    {Leaves: 201, Chain: true, MaxDepth: 200, Features: treetest.Carried(32, 16, 9)},
		"extreme splits":    {Leaves: 400, Wild: true, Features: treetest.Carried(1, 8, 16, 32)},
		"256 classes":       {Leaves: 600, Classes: 256, Features: treetest.Carried(16, 16, 3)},
		"32 narrow":         {Leaves: 200, Features: treetest.Carried(widths(32, 1)...)},
		"32 of 16 bits":     {Leaves: 200, Features: treetest.Carried(widths(32, 16)...)},
		"32 of 32 bits":     {Leaves: 60, Features: treetest.Carried(widths(32, 32)...)},
		"header features":   {Leaves: 2000},
		"a feature of none": {Leaves: 2, Features: treetest.Carried(16, 16, 16)},
	} {
		t.Run(name, func(t *testing.T) {
			m, budget := treetest.Grow(3, spec), resources.Budget{Rounds: 4}
			plan := best(t, search.Request{Model: m, Budget: budget})
			checkPlan(t, m, budget, plan)
			for _, row := range treetest.BoundaryRows(m, 2) {
				if got, want := plan.Model.Tree.Classify(row), m.Tree.Classify(row); got != want {
					t.Fatalf("%v is %d, but the whole tree says %d; the plan is %+v", row, got, want, plan.Summary)
				}
			}
		})
	}
}

func widths(count, bits int) []int {
	list := make([]int, count)
	for i := range list {
		list[i] = bits
	}
	return list
}
