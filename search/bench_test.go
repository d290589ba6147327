package search_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"coppice/compiler"
	"coppice/internal/shareddata"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
	"coppice/templates"
)

// benchmarkAdapting times a search, and compiling its best plan to entries and P4.
func benchmarkAdapting(b *testing.B, name string, request search.Request) {
	b.Run(name, func(b *testing.B) { timeAdapting(b, request) })
}

func timeAdapting(b *testing.B, request search.Request) {
	b.ReportAllocs()
	var plan *compiler.Plan
	for b.Loop() {
		plan = adapt(b, request)
	}
	b.ReportMetric(float64(plan.Leaves), "leaves")
}

func adapt(b *testing.B, request search.Request) *compiler.Plan {
	plan := best(b, request)
	if _, err := plan.Entries(0, compiler.Settings{}); err != nil {
		b.Fatal(err)
	}
	if _, err := templates.Render(plan.Program, templates.TNA, templates.Options{}); err != nil {
		b.Fatal(err)
	}
	return plan
}

// BenchmarkTwoCores takes turns with one core and two, so that a change in the machine's speed falls on both.
func BenchmarkTwoCores(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	m := treetest.Grow(7, treetest.Spec{Leaves: 50000, MaxDepth: 40})
	for _, stages := range []int{5, 8, 12} {
		b.Run(fmt.Sprint("stages=", stages), func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i := range took {
					runtime.GOMAXPROCS(i + 1)
					start := time.Now()
					for range 3 { // enough for each turn to collect its own garbage
						adapt(b, search.Request{Model: m, Budget: resources.Budget{Stages: stages}})
					}
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "times-faster")
		})
	}
}

// BenchmarkPaper also times the authors' Python, if DRYAD names a copy of their repository.
func BenchmarkPaper(b *testing.B) {
	m := dryadTree(b)
	for _, stages := range []int{5, 8, 12} {
		b.Run(fmt.Sprint("stages=", stages), func(b *testing.B) {
			timeAdapting(b, search.Request{Model: m, Budget: paperBudget(stages), Paper: true})
			if dir := os.Getenv("DRYAD"); dir != "" {
				seconds := timePeer(b, dir, paperBudget(stages))
				b.ReportMetric(1e3*seconds, "python-ms")
				b.ReportMetric(seconds*float64(b.N)/b.Elapsed().Seconds(), "times-faster")
			}
		})
	}
}

func timePeer(b *testing.B, dir string, budget resources.Budget) (seconds float64) {
	script, _ := filepath.Abs("testdata/dryad_peer.py")
	python := exec.Command(cmp.Or(os.Getenv("PYTHON"), "python3"), script,
		shareddata.Path(b, shareddata.DryadTree), fmt.Sprint(budget.Stages), fmt.Sprint(*budget.Alpha))
	python.Dir, python.Stderr = b.TempDir(), os.Stderr
	if err := os.CopyFS(python.Dir, os.DirFS(dir)); err != nil {
		b.Fatal(err)
	}
	out, err := python.Output()
	if err == nil {
		_, err = fmt.Sscan(string(out), &seconds)
	}
	if err != nil {
		b.Fatal(err)
	}
	return seconds
}

func BenchmarkDryadTree(b *testing.B) {
	m := dryadTree(b)
	for _, stages := range []int{3, 4, 5, 8, 12} {
		benchmarkAdapting(b, fmt.Sprint("stages=", stages), search.Request{Model: m, Budget: resources.Budget{Stages: stages}})
	}
	benchmarkAdapting(b, "rules=2000", search.Request{Model: m, Budget: resources.Budget{Stages: 5, Rules: 2000}})
	shape := best(b, search.Request{Model: m}).Program
	benchmarkAdapting(b, "rules=2000,held", search.Request{Model: m, Budget: resources.Budget{Rules: 2000}, Shape: shape})
}

func BenchmarkGeneratedTree(b *testing.B) {
	for _, leaves := range []int{500, 5000, 50000} {
		m := treetest.Grow(7, treetest.Spec{Leaves: leaves, MaxDepth: 40})
		for _, stages := range []int{5, 12} {
			benchmarkAdapting(b, fmt.Sprintf("leaves=%d,stages=%d", leaves, stages), search.Request{Model: m, Budget: resources.Budget{Stages: stages}})
		}
	}
	wide := treetest.Grow(7, treetest.Spec{Leaves: 5000, Classes: 10, Features: treetest.Carried(widths(23, 16)...)})
	benchmarkAdapting(b, "features=23", search.Request{Model: wide})
}
