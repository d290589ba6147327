package agent_test

import (
	"slices"
	"testing"
	"time"

	"coppice/agent/drift"
	"coppice/compiler"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/simulator"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
)

func TestUnknownTrafficIsCountedDroppedAndSampled(t *testing.T) {
	t.Parallel()
	const unknown = 2
	drawn := networktest.Draw(1, networktest.Spec{Features: grow(t, 1, 2).Features[:4], Hidden: []int{3, 2}, Heads: []int{unknown}, Novelty: true, Bits: 5})
	drawn.Tasks[0].Classes[unknown] = model.UnknownClass
	m, encoder := newMember(t, natstest.New(t).URL()), treeOf(t, drawn)
	m.config.Budget.Stages, m.config.Drift.Window, m.config.Drift.SampleRows = 0, 100*time.Millisecond, 5
	m.start()
	m.assign(fleet.Assignment{Model: m.upload(encoder.file), Settings: compiler.Settings{Policies: map[string]compiler.Policy{model.UnknownClass: "drop"}}})
	m.awaitRunning(encoder)

	rows, want := networktest.Rows(drawn, 1, 100), []int{0}
	m.eventually("samples", func() bool {
		var out simulator.Output
		for _, row := range rows {
			must(t, m.device.Process(encoder.input(row), &out))
			if drawn.Evaluate(row, want); out.Classes[0] != want[0] || out.Dropped != (want[0] == unknown) {
				t.Fatalf("row %v of class %d got %d; dropped: %v", row, want[0], out.Classes[0], out.Dropped)
			}
		}
		return len(reportsOf[drift.Samples](m, fleet.Samples)) > 0
	})
	for _, sample := range reportsOf[drift.Samples](m, fleet.Samples)[0].Rows {
		if sample.Class != model.UnknownClass {
			t.Errorf("a sample has the class %q", sample.Class)
		}
	}
	if !slices.ContainsFunc(reportsOf[drift.Window](m, fleet.Window), func(w drift.Window) bool {
		return w.Classes[model.UnknownClass] > 0 && w.Classes[model.UnknownClass] < w.Total()
	}) {
		t.Error("no window counts both known and unknown packets")
	}
}
