//go:build conformance

package flow_test

import (
	"testing"

	"coppice/compiler"
	"coppice/compiler/flow"
	"coppice/compiler/flow/flowtest"
	"coppice/compiler/p4c"
	"coppice/compiler/p4c/p4ctest"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/resources"
)

func TestConformanceCompilesForTofino(t *testing.T) {
	devices := shareddata.Path(t, "captures/iot-sentinel")
	for name, features := range map[string][]string{
		"usual":  nil,
		"others": {"fwd_length_mean", "bwd_gap_min", "syn_count", "length_dev"},
	} {
		m := flowtest.Train(t, devices, model.Flow{Packets: 6, TimeoutMS: 30_000}, 0, features...)
		for _, chip := range []resources.ChipName{resources.Tofino1, resources.Tofino2} {
			t.Run(name+"/"+string(chip), func(t *testing.T) {
				plan := flowtest.Plan(t, m, resources.Budget{Chip: chip})
				built := p4ctest.Build(t, p4c.Job{Program: plan.Program, Chip: chip})
				shape, _ := compiler.ShapeOf[flow.Shape](plan.Program, flow.Name)
				t.Logf("%d slots, %d leaves; planned %d stages, %d TCAM and %d SRAM blocks; compiled %+v",
					shape.Slots, plan.Leaves, plan.Stages, plan.TCAMBlocks, plan.SRAMBlocks, built.Report.Classifier(plan.Program))
			})
		}
	}
}
