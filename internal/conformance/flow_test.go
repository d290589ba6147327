//go:build conformance

package conformance

import (
	"path/filepath"
	"testing"

	"coppice/compiler"
	"coppice/compiler/flow/flowtest"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/resources"
	"coppice/simulator"
)

// compareFlows holds BMv2's echoed features and verdicts to the simulator's, and those to the offline ones.
func compareFlows(t *testing.T, plan *compiler.Plan, packets []simulator.Input) *flowtest.Checker {
	flowtest.Expose(plan)
	checker := flowtest.NewChecker(plan)
	for i, out := range BMv2(t).Twins(t, plan, Echoing()).Compare(packets) {
		checker.Check(t, packets[i], out.Field)
	}
	t.Logf("%d packets agree: %d with all features, %d before the verdict, %d with no slot", len(packets), checker.Decided, checker.Waiting, checker.NoSlot)
	return checker
}

func TestConformanceFlows(t *testing.T) {
	devices := shareddata.Path(t, "captures/iot-sentinel")
	config := model.Flow{Packets: 6, TimeoutMS: 30_000}

	t.Run("devices", func(t *testing.T) {
		m := flowtest.Train(t, devices, config, 0, flowtest.EveryKind...)
		captures, _ := filepath.Glob(filepath.Join(devices, "*", "*-C-1-*"))
		var packets []simulator.Input
		var now uint32
		for _, path := range captures {
			// Each capture starts after the flows of the last have expired.
			own := flowtest.Inputs(t, path)
			shift := now + 2*m.Flow.TimeoutTicks() - own[0].Time
			for _, in := range own {
				in.Time += shift
				packets, now = append(packets, in), in.Time
			}
		}
		if c := compareFlows(t, flowtest.Plan(t, m, resources.Budget{Chip: resources.BMv2}), packets); c.Decided < 1000 {
			t.Error("too few packets were compared")
		}
	})
	t.Run("flood with few slots", func(t *testing.T) {
		m := flowtest.Train(t, devices, config, 0)
		// Long flows go on while the flood takes the other slots.
		long, flood := flowtest.Inputs(t, shareddata.Path(t, "captures/web-ddos.pcap.gz")), flowtest.Inputs(t, shareddata.Path(t, "captures/syn-flood.pcap.gz"))
		var packets []simulator.Input
		for i, in := range flood {
			if i < len(long) {
				long[i].Time = in.Time
				packets = append(packets, long[i])
			}
			packets = append(packets, in)
		}
		if c := compareFlows(t, flowtest.Plan(t, m, resources.Budget{Chip: resources.BMv2, FlowSlots: 256}), packets); c.Decided < 100 || c.NoSlot < 9000 {
			t.Error("too few packets had all features, or too few had no slot")
		}
	})
}
