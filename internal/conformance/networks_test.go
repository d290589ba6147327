//go:build conformance

package conformance

import (
	"bytes"
	"slices"
	"testing"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/neural"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/traffic/synthetic"
)

var (
	twoHeads = networktest.Spec{Features: treetest.Carried(16, 8, 32, 16, 1, 12), Hidden: []int{5, 4}, Heads: []int{3, 7}, Bits: 4, SumBits: 10}
	eightBit = networktest.Spec{Features: twoHeads.Features, Hidden: []int{5, 4}, Heads: []int{3, 7}}
	cascade  = networktest.Spec{Features: treetest.Carried(16, 8, 16, 8, 16, 8, 16, 8), Hidden: []int{3}, Heads: []int{3}, Channels: 2, Early: 3}
	novelty  = networktest.Spec{Features: twoHeads.Features, Hidden: []int{5, 3}, Heads: []int{5}, Novelty: true}
)

func networkPlan(m *model.Model, mapping neural.Mapping) *compiler.Plan {
	mapping.InputRows = 1024
	return compiler.Assemble(m, compiler.Frame{}, neural.New(mapping))
}

func TestConformanceNetworks(t *testing.T) {
	for name, c := range map[string]struct {
		spec    networktest.Spec
		mapping neural.Mapping
	}{
		"arithmetic":           {eightBit, neural.Mapping{Arithmetic: true}},
		"look-up in rounds":    {eightBit, neural.Mapping{Lanes: 2, Cuts: []int{1, 2}}},
		"pairs and head start": {twoHeads, neural.Mapping{Lanes: 4, Pairs: true, HeadStart: true}},
		"cascade":              {cascade, neural.Mapping{Lanes: 3}},
		"arithmetic novelty":   {novelty, neural.Mapping{Arithmetic: true}},
	} {
		t.Run(name, func(t *testing.T) {
			plans := []*compiler.Plan{networkPlan(networktest.Draw(1, c.spec), c.mapping), networkPlan(networktest.Draw(2, c.spec), c.mapping)}
			rows := networktest.Rows(plans[0].Model, 1, 300)
			simtest.Check(t, plans[0], rows)
			packets := Rows(plans[0], rows)
			Check(t, plans[0], packets)
			if name == "arithmetic" || name == "pairs and head start" {
				plans = append(plans, networkPlan(networktest.Draw(3, c.spec), c.mapping))
				BMv2(t).Updates(t, plans, packets[:100], 3)
			}
		})
	}
}

// TestConformanceNetworkOverThreeSwitches also updates the chain, last layers first.
func TestConformanceNetworkOverThreeSwitches(t *testing.T) {
	fabricPorts := [][]uint32{{OutPort}, {InPort, OutPort}, {InPort}}
	share := func(m *model.Model, at int) (*compiler.Plan, compiler.Settings) {
		settings := Forwarding()
		settings.FabricPorts = fabricPorts[at]
		return networkPlan(m.Share(at), neural.Mapping{Lanes: 2}), settings
	}
	old, next := networktest.Draw(1, twoHeads), networktest.Draw(2, twoHeads)
	var chain []*Twins
	for at := range fabricPorts {
		plan, settings := share(old, at)
		chain = append(chain, BMv2(t).Twins(t, plan, settings))
	}
	for at := len(chain) - 1; at >= 0; at-- {
		checkChain(t, chain, old)
		chain[at].Apply(share(next, at))
	}
	checkChain(t, chain, next)
}

// checkChain reads the verdicts off the simulator, whose bytes and class counters Compare holds BMv2 to.
func checkChain(t *testing.T, chain []*Twins, m *model.Model) {
	t.Helper()
	rows := networktest.Rows(m, 1, 150)
	sent := Rows(networkPlan(m, neural.Mapping{Lanes: 1}), rows)
	packets := slices.Clone(sent)
	var outputs []simulator.Output
	for _, twins := range chain {
		outputs = twins.Compare(packets)
		for i, out := range outputs {
			packets[i].Frame = out.Frame
		}
	}
	want := make([]int, len(m.Tasks))
	for i, out := range outputs {
		if m.Evaluate(rows[i], want); !slices.Equal(out.Classes, want) || !bytes.HasPrefix(out.Frame, sent[i].Frame) {
			t.Fatalf("row %v: the chain says %v and the evaluator %v, or the packet left changed", rows[i], out.Classes, want)
		}
	}
}

func TestConformanceFlowNetworks(t *testing.T) {
	var packets []simulator.Input
	for _, p := range synthetic.Generate(synthetic.Options{Packets: 1500}).Packets {
		packets = append(packets, simulator.Input{Frame: p.Frame, Port: InPort, Time: p.Ticks()})
	}
	early := networktest.Series(networktest.Spec{Hidden: []int{3}, Heads: []int{3}, Early: 3, Bits: 6}, 5, model.Length, model.Gap)
	encoder := networktest.Series(networktest.Spec{Hidden: []int{3, 2}, Heads: []int{3}, Novelty: true, Bits: 6}, 3, model.Length)
	encoder.Channels = 0
	for name, spec := range map[string]networktest.Spec{"cascade packet by packet": early, "novelty": encoder} {
		t.Run(name, func(t *testing.T) {
			core := neural.New(neural.Mapping{Lanes: 2, Stream: spec.Channels > 0, InputRows: 1024})
			plan := compiler.Assemble(networktest.Draw(1, spec), compiler.Frame{}, flow.Part{Slots: 256, Core: core})
			if c := compareFlows(t, plan, packets); c.Decided < 200 {
				t.Error("too few packets had a verdict")
			}
		})
	}
}
