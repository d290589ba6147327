package model_test

import (
	"fmt"
	"testing"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/model/treetest"
)

func TestPruningGivesThePapersFigures(t *testing.T) {
	m, err := model.Load(shareddata.Path(t, shareddata.DryadTree))
	if err != nil {
		t.Fatal(err)
	}
	for depth, want := range map[int]string{
		4: "17 7 0.860459", 7: "113 93 0.880672", 11: "717 557 0.888559", 13: "1579 1277 0.896088",
		14: "2249 1855 0.898440", 15: "3127 2623 0.901378", 16: "4249 3663 0.905186", 20: "9905 9905 0.922351",
	} {
		hard := m.Tree.HardPrune(depth)
		soft := hard.SoftPrune()
		if got := fmt.Sprintf("%d %d %.6f", len(hard.Nodes), len(soft.Nodes), soft.Tally().Score(model.F1)); got != want {
			t.Errorf("depth %d: nodes, nodes after soft pruning and F1 are %s, want %s", depth, got, want)
		}
	}
}

func TestSoftPruningChangesNoAnswer(t *testing.T) {
	for seed := range uint64(50) {
		m := treetest.Grow(seed, treetest.Spec{Leaves: 200, Classes: 2 + int(seed%4), Wild: true})
		hard := m.Tree.HardPrune(int(seed % 12))
		soft := hard.SoftPrune()
		for _, row := range treetest.BoundaryRows(m, seed) {
			if hard.Classify(row) != soft.Classify(row) {
				t.Fatalf("seed %d: the answer for %v changed", seed, row)
			}
		}
	}
}

func TestMetrics(t *testing.T) {
	two, three := model.NewTally(2), model.NewTally(3)
	two.AddLeaf([]float64{5, 1}, 0)
	two.AddLeaf([]float64{2, 2}, 1)
	three.AddLeaf([]float64{3, 1, 0}, 0)
	three.AddLeaf([]float64{0, 1, 0}, 1)
	for metric, want := range map[model.Metric]string{
		model.Accuracy: "0.700 0.800", model.Precision: "0.500 0.875", model.Recall: "0.667 0.750", model.F1: "0.571 0.762",
	} {
		if got := fmt.Sprintf("%.3f %.3f", two.Score(metric), three.Score(metric)); got != want {
			t.Errorf("%s of two and of three classes is %s, want %s", metric, got, want)
		}
	}
}
