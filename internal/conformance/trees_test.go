//go:build conformance

package conformance

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"coppice/compiler"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
)

func sharedTree(t testing.TB) *model.Model {
	m, err := model.Load(shareddata.Path(t, shareddata.DryadTree))
	Must(t, err)
	return m
}

func best(t testing.TB, request search.Request) *compiler.Plan {
	t.Helper()
	result, err := search.Run(t.Context(), request)
	Must(t, err)
	return result.Best
}

// trial is a plan's boundary packets, the odd ones and the shared captures. With -short it is a sample.
func trial(t testing.TB, plan *compiler.Plan) []simulator.Input {
	boundary, captured := Rows(plan, treetest.BoundaryRows(plan.Model, 1)), Captures(t, "captures")
	if testing.Short() {
		boundary, captured = Sample(boundary, 1000), Sample(captured, 1000)
	}
	return slices.Concat(boundary, Oddities(), captured)
}

func TestConformanceSharedTree(t *testing.T) {
	m := sharedTree(t)
	for _, test := range []struct {
		paper          bool
		stages, rounds int
	}{{true, 12, 1}, {true, 8, 2}, {true, 5, 4}, {false, 5, 1}, {false, 3, 1}} {
		t.Run(fmt.Sprintf("paper=%v,stages=%d,rounds=%d", test.paper, test.stages, test.rounds), func(t *testing.T) {
			t.Parallel()
			plan := best(t, search.Request{Model: m, Paper: test.paper, Budget: resources.Budget{Stages: test.stages, Rounds: test.rounds}})
			if plan.Rounds != test.rounds {
				t.Fatalf("the plan takes %d rounds, so the form is not tried", plan.Rounds)
			}
			t.Log(plan.Encoding)
			Check(t, plan, trial(t, plan))
		})
	}
}

// TestConformanceTreeShapes tries what the search picks for other features and budgets.
func TestConformanceTreeShapes(t *testing.T) {
	var headers []model.Feature
	for _, source := range model.Sources {
		if !slices.Contains([]model.Source{model.IngressPort, model.QueueDepth}, source.Source) {
			headers = append(headers, model.Feature{Name: string(source.Source), Bits: source.Bits, Header: source.Source})
		}
	}
	for name, test := range map[string]struct {
		spec   treetest.Spec
		budget resources.Budget
	}{
		"every header field": {treetest.Spec{Features: headers, Classes: 9, Leaves: 300}, resources.Budget{Chip: resources.BMv2}},
		"carried features":   {treetest.Spec{Features: treetest.Carried(1, 7, 16, 20, 32), Classes: 200, Leaves: 400, Wild: true}, resources.Budget{}},
		"one leaf":           {treetest.Spec{Leaves: 1}, resources.Budget{}},
		"two rounds":         {treetest.Spec{Classes: 4, Leaves: 3000}, resources.Budget{Stages: 3, Rounds: 2, Alpha: new(1.0), TCAMBlocks: []int{7}}},
		"four rounds":        {treetest.Spec{Features: treetest.Carried(32, 32, 32, 32), Classes: 4, Leaves: 200, MaxDepth: 200, Chain: true}, resources.Budget{Stages: 4, Rounds: 4, Alpha: new(1.0)}},
	} {
		t.Run(name, func(t *testing.T) {
			m := treetest.Grow(1, test.spec)
			m.Packets = model.AllIP
			plan := best(t, search.Request{Model: m, Budget: test.budget})
			t.Logf("%s, %d rounds, %d leaves", plan.Encoding, plan.Rounds, plan.Leaves)
			Check(t, plan, slices.Concat(Rows(plan, treetest.BoundaryRows(plan.Model, 1)), Oddities(), Captures(t, "captures/formats")))
		})
	}
}

func TestConformancePolicies(t *testing.T) { checkPolicies(t, BMv2(t), 3000) }

func checkPolicies(t *testing.T, sw *Switch, count int) {
	m := treetest.Grow(2, treetest.Spec{Classes: 4, Leaves: 200})
	m.Packets = model.AllIP
	plan := best(t, search.Request{Model: m})
	packets := Sample(slices.Concat(Rows(plan, treetest.BoundaryRows(m, 1)), Oddities(), Captures(t, "captures/formats")), count)
	twins, settings := sw.Twins(t, plan, Forwarding()), Forwarding()
	policies := []compiler.Policy{"count", "drop", "dscp=46", "port=3"}
	for turn := range policies { // so that every packet meets every policy
		settings.Policies = map[string]compiler.Policy{}
		for class, name := range m.Tasks[0].Classes {
			settings.Policies[name] = policies[(class+turn)%len(policies)]
		}
		twins.Apply(plan, settings)
		twins.Compare(packets)
	}
	settings.Exempt = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("2001::/16")}
	twins.Apply(plan, settings)
	twins.Compare(packets)
}

// rivals returns plans for trees that disagree on most packets, all in the first one's shape.
func rivals(t testing.TB, leaves int, budget resources.Budget) []*compiler.Plan {
	var plans []*compiler.Plan
	for seed := range uint64(3) {
		request := search.Request{Model: treetest.Grow(seed, treetest.Spec{Classes: 16, Leaves: leaves}), Budget: budget}
		if seed > 0 {
			request.Shape = plans[0].Program
		}
		plans = append(plans, best(t, request))
	}
	return plans
}

func TestConformanceUpdatesUnderTraffic(t *testing.T) {
	plans := rivals(t, 60, resources.Budget{})
	BMv2(t).Updates(t, plans, Sample(Rows(plans[0], treetest.BoundaryRows(plans[0].Model, 1)), 500), 100)
}
