package search_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"coppice/compiler"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
)

func best(tb testing.TB, request search.Request) *compiler.Plan {
	tb.Helper()
	result, err := search.Run(context.Background(), request)
	if err != nil {
		tb.Fatal(err)
	}
	return result.Best
}

func dryadTree(tb testing.TB) *model.Model {
	m, err := model.Load(shareddata.Path(tb, shareddata.DryadTree))
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

func paperBudget(stages int) resources.Budget {
	alpha := map[int]float64{5: 0.9, 8: 0.7, 12: 0.5}[stages]
	return resources.Budget{Stages: stages, Rounds: 4, Alpha: &alpha}
}

func TestPapersThreeStrategies(t *testing.T) {
	m := dryadTree(t)
	for stages, want := range map[int]string{
		5:  "depth 14, bit 8, 4 rounds, F1 0.898440, 2964 entries, 96 blocks",
		8:  "depth 13, bit 8, 2 rounds, F1 0.896088, 2078 entries, 168 blocks",
		12: "depth 11, bit 16, 1 rounds, F1 0.888559, 4484 entries, 288 blocks",
	} {
		p := best(t, search.Request{Model: m, Budget: paperBudget(stages), Paper: true})
		got := fmt.Sprintf("depth %d, bit %d, %d rounds, F1 %.6f, %d entries, %d blocks", p.Depth, p.Bit, p.Rounds, p.F1, p.Summary.Entries, p.TCAMBlocks)
		if got != want {
			t.Errorf("%d stages: got %s, want %s", stages, got, want)
		}
		checkPlan(t, m, paperBudget(stages), p)
	}
}

func TestPapersMethodTakesCarriedFeatures(t *testing.T) {
	m := treetest.Grow(1, treetest.Spec{Leaves: 300, Features: treetest.Carried(8, 8, 16)})
	for _, budget := range []resources.Budget{{Stages: 3}, {Stages: 6, Rounds: 2}, {}} {
		checkPlan(t, m, budget, best(t, search.Request{Model: m, Budget: budget, Paper: true}))
	}
}

func TestWholeDryadTreeInOnePass(t *testing.T) {
	m := dryadTree(t)
	for _, stages := range []int{5, 8, 12} {
		p := best(t, search.Request{Model: m, Budget: paperBudget(stages)})
		if fmt.Sprintf("%.6f", p.F1) != "0.922351" || p.Leaves != 4953 || p.Rounds != 1 || p.TCAMBlocks > 24 {
			t.Errorf("%d stages: %+v", stages, p.Summary)
		}
		checkPlan(t, m, paperBudget(stages), p)
	}
	for _, stages := range []int{3, 4} {
		budget := resources.Budget{Stages: stages}
		p := best(t, search.Request{Model: m, Budget: budget})
		if p.F1 <= 0.898440 || p.Rounds != 1 {
			t.Errorf("%d stages do not beat the paper's 5: %+v", stages, p.Summary)
		}
		checkPlan(t, m, budget, p)
	}
}

func TestLargerBudgetIsNeverWorseOnHeldOutCounts(t *testing.T) {
	for seed := range uint64(3) {
		m := treetest.Grow(seed, treetest.Spec{Leaves: 1200, Classes: 2 + int(seed), HeldOut: true})
		fewerStages := map[int]float64{}
		for _, stages := range []int{2, 3, 4, 6} {
			fewerRules := 0.0
			for _, rules := range []int{1, 20, 100, 101, 400, 0} {
				p := best(t, search.Request{Model: m, Budget: resources.Budget{Stages: stages, Rules: rules}})
				if smaller := max(fewerRules, fewerStages[rules]); p.Quality < smaller-1e-9 || p.ScoredOn != model.HeldOutCounts {
					t.Errorf("seed %d, %d stages, %d rules: %.9f on %s, after %.9f with less", seed, stages, rules, p.Quality, p.ScoredOn, smaller)
				}
				fewerRules, fewerStages[rules] = p.Quality, p.Quality
			}
		}
		if whole := m.Tree.Tally().Score(model.F1); fewerStages[0] <= whole {
			t.Errorf("seed %d: pruning an overfitted tree gives %f, and the whole tree %f", seed, fewerStages[0], whole)
		}
	}
}

func TestMetricSteersThePruning(t *testing.T) {
	m, budget := treetest.Grow(1, treetest.Spec{Leaves: 500}), resources.Budget{Rules: 12}
	byPrecision := best(t, search.Request{Model: m, Budget: budget, Metric: model.Precision}).Model.Tree.Tally()
	byRecall := best(t, search.Request{Model: m, Budget: budget, Metric: model.Recall}).Model.Tree.Tally()
	if byPrecision.Score(model.Precision) <= byRecall.Score(model.Precision) || byRecall.Score(model.Recall) <= byPrecision.Score(model.Recall) {
		t.Errorf("for precision %v, for recall %v", byPrecision, byRecall)
	}
}

// checkOneShapeHolds puts other trees into the shape made for the first, and compares each with a free search.
func checkOneShapeHolds(t *testing.T, budget resources.Budget, first *model.Model, others []*model.Model) {
	shape, worst := best(t, search.Request{Model: first, Budget: budget}).Program, 0.0
	for i, m := range others {
		held, free := best(t, search.Request{Model: m, Budget: budget, Shape: shape}), best(t, search.Request{Model: m, Budget: budget})
		if held.Program.Hash() != shape.Hash() {
			t.Fatalf("tree %d needs a reload", i)
		}
		if free.F1-held.F1 > 0.005 {
			t.Errorf("tree %d: F1 %.4f with %d leaves in the shape, but %.4f with %d outside it", i, held.F1, held.Leaves, free.F1, free.Leaves)
		}
		if worst = max(worst, free.F1-held.F1); i == 0 {
			checkPlan(t, m, budget, held)
		}
	}
	t.Logf("the worst loss is %.4f points", 100*worst)
}

func TestLikeTreesGoIntoOneShape(t *testing.T) {
	others := make([]*model.Model, 20)
	for i := range others {
		others[i] = treetest.Grow(uint64(1+i), treetest.Spec{Leaves: 2700 + 30*i})
	}
	checkOneShapeHolds(t, resources.Budget{Stages: 5}, treetest.Grow(0, treetest.Spec{Leaves: 3000}), others)
}

func TestHeldShapeObeysRulesCapacityAndRounds(t *testing.T) {
	m := treetest.Grow(1, treetest.Spec{Leaves: 3000})
	looping := resources.Budget{Stages: 3, Rounds: 3}
	shape := best(t, search.Request{Model: m, Budget: looping})
	if shape.Rounds == 1 {
		t.Fatalf("the tree should need more rounds: %+v", shape.Summary)
	}
	request := search.Request{Model: m, Shape: shape.Program, Budget: resources.Budget{Stages: 3, Rules: 500}, Capacity: map[string]int{"tree_layer_0": 40}}
	plan := best(t, request)
	entries, _ := plan.Entries(0, compiler.Settings{})
	if first := len(entries[plan.Program.TableIndex("tree_layer_0")]); first > 40 || plan.Summary.Entries > 500 || plan.Rounds != 1 {
		t.Errorf("%d entries in the first table of %+v", first, plan.Summary)
	}
	checkPlan(t, m, looping, plan)

	request.Model = treetest.Grow(1, treetest.Spec{Leaves: 10, Features: treetest.Carried(widths(8, 16)...)})
	if _, err := search.Run(t.Context(), request); !errors.Is(err, search.ErrNoFit) {
		t.Errorf("a model of other features: %v", err)
	}
}

func TestHeldShapeCannotMoveToFreeBlocks(t *testing.T) {
	m, tight := treetest.Grow(1, treetest.Spec{Leaves: 500}), resources.Budget{TCAMBlocks: []int{24, 4, 24}}
	loose := best(t, search.Request{Model: m}).Program
	if _, err := search.Run(t.Context(), search.Request{Model: m, Budget: tight, Shape: loose}); !errors.Is(err, search.ErrNoFit) {
		t.Errorf("a shape compiled for all blocks: %v", err)
	}
	pinned := best(t, search.Request{Model: m, Budget: tight}).Program
	for _, budget := range []resources.Budget{tight, {}} {
		if held := best(t, search.Request{Model: m, Budget: budget, Shape: pinned}); held.Program.Hash() != pinned.Hash() {
			t.Errorf("%+v needs a reload", budget)
		}
	}
}

func TestTooSmallBudgetNamesTheSmallestThatWorks(t *testing.T) {
	m := treetest.Grow(1, treetest.Spec{Leaves: 50})
	for want, budget := range map[string]resources.Budget{
		"has 2 stages":                {Stages: 1},
		"TCAM blocks in each stage":   {TCAMBlocks: []int{0}},
		"2 stages and 2 TCAM blocks ": {Stages: 1, TCAMBlocks: []int{0}},
	} {
		if _, err := search.Run(t.Context(), search.Request{Model: m, Budget: budget}); !errors.Is(err, search.ErrNoFit) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	best(t, search.Request{Model: m, Budget: resources.Budget{Stages: 2, TCAMBlocks: []int{2}}})
}
