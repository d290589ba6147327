//go:build conformance

package neural

import (
	"context"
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
	"coppice/traffic"
	"coppice/train/cart"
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

// usualModel trains as the command does by default, fallback tree included.
func usualModel(t *testing.T, d *traffic.Dataset, train func(context.Context, Problem, Options) (*Result, error)) *model.Model {
	p := splitProblem(d, 0)
	m := modelOf(t, p)(train(t.Context(), p, Options{}))
	if d.FirstPackets != nil {
		d.FirstPackets.Tasks = m.Tasks
		check(t, cart.AddFallback(t.Context(), m, d, cart.Options{HoldOut: 0.2}))
	}
	return m
}

func TestConformanceWhichModelFitsWhichChip(t *testing.T) {
	cascade := func(ctx context.Context, p Problem, o Options) (*Result, error) {
		return Cascade(ctx, p, o, CascadeOptions{})
	}
	novelty := func(ctx context.Context, p Problem, o Options) (*Result, error) {
		return Novelty(ctx, p, o, NoveltyOptions{})
	}
	for name, train := range map[string]func(t *testing.T) *model.Model{
		"mlp-headers":   func(t *testing.T) *model.Model { return usualModel(t, iotSentinel(t, nil, nil), MLP) },
		"cnn-flows":     func(t *testing.T) *model.Model { return usualModel(t, benignAndAttack(t, 0), CNN) },
		"cascade-flows": func(t *testing.T) *model.Model { return usualModel(t, benignAndAttack(t, 3), cascade) },
		"cascade-table": func(t *testing.T) *model.Model { return usualModel(t, doh(t, 5).problem(t).Train, cascade) },
		"novelty-flows": func(t *testing.T) *model.Model { return usualModel(t, iotSentinel(t, nil, flowOf(4)), novelty) },
		"novelty-table": func(t *testing.T) *model.Model {
			flows := sharedTable(t, "flows/unsw-iot.csv.gz")
			return usualModel(t, flows.trial(t, "label", strings.Join(flows.header[:17], ",")).problem(t).Train, novelty)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := train(t)
			for _, chip := range []resources.ChipName{resources.Tofino1, resources.Tofino2} {
				t.Run(string(chip), func(t *testing.T) { compile(t, m, chip, 4) })
			}
		})
	}
}
