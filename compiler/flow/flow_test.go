package flow_test

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/flow/flowtest"
	"coppice/compiler/levels"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/traffic/packet"
	"coppice/traffic/synthetic"
)

func syntheticFolders(t *testing.T) string {
	dir := t.TempDir()
	if err := synthetic.Generate(synthetic.Options{Packets: 8000}).WriteFolders(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

// crowdedTraffic has a few 5-tuples that pause, expire, arrive out of order and cross the clock's wrap.
func crowdedTraffic(seed uint64, timeout uint32) (inputs []simulator.Input) {
	random := rand.New(rand.NewPCG(seed, 0))
	now := []uint32{0, math.MaxUint32 - 3*timeout}[seed%2]
	for range 4000 {
		v := packet.Plain(model.AllIP)
		v[packet.IsIPv6], v[packet.SrcPort], v[packet.DstPort] = random.Uint32N(2), 1000+random.Uint32N(24), 80
		if random.IntN(2) == 0 {
			v[packet.SrcPort], v[packet.DstPort] = v[packet.DstPort], v[packet.SrcPort]
			v[packet.SrcAddr3], v[packet.DstAddr3] = v[packet.DstAddr3], v[packet.SrcAddr3]
		}
		v[packet.IPLength], v[packet.TTL], v[packet.DSCP] = random.Uint32N(1<<16)>>random.UintN(12), random.Uint32N(256), random.Uint32N(64)
		v[packet.TCPSyn], v[packet.TCPAck] = random.Uint32N(2), random.Uint32N(2)
		now += random.Uint32N(timeout / 24)
		inputs = append(inputs, simulator.Input{Frame: packet.Append(nil, &v), Port: simtest.InPort, Time: now})
		if last := len(inputs) - 1; random.IntN(8) == 0 {
			inputs = append(inputs, simulator.Input{Frame: inputs[last].Frame, Port: simtest.InPort, Time: now - random.Uint32N(3)})
		}
	}
	return inputs
}

func TestEveryStatisticEqualsTheOfflineOne(t *testing.T) {
	dir := syntheticFolders(t)
	for seed, config := range []model.Flow{{Packets: 4}, {Packets: 5}, {Packets: 7, Early: 2}, {Packets: 8}} {
		config.TimeoutMS = 50
		m := flowtest.Train(t, dir, config, 0, flowtest.EveryKind...)
		m.Tree, m.Fallback = m.Tree.HardPrune(4), nil
		core := levels.Encoding{Tables: 5, Size: 1024, Bit: 32, Rounds: 1, Tree: m.Tree}
		for _, slots := range []int{16, flow.MaxSlots} {
			plan := compiler.Assemble(m, compiler.Frame{}, flow.Part{Slots: slots, Core: core})
			c := flowtest.NewChecker(plan)
			c.Run(t, simtest.Start(t, plan, simtest.Settings()), crowdedTraffic(uint64(seed), config.TimeoutTicks()))
			if c.Decided < 100 || c.Waiting < 100 || (c.NoSlot > 0) != (slots == 16) {
				t.Errorf("%+v, %d slots: %d packets decided, %d waiting, %d with no slot", config, slots, c.Decided, c.Waiting, c.NoSlot)
			}
		}
	}
}

func TestFlowExpiresExactlyAsOffline(t *testing.T) {
	config := model.Flow{Packets: 2, TimeoutMS: 1}
	plan := flowtest.Plan(t, flowtest.Train(t, syntheticFolders(t), config, 0), resources.Budget{})
	v := packet.Plain(model.AllIP)
	var inputs []simulator.Input
	now := uint32(0)
	for step := range uint32(200) {
		now += config.TimeoutTicks() - 5 + step%11
		if step%5 == 0 {
			now += step << 25 // a silence of any part of the clock's period
		}
		inputs = append(inputs, simulator.Input{Frame: packet.Append(nil, &v), Port: simtest.InPort, Time: now})
	}
	c := flowtest.NewChecker(plan)
	if c.Run(t, simtest.Start(t, plan, simtest.Settings()), inputs); c.Decided < 20 || c.Waiting < 20 {
		t.Errorf("%d packets continued a flow and %d started one", c.Decided, c.Waiting)
	}
}

func TestLoopingPacketIsMeasuredOnce(t *testing.T) {
	config := model.Flow{Packets: 3, TimeoutMS: 50}
	m := flowtest.Train(t, syntheticFolders(t), config, 0, "length_sum", "length_max", "fwd_packets")
	m.Tree, m.Fallback = m.Tree.HardPrune(6), nil
	core := levels.Encoding{Tables: 2, Size: 1024, Bit: 8, Rounds: 4, Tree: m.Tree}
	plan := compiler.Assemble(m, compiler.Frame{}, flow.Part{Slots: 16, Core: core})
	sw, c := simtest.Start(t, plan, simtest.Settings()), flowtest.NewChecker(plan)
	c.Run(t, sw, crowdedTraffic(0, config.TimeoutTicks()))
	cells, err := sw.Counters(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	undecided, noSlot := compiler.UnclassifiedCounts(plan.Program, cells)["undecided"], cells[plan.Program.CounterIndex(flow.NoSlotCounter)][0]
	if c.Decided == 0 || c.NoSlot == 0 || noSlot != uint64(c.NoSlot) || undecided < uint64(c.NoSlot+c.Waiting) {
		t.Errorf("counted %d undecided and %d with no slot; saw %d waiting, %d with no slot, %d decided", undecided, noSlot, c.Waiting, c.NoSlot, c.Decided)
	}
}

func TestUpdateLeavesNoStaleVerdict(t *testing.T) {
	config := model.Flow{Packets: 4, TimeoutMS: 50}
	old := flowtest.Train(t, syntheticFolders(t), config, 0)
	plan := flowtest.Plan(t, old, resources.Budget{})
	inputs := crowdedTraffic(0, config.TimeoutTicks())
	sw, c := simtest.Start(t, plan, simtest.Settings()), flowtest.NewChecker(plan)
	c.Run(t, sw, inputs[:3000])

	// Every answer of the new model differs from the old one's.
	renamed, tree := *old, old.Tree.HardPrune(math.MaxInt32)
	for _, counts := range [][]float64{tree.Counts, tree.HeldOut} {
		for i := 0; i < len(counts); i += 2 {
			counts[i], counts[i+1] = counts[i+1], counts[i]
		}
	}
	renamed.Tree = tree
	result, err := search.Run(t.Context(), search.Request{Model: &renamed, Shape: plan.Program})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := (&install.Installer{Device: sw}).Apply(t.Context(), result.Best, simtest.Settings()); err != nil {
		t.Fatal(err)
	}
	c.Plan, c.Decided = result.Best, 0
	if c.Run(t, sw, inputs[3000:3030]); c.Decided == 0 {
		t.Error("no flow outlived the update")
	}
}

func TestOtherStatisticsNeedAReload(t *testing.T) {
	dir, config := syntheticFolders(t), model.Flow{Packets: 4, TimeoutMS: 50}
	plan := flowtest.Plan(t, flowtest.Train(t, dir, config, 0, "length_2", "length_max"), resources.Budget{})
	if _, err := search.Run(t.Context(), search.Request{Model: flowtest.Train(t, dir, config, 0, "length_3", "length_max"), Shape: plan.Program}); err == nil {
		t.Error("a model was given the state of another statistic")
	}
}

func TestSlotsFollowTheBudget(t *testing.T) {
	m := flowtest.Train(t, syntheticFolders(t), model.Flow{Packets: 4, TimeoutMS: 50}, 0, "length_max")
	var slots []int
	for _, budget := range []resources.Budget{{}, {SRAMBlocks: []int{12}}, {FlowSlots: 1000}} {
		count, err := flow.SlotsFor(m, budget)
		if err != nil {
			t.Fatal(err)
		}
		slots = append(slots, count)
	}
	if slots[0] != flow.MaxSlots || slots[1] >= slots[0] || slots[2] != 512 {
		t.Errorf("got %v slots", slots)
	}
}

func TestSharedCaptures(t *testing.T) {
	devices := shareddata.Path(t, "captures/iot-sentinel")
	m := flowtest.Train(t, devices, model.Flow{Packets: 4, TimeoutMS: 30_000}, 0)
	captures, _ := filepath.Glob(filepath.Join(devices, "*", "*-1-*"))
	flood := shareddata.Path(t, "captures/syn-flood.pcap.gz")
	plan := flowtest.Plan(t, m, resources.Budget{FlowSlots: 256})
	decided := 0
	for _, path := range append(captures, flood, shareddata.Path(t, "captures/web-ddos.pcap.gz")) {
		c := flowtest.NewChecker(plan)
		c.Run(t, simtest.Start(t, plan, simtest.Settings()), flowtest.Inputs(t, path))
		if decided += c.Decided; path == flood && c.NoSlot < 9000 {
			t.Errorf("only %d packets of the flood found their slot taken", c.NoSlot)
		}
	}
	if decided < 1000 {
		t.Errorf("only %d packets were compared", decided)
	}
}
