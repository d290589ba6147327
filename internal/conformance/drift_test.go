//go:build conformance

package conformance

import (
	"testing"

	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/model/treetest"
	"coppice/search"
	"coppice/simulator"
	"coppice/transport/device"
)

func digestsIn(outputs []simulator.Output) (count int) {
	for _, out := range outputs {
		if out.Digest != nil {
			count++
		}
	}
	return count
}

func TestConformanceThesisDetectorReportsByDigest(t *testing.T) {
	m := treetest.Grow(1, treetest.Spec{Features: treetest.Carried(8, 32), Leaves: 1})
	detector := histogram.Thesis{Bins: 3, Edges: [][]uint32{{10, 20}, {1 << 31}}, Window: 20, Threshold: 40}
	plan := compiler.Assemble(m, compiler.Frame{Bare: true}, detector)
	var rows [][]uint32
	// The distances are 40 (the first), 0, 40 (on the threshold), 80 and 0.
	for _, row := range [][]uint32{{10, 0}, {0, 1 << 31}, {11, 0}, {21, 1<<31 + 1}, {255, 1<<32 - 1}} {
		for range detector.Window {
			rows = append(rows, row)
		}
	}
	outputs := BMv2(t).Twins(t, plan, Echoing()).Compare(Rows(plan, rows))
	if alarm := outputs[79].Digest; digestsIn(outputs) != 1 || alarm[0] != 3 || alarm[1] != 80 {
		t.Errorf("%d digests, and %v at the change", digestsIn(outputs), alarm)
	}
}

func TestConformanceSamplerAndNewBinEdges(t *testing.T) {
	m := treetest.Grow(1, treetest.Spec{Leaves: 40})
	result, err := search.Run(t.Context(), search.Request{Model: m})
	Must(t, err)
	plan, settings := result.Best, Echoing()
	twins, packets := BMv2(t).Twins(t, plan, settings), Rows(plan, treetest.BoundaryRows(m, 1))[:100]
	if sent := digestsIn(twins.Compare(packets)); sent != 0 {
		t.Errorf("%d digests from a sampler that is off", sent)
	}
	settings.BinEdges = map[string][]uint32{m.Features[0].Name: {100, 1000, 40_000}}
	twins.Apply(plan, settings)
	table, entry := histogram.SampleEvery(plan.Program, 10)
	for _, dev := range []device.Device{twins.Sim, twins.Real.Device} {
		Must(t, dev.Write(t.Context(), []device.Write{{Change: device.Modify, Table: table, Entry: entry}}))
	}
	if sent := digestsIn(twins.Compare(packets)); sent != 10 {
		t.Errorf("%d digests from one packet in 10 of 100", sent)
	}
}
