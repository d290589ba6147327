//go:build conformance

package search_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
)

var record = flag.Bool("record", false, "write the compiler's reports to "+reportsFile)

// The two lists' lengths share no factor, so no pair comes twice.
var (
	variedTrees = []treetest.Spec{
		{Leaves: 40},
		{Leaves: 600, Classes: 4},
		{Leaves: 5000},
		{Leaves: 20000, MaxDepth: 40, HeldOut: true},
		{Leaves: 300, Features: treetest.Carried(8, 8, 16)},
		{Leaves: 1000, Classes: 10, Features: treetest.Carried(slices.Repeat([]int{16}, 12)...)},
		{Leaves: 400, Wild: true, Features: treetest.Carried(1, 8, 16, 32)},
		{Leaves: 600, Classes: 256, Features: treetest.Carried(16, 16, 3)},
		{Leaves: 200, Features: treetest.Carried(slices.Repeat([]int{1}, 32)...)},
		{Leaves: 101, Chain: true, MaxDepth: 100, Features: treetest.Carried(32, 16, 9)},
	}
	variedBudgets = []resources.Budget{
		{Stages: 5},
		{Stages: 3},
		{Stages: 8, TCAMBlocks: []int{8}, SRAMBlocks: []int{40}},
		{Stages: 4, Rules: 500},
		{Stages: 6, Chip: resources.Tofino2},
		{Stages: 3, Rounds: 2},
		{Stages: 11},
	}
)

func TestConformanceVariedPlansFitAsPredicted(t *testing.T) {
	reports := make([]compilerReport, 30)
	for i := range reports {
		report, spec := &reports[i], variedTrees[i%len(variedTrees)]
		report.Name, report.Budget = fmt.Sprintf("seed %d, %d leaves", i, spec.Leaves), variedBudgets[i%len(variedBudgets)]
		t.Run(report.Name, func(t *testing.T) {
			plan := best(t, search.Request{Model: treetest.Grow(uint64(i), spec), Budget: report.Budget})
			report.Compiled = compile(t, plan, report.Budget, "")
			var err error
			if report.Program, err = plan.Program.Annotation(); err != nil {
				t.Fatal(err)
			}
			checkPrediction(t, *report)
		})
	}
	if !*record {
		return
	}
	compiled := slices.DeleteFunc(reports, func(report compilerReport) bool { return report.Program == "" })
	data, err := json.Marshal(compiled, jsontext.WithIndent(" "))
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(reportsFile, append(data, '\n'), 0o644); err != nil {
		t.Fatal(err)
	}
}
