package search_test

import (
	"encoding/json/v2"
	"os"
	"testing"

	"coppice/compiler/p4c"
	"coppice/compiler/program"
	"coppice/resources"
)

const reportsFile = "testdata/compiler_reports.json"

// compilerReport is what the Tofino compiler made of one program.
type compilerReport struct {
	Name     string           `json:"name"`
	Budget   resources.Budget `json:"budget"`
	Compiled p4c.Usage        `json:"compiled"`
	// Program is in the form of its annotation, so that the figures outlive changes to the search.
	Program string `json:"program"`
}

// checkPrediction holds the cost model to within 15% or 2 blocks of a report.
func checkPrediction(t *testing.T, report compilerReport) {
	t.Helper()
	p, err := program.FromAnnotation(report.Program)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := resources.Lay(p, report.Budget)
	if err != nil {
		t.Fatal(err)
	}
	predicted := p4c.Usage{Stages: layout.Stages, TCAMBlocks: layout.TCAMBlocks, SRAMBlocks: layout.SRAMBlocks}
	t.Logf("predicted %+v, compiled %+v", predicted, report.Compiled)
	near := func(predicted, compiled int) bool {
		return float64(max(predicted-compiled, compiled-predicted)) <= max(2, 0.15*float64(compiled))
	}
	if !near(predicted.TCAMBlocks, report.Compiled.TCAMBlocks) || !near(predicted.SRAMBlocks, report.Compiled.SRAMBlocks) {
		t.Error("the prediction is off by more than 15% and 2 blocks")
	}
}

func TestCostModelAgreesWithTheCompilersReports(t *testing.T) {
	data, err := os.ReadFile(reportsFile)
	if err != nil {
		t.Fatal(err)
	}
	var reports []compilerReport
	if err := json.Unmarshal(data, &reports); err != nil || len(reports) < 30 {
		t.Fatalf("%d reports, error %v", len(reports), err)
	}
	for _, report := range reports {
		t.Run(report.Name, func(t *testing.T) { checkPrediction(t, report) })
	}
}
