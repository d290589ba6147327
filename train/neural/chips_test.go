//go:build conformance

package neural

import (
	"strings"
	"testing"

	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/compiler/p4c/p4ctest"
	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search"
)

// compile gives the real compiler the best plan for a whole chip.
func compile(t *testing.T, m *model.Model, chip resources.ChipName, rounds int) *compiler.Plan {
	t.Helper()
	check(t, m.Validate())
	result, err := search.Run(t.Context(), search.Request{Model: m, Budget: resources.Budget{Chip: chip, Rounds: rounds}})
	check(t, err)
	plan := result.Best
	t.Logf("%s: %s; rounds %d, F1 %.4f of the whole form's %.4f; predicted %d stages, %d TCAM, %d SRAM",
		chip, plan.Encoding, plan.Rounds, plan.F1, m.Network.Quality[model.F1], plan.Stages, plan.TCAMBlocks, plan.SRAMBlocks)
	report := p4ctest.Build(t, p4c.Job{Program: plan.Program, Chip: chip}).Report
	t.Logf("compiled: the classifier %+v, with its host %+v", report.Classifier(plan.Program), report.Usage)
	return plan
}

func modelOf(t *testing.T, p Problem) func(*Result, error) *model.Model {
	return func(result *Result, err error) *model.Model {
		check(t, err)
		m := p.Train.NewModel()
		if m.Network = result.Network; m.Network.Novelty != nil {
			m.Tasks[0].Classes = model.NumberedClasses(m.Network.Heads[0])
		}
		return m
	}
}

// The thesis's own data is not public, so four yes-or-no tasks of UNSW-NB15 stand in for it.
func TestConformanceThesisNetworkInOnePassOfTofino1(t *testing.T) {
	flows := unswNB15(t)
	for _, task := range [][3]string{{"exploit", "attack_cat", "Exploits"}, {"unnamed", "service", "-"}, {"finished", "state", "FIN"}} {
		flows = flows.with(task[0], func(row []string) any { return row[flows.column(task[1])] == task[2] })
	}
	p := flows.trial(t, "label,exploit,unnamed,finished", "dur,spkts,sbytes,dbytes,sttl,smean,dmean").problem(t)
	result, err := MLP(t.Context(), p, Options{Hidden: []int{8, 8}})
	plan := compile(t, modelOf(t, p)(result, err), resources.Tofino1, 1)
	n := plan.Model.Network
	if len(n.Layers[0].Neurons) != 8 || len(n.Layers[1].Neurons) != 8 {
		t.Error("the network was pruned")
	}
	for task, tally := range tallies(n.Evaluate, n.Heads, p.HeldOut) {
		float, deployed := result.Tasks[task].Float.Score(model.F1), tally.Score(model.F1)
		if t.Logf("%s: F1 %.4f as float, %.4f as deployed", p.Train.Tasks[task].Name, float, deployed); deployed < float-0.02 {
			t.Error("over 2 points were lost")
		}
	}
}

// The layer takes 16 raw sums from the header, and requantises, clamps, weighs and biases them into 16 more.
func TestConformanceWholeLayerOf16By16OnTofino1(t *testing.T) {
	m := networktest.Draw(1, networktest.Spec{Features: treetest.Carried(16, 16), Hidden: []int{16, 16}, Heads: []int{2}})
	compile(t, m.Share(1), resources.Tofino1, 1)
}

func TestConformanceFlowCascadeOnTofino2(t *testing.T) {
	p := splitProblem(benignAndAttack(t, 3), 0)
	compile(t, modelOf(t, p)(Cascade(t.Context(), p, Options{WholeOnly: true}, CascadeOptions{})), resources.Tofino2, 1)
}

func TestConformanceNoveltyOnTofino2(t *testing.T) {
	flows := sharedTable(t, "flows/unsw-iot.csv.gz")
	p := flows.trial(t, "label", strings.Join(flows.header[:17], ",")).problem(t)
	compile(t, modelOf(t, p)(Novelty(t.Context(), p, Options{}, NoveltyOptions{})), resources.Tofino2, 1)
}

// Thirteen classes need a tournament, and the layers more than one round.
func TestConformanceHeaderNetworkOnTofino1(t *testing.T) {
	p := splitProblem(iotSentinel(t, nil, nil), 0)
	compile(t, modelOf(t, p)(MLP(t.Context(), p, Options{Epochs: 5})), resources.Tofino1, 2)
}
