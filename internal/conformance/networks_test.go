//go:build conformance

package conformance

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"coppice/agent/install"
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

// share is a layer for each switch of a chain of three.
func share(m *model.Model, at int) (*compiler.Plan, compiler.Settings) {
	settings := Forwarding()
	settings.FabricPorts = [][]uint32{{OutPort}, {InPort, OutPort}, {InPort}}[at]
	return networkPlan(m.Share(at), neural.Mapping{Lanes: 2}), settings
}

// TestConformanceNetworkOverThreeSwitches also updates the chain, last layers first.
func TestConformanceNetworkOverThreeSwitches(t *testing.T) {
	old, next := networktest.Draw(1, twoHeads), networktest.Draw(2, twoHeads)
	var chain []*Twins
	for at := range old.Network.Depth() {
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

// echoingShare has the last switch send packets back behind their verdicts.
func echoingShare(m *model.Model, at int) (*compiler.Plan, compiler.Settings) {
	plan, settings := share(m, at)
	if at == m.Network.Depth()-1 {
		settings.EchoPorts = []uint32{InPort}
	}
	return plan, settings
}

// relay takes a frame through the switches, and returns the classes that the last one echoes.
func relay(t *testing.T, chain []*Switch, frame []byte, tasks int) (classes []int) {
	for at, s := range chain {
		s.Send(t, InPort, frame)
		got, came := s.Receive()
		if frame = got.Bytes; !came {
			t.Fatalf("switch %d lost a packet", at)
		}
	}
	for task := range tasks {
		classes = append(classes, int(binary.BigEndian.Uint16(frame[2*task:]))-1)
	}
	return classes
}

func TestConformanceNetworkChainAnswersWhileItIsUpdated(t *testing.T) {
	models := []*model.Model{networktest.Draw(1, twoHeads), networktest.Draw(2, twoHeads), networktest.Draw(3, twoHeads)}
	var chain []*Switch
	var installers []*install.Installer
	update := func(m *model.Model) error {
		for at, installer := range slices.Backward(installers) {
			plan, settings := echoingShare(m, at)
			if _, err := installer.Apply(t.Context(), plan, settings); err != nil {
				return err
			}
		}
		return nil
	}
	for at := range models[0].Network.Depth() {
		s := BMv2(t)
		plan, _ := share(models[0], at)
		s.Load(t, plan.Program)
		chain, installers = append(chain, s), append(installers, &install.Installer{Device: s.Device})
	}
	Must(t, update(models[0]))
	rows := networktest.Rows(models[0], 1, 150)
	packets := Rows(networkPlan(models[0], neural.Mapping{Lanes: 1}), rows)
	for i, next := range models[1:] {
		updated := make(chan error, 1)
		go func() { updated <- update(next) }()
		sent, onlyOld, onlyNew := 0, 0, 0
		for afterwards := len(rows); afterwards > 0; sent++ {
			over, row := len(updated) > 0, sent%len(rows)
			got, before, after := relay(t, chain, packets[row].Frame, len(next.Tasks)), make([]int, len(next.Tasks)), make([]int, len(next.Tasks))
			models[i].Evaluate(rows[row], before)
			next.Evaluate(rows[row], after)
			switch isOld, isNew := slices.Equal(got, before), slices.Equal(got, after); {
			case isOld && isNew:
			case isNew:
				onlyNew++
			case isOld && onlyNew == 0 && !over:
				onlyOld++
			default:
				t.Fatalf("packet %d got %v; the old network says %v, and the new one, which has answered %d, %v", sent, got, before, onlyNew, after)
			}
			if over {
				afterwards--
			}
		}
		Must(t, <-updated)
		if t.Logf("%d packets, %d of them during the update", sent, sent-len(rows)); onlyOld == 0 || onlyNew == 0 {
			t.Errorf("%d answers were only the old network's and %d only the new one's: the test needs both", onlyOld, onlyNew)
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
