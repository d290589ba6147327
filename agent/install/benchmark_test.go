package install_test

import (
	"testing"
	"time"

	"coppice/agent/install"
	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/simulator/server"
	"coppice/transport/device"
	"coppice/transport/p4rt"
)

// BenchmarkRuleBudgetChange times the search, the entries and their install over P4Runtime, until
// they are live. It cycles through three budgets, so the spare bank never holds the next plan.
func BenchmarkRuleBudgetChange(b *testing.B) {
	m, err := model.Load(shareddata.Path(b, shareddata.DryadTree))
	if err != nil {
		b.Fatal(err)
	}
	whole := find(b, search.Request{Model: m, Budget: resources.Budget{Stages: 5}})
	simulated := server.New(server.Options{})
	defer simulated.Close()
	client, err := p4rt.Dial("simulator", p4rt.Options{Dialer: simulated.Dial})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	if err := client.Load(b.Context(), device.Pipeline{Program: whole.Program}); err != nil {
		b.Fatal(err)
	}
	installer := &install.Installer{Device: client}
	apply(b, installer, whole)
	budgets, changes, writes := []int{6000, 3000, 0}, 0, 0
	var slowest time.Duration
	for b.Loop() {
		b.StopTimer()
		time.Sleep(install.DefaultDrain) // budgets do not change more often than that
		b.StartTimer()
		start := time.Now()
		plan := find(b, search.Request{Model: m, Budget: resources.Budget{Stages: 5, Rules: budgets[changes%len(budgets)]}, Shape: whole.Program})
		changes, writes = changes+1, writes+apply(b, installer, plan).Writes
		slowest = max(slowest, time.Since(start))
	}
	b.ReportMetric(float64(writes)/float64(changes), "writes/op")
	b.ReportMetric(slowest.Seconds()*1e3, "slowest-ms")
}
