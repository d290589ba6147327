package search

import (
	"errors"
	"strings"
	"testing"

	"coppice/compiler"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/resources"
)

// drawNetwork gives the thesis's multi-task network at 8 bits, with a 5-bit and a pruned form.
func drawNetwork(seed uint64) *model.Model {
	form := func(bits, width int, f1 float64) *model.Model {
		m := networktest.Draw(seed, networktest.Spec{
			Features: treetest.Carried(16, 16, 16, 16, 16, 16, 16), Hidden: []int{width, width}, Heads: []int{2, 2, 2, 2}, Bits: bits,
		})
		m.Network.Quality = map[model.Metric]float64{model.F1: f1}
		return m
	}
	m := form(8, 8, 0.9)
	for _, narrower := range []*model.Model{form(5, 8, 0.89), form(4, 2, 0.7)} {
		narrower.Network.Inputs = nil
		m.Network.Narrower = append(m.Network.Narrower, narrower.Network)
	}
	return m
}

func TestNetworkNarrowsOnlyAsFarAsTheBudgetDemands(t *testing.T) {
	m := drawNetwork(1)
	if err := m.Validate(); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		budget resources.Budget
		f1     float64
		rounds int
	}{
		{resources.Budget{Chip: resources.BMv2}, 0.9, 1},
		{resources.Budget{Chip: resources.Tofino2}, 0.9, 1},
		{resources.Budget{}, 0.89, 1},
		{resources.Budget{Rounds: 4}, 0.9, 2},
		{resources.Budget{Stages: 8}, 0.7, 1},
		{resources.Budget{Rules: 3000}, 0.7, 1},
	} {
		result, err := Run(t.Context(), Request{Model: m, Budget: c.budget})
		if err != nil {
			t.Fatalf("%+v: %v", c.budget, err)
		}
		if best := result.Best; best.F1 != c.f1 || best.Rounds != c.rounds || best.Model.Network.Quality[model.F1] != c.f1 {
			t.Errorf("%+v: got %+v, want F1 %v in %d rounds", c.budget, best.Summary, c.f1, c.rounds)
		}
	}
}

func TestNewWeightsKeepTheShape(t *testing.T) {
	first, err := Run(t.Context(), Request{Model: drawNetwork(1)})
	if err != nil {
		t.Fatal(err)
	}
	held := Request{Model: drawNetwork(2), Shape: first.Best.Program}
	second, err := Run(t.Context(), held)
	if err != nil {
		t.Fatal(err)
	}
	if second.Best.Program.Hash() != held.Shape.Hash() {
		t.Error("the plan needs another program")
	}
	held.Model.Network = held.Model.Network.Forms()[0]
	if _, err := Run(t.Context(), held); !errors.Is(err, ErrNoFit) {
		t.Errorf("8 bits in the shape for 5 gave %v", err)
	}
}

func TestTooSmallABudgetForANetworkNamesOneThatWorks(t *testing.T) {
	request := Request{Model: drawNetwork(1), Budget: resources.Budget{Stages: 3}}
	_, err := Run(t.Context(), request)
	if !errors.Is(err, ErrNoFit) || !strings.Contains(err.Error(), "needs 7 whole stages") {
		t.Fatal(err)
	}
	request.Budget.Stages = 7
	if _, err := Run(t.Context(), request); err != nil {
		t.Error(err)
	}
}

func TestShareCostIsTheLeastBudgetThatFits(t *testing.T) {
	m := networktest.Draw(1, networktest.Spec{Features: treetest.Carried(16, 16, 16, 16), Hidden: []int{4, 4}, Heads: []int{2}})
	for _, held := range [][]int{{}, {0}, {2}, {0, 2}, {0, 1, 2}} {
		cost, err := ShareCost(t.Context(), m.Share(held...), resources.Budget{Chip: resources.Tofino2})
		if err != nil {
			t.Fatal(err)
		}
		for _, short := range [][2]int{{0, 0}, {1, 0}, {0, 1}} {
			budget := resources.Budget{Chip: resources.Tofino2, Stages: cost.Stages - short[0], Rules: cost.Rules - short[1]}
			if _, err := Run(t.Context(), Request{Model: m.Share(held...), Budget: budget}); (err == nil) != (short == [2]int{}) {
				t.Errorf("layers %v cost %+v, and in %+v give %v", held, cost, budget, err)
			}
		}
	}
}

func BenchmarkNetworkSearchAndFill(b *testing.B) {
	request := Request{Model: drawNetwork(1)}
	for b.Loop() {
		result, err := Run(b.Context(), request)
		if err != nil {
			b.Fatal(err)
		}
		if _, err := result.Best.Entries(0, compiler.Settings{}); err != nil {
			b.Fatal(err)
		}
	}
}
