//go:build conformance

package search_test

import (
	"fmt"
	"testing"

	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/compiler/p4c"
	"coppice/compiler/p4c/p4ctest"
	"coppice/resources"
	"coppice/resources/probe"
	"coppice/search"
)

// compile builds a plan to a device binary, and holds the compiler's report to the budget.
func compile(t *testing.T, plan *compiler.Plan, budget resources.Budget, host string) p4c.Usage {
	t.Helper()
	report := p4ctest.Build(t, p4c.Job{Program: plan.Program, Chip: budget.Chip, Host: host}).Report
	usage := report.Classifier(plan.Program)
	t.Logf("F1 %.6f, %d leaves, %d rounds; the classifier takes %+v, and with its host %+v", plan.F1, plan.Leaves, plan.Rounds, usage, report.Usage)
	if usage.Stages == 0 || usage.Stages > budget.Stages {
		t.Errorf("the budget is %d stages", budget.Stages)
	}
	if host != "" {
		return usage // its blocks were taken out of the budget, and are in the report
	}
	chip, _ := resources.ChipOf(budget.Chip)
	for stage, used := range report.PerStage[:min(budget.Stages, report.Stages)] {
		if free := budget.Free(chip, stage); used.TCAMBlocks > free.TCAMBlocks || used.SRAMBlocks > free.SRAMBlocks {
			t.Errorf("stage %d takes %+v, of %d TCAM and %d SRAM blocks", stage, used, free.TCAMBlocks, free.SRAMBlocks)
		}
	}
	return usage
}

func wholeInOnePass(plan *compiler.Plan) bool {
	return fmt.Sprintf("%.6f", plan.F1) == "0.922351" && plan.Rounds == 1
}

func TestConformanceWholeDryadTreeWithAllHistograms(t *testing.T) {
	m := dryadTree(t)
	for _, budget := range []resources.Budget{paperBudget(5), paperBudget(8), paperBudget(12), {Chip: resources.Tofino2, Stages: 5}} {
		t.Run(fmt.Sprint(budget.Stages, budget.Chip), func(t *testing.T) {
			plan := best(t, search.Request{Model: m, Budget: budget})
			if usage := compile(t, plan, budget, ""); !wholeInOnePass(plan) || usage.TCAMBlocks > 24 {
				t.Error("want the whole tree in one round and 24 TCAM blocks")
			}
			if watched := histogram.Of(plan.Program, m).Features; len(watched) != len(m.Features) {
				t.Errorf("only features %v have histograms", watched)
			}
		})
	}
}

func TestConformanceFewerStagesBeatThePaper(t *testing.T) {
	m := dryadTree(t)
	for _, stages := range []int{3, 4} {
		t.Run(fmt.Sprint(stages), func(t *testing.T) {
			budget := resources.Budget{Stages: stages}
			plan := best(t, search.Request{Model: m, Budget: budget})
			if compile(t, plan, budget, ""); plan.F1 <= 0.898440 || plan.Rounds != 1 {
				t.Error("want more than the paper's F1 with 5 stages, in one round")
			}
		})
	}
}

func TestConformancePapersPlansCompile(t *testing.T) {
	m := dryadTree(t)
	for _, stages := range []int{5, 8, 12} {
		t.Run(fmt.Sprint(stages), func(t *testing.T) {
			plan := best(t, search.Request{Model: m, Budget: paperBudget(stages), Paper: true})
			p4ctest.Build(t, p4c.Job{Program: plan.Program, Chip: resources.BMv2})
			compile(t, plan, paperBudget(stages), "")
		})
	}
}

func TestConformanceGuestFitsTheProbedBudget(t *testing.T) {
	const router = "../templates/examples/router_tna.p4"
	m := dryadTree(t)
	hooks, err := probe.Hooks(router)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []resources.ChipName{resources.Tofino1, resources.Tofino2} {
		t.Run(string(name), func(t *testing.T) {
			report, err := p4ctest.Compiler().Probe(t.Context(), p4c.Job{Chip: name, Host: router})
			if err != nil {
				t.Fatal(err)
			}
			chip, _ := resources.ChipOf(name)
			budget, hasRoom := report.Free(chip)
			if t.Logf("the router takes %+v and leaves %+v", report.Usage, budget); !hasRoom {
				t.FailNow()
			}
			plan := best(t, search.Request{Model: m, Budget: budget, Guest: true, Hooks: hooks})
			if compile(t, plan, budget, router); !wholeInOnePass(plan) {
				t.Error("want the whole tree in one round")
			}
		})
	}
}
