package neural_test

import (
	"fmt"
	"testing"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/flow/flowtest"
	"coppice/compiler/neural"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/simulator"
	"coppice/traffic/packet"
	"coppice/traffic/synthetic"
)

func flowPlan(m *model.Model, mapping neural.Mapping) *compiler.Plan {
	mapping.InputRows = 1024
	return compiler.Assemble(m, compiler.Frame{}, flow.Part{Slots: 256, Core: neural.New(mapping)})
}

func interleavedFlows() (inputs []simulator.Input) {
	for _, p := range synthetic.Generate(synthetic.Options{Packets: 2500}).Packets {
		inputs = append(inputs, simulator.Input{Frame: p.Frame, Port: inPort, Time: p.Ticks()})
	}
	return inputs
}

func TestFlowNetworksEqualTheEvaluatorOnEveryPacket(t *testing.T) {
	inputs := interleavedFlows()
	for seed, spec := range []networktest.Spec{
		networktest.Series(networktest.Spec{Hidden: []int{3}, Heads: []int{3}, Early: 3}, 5, model.Length, model.Gap, model.Reversed),
		networktest.Series(networktest.Spec{Hidden: []int{4}, Heads: []int{6}, Early: 2, Kernel: 1, Bits: 4, SumBits: 10}, 4, model.Length),
		networktest.Series(networktest.Spec{Hidden: []int{2, 3}, Heads: []int{2, 5}, Kernel: 3, Bits: 4}, 6, model.Length, model.Change),
	} {
		m := networktest.Draw(uint64(seed), spec)
		for _, mapping := range []neural.Mapping{{Stream: true, Lanes: 4, Pairs: true}, {Stream: true, Lanes: 1}, {Lanes: 2}, {Lanes: 2, Cuts: []int{1}}, {Arithmetic: true}} {
			t.Run(fmt.Sprint(seed, mapping.Name(), mapping.Cuts), func(t *testing.T) {
				if mapping.Stream && !mapping.Pairs && !mapping.Suits(m) {
					t.Fatal("the search would not offer this mapping")
				}
				plan := flowPlan(m, mapping)
				b, checker := load(t, plan), flowtest.NewChecker(plan)
				b.apply(plan, wired)
				if checker.Run(t, b.Switch, inputs); checker.Decided < 300 || checker.Waiting < 100 {
					t.Errorf("only %d packets had a verdict, and %d waited for one", checker.Decided, checker.Waiting)
				}
			})
		}
	}
}

func packetOf(port, length uint32) simulator.Input {
	v := packet.Plain(model.AllIP)
	v[packet.SrcPort], v[packet.IPLength] = port, length
	return simulator.Input{Frame: packet.Append(nil, &v), Port: inPort}
}

func TestRunningSumsNeverMixNetworks(t *testing.T) {
	spec := networktest.Series(networktest.Spec{Hidden: []int{3}, Heads: []int{3}}, 3, model.Length)
	mapping := neural.Mapping{Stream: true, Lanes: 2}
	first, second := flowPlan(networktest.Draw(1, spec), mapping), flowPlan(networktest.Draw(2, spec), mapping)
	b := load(t, first)
	for _, plan := range []*compiler.Plan{first, second, first, first} {
		b.apply(plan, wired)
		if class := b.send(packetOf(1, 100)).Classes[0]; class != simulator.NoClass {
			t.Fatalf("a flow that two networks saw got the class %d", class)
		}
	}
	b.send(packetOf(2, 100))
	b.send(packetOf(2, 900))
	b.apply(first, compiler.Settings{PortMap: wired.PortMap, Policies: map[string]compiler.Policy{"0": "dscp=1"}})
	if got, want := b.send(packetOf(2, 60)).Classes[0], answer(first.Model, []uint32{100, 900, 60})[0]; got != want {
		t.Errorf("after a change of policy a flow got %d, want %d", got, want)
	}
}

func TestCascadeOverTwoSwitchesWaitsForItsLateVerdict(t *testing.T) {
	m := networktest.Draw(1, networktest.Series(networktest.Spec{Hidden: []int{3}, Heads: []int{3}, Early: 2}, 4, model.Length))
	c := &chain{shares: [][]int{{0}, {1}}}
	for at, plan := range []*compiler.Plan{flowPlan(m.Share(0), neural.Mapping{Lanes: 2}), sharePlan(m, c.shares[1])} {
		c.benches = append(c.benches, load(t, plan))
		c.benches[at].apply(plan, c.settings(at))
	}
	answeredEarly := map[bool]int{}
	for number, row := range networktest.Rows(m, 1, 40) {
		for i := range row {
			row[i] %= 1400 // within the MTU
		}
		_, early := m.Network.Cascade.Classify(m.Network.Outputs(nil, row))
		answeredEarly[early]++
		for i, length := range row {
			frame := packetOf(7, length).Frame
			want := simulator.NoClass
			if i == len(row)-1 || i > 0 && early {
				want = answer(m, row)[0]
			}
			first := c.benches[0].send(simulator.Input{Frame: frame, Port: inPort, Time: uint32(number) << 26})
			if got := c.benches[1].send(simulator.Input{Frame: first.Frame, Port: inPort}).Classes[0]; got != want {
				t.Fatalf("packet %d of %v got %d, want %d", i+1, row, got, want)
			}
		}
	}
	if len(answeredEarly) < 2 {
		t.Error("the test needs both early and late verdicts")
	}
}
