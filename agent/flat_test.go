package agent_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
)

// footprint is what the whole test process holds: the agent, the switch and the operator.
type footprint struct {
	HeapKB, Goroutines, Descriptors, DiskKB, Files int
}

func (r *rig) footprint() (f footprint) {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/dev/fd")
	must(r, err)
	f = footprint{HeapKB: int(memory.HeapAlloc >> 10), Goroutines: runtime.NumGoroutine(), Descriptors: len(descriptors)}
	must(r, filepath.WalkDir(r.config.StateDir, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			f.DiskKB, f.Files = f.DiskKB+int(info.Size()>>10), f.Files+1
		}
		return nil
	}))
	return f
}

func TestAdaptingLeavesNothingBehind(t *testing.T) { adaptOften(t, 20, 60) }

// adaptOften goes round a new pushed model, three rule budgets, and a stage budget that forces a reload.
func adaptOften(t *testing.T, warmUp, total uint64) {
	m := newMember(t, natstest.Cluster(t, 1).URL())
	m.options.Log, m.config.BudgetFile = nil, m.path("budget.toml")
	m.config.Drift.Window, m.config.Drift.MinCount = 50*time.Millisecond, 1
	m.config.Reload.Margin = 0
	m.setBudget("stages = 6")
	m.start()
	var status fleet.Status
	adaptUntil := func(adaptations uint64) footprint {
		for status.Adaptations < adaptations {
			model := grow(t, status.Adaptations, 150)
			m.push(model.file)
			m.awaitModel(model)
			for _, budget := range [][2]int{{6, 10}, {6, 25}, {2, 0}, {6, 0}} {
				m.setBudget(budgetText(budget[0], budget[1]))
				status = m.awaitBudget(budget[0], budget[1])
			}
		}
		return m.footprint()
	}
	before := adaptUntil(warmUp)
	t.Logf("after %d adaptations: %+v", status.Adaptations, before)
	after := adaptUntil(total)
	t.Logf("after %d adaptations, %d by a reload: %+v", status.Adaptations, status.Reloads, after)
	if status.Reloads < total/10 {
		t.Error("too few adaptations were reloads")
	}
	if after.HeapKB > before.HeapKB+2048 || after.Goroutines > before.Goroutines+6 || after.Descriptors > before.Descriptors+3 ||
		after.DiskKB > before.DiskKB+64 || after.Files > before.Files+3 {
		t.Error("the footprint grew")
	}
}
