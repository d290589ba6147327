package agent_test

import (
	"testing"
	"time"

	"coppice/internal/shareddata"
	"coppice/model"
)

// BenchmarkAdapt times the shared tree from the saving of the budget file to
// the status that says so, with the simulator behind P4Runtime.
func BenchmarkAdapt(b *testing.B) {
	shared, err := model.Load(shareddata.Path(b, shareddata.DryadTree))
	must(b, err)
	m := treeOf(b, shared)
	// With three rule budgets, the spare bank never holds the next plan already.
	for name, budgets := range map[string][][2]int{"rules": {{5, 2000}, {5, 6000}, {5, 0}}, "reload": {{2, 0}, {5, 0}}} {
		b.Run(name, func(b *testing.B) {
			r := alone(b, m, "stages = 5")
			r.config.Device.Poll, r.config.Device.Drain = time.Minute, 0
			r.start().awaitModel(m)
			var adapting float64
			for i := 0; b.Loop(); i++ {
				budget := budgets[i%len(budgets)]
				r.setBudget(budgetText(budget[0], budget[1]))
				adapting += r.awaitBudget(budget[0], budget[1]).Running.AdaptMillis
			}
			b.ReportMetric(adapting/float64(b.N), "adapt-ms/op")
		})
	}
}
