package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
	"coppice/resources"
	"coppice/search/placement/topology"
)

// formulateByPath is the thesis's programme, with constraints for each switch of each path. As printed it
// cannot put two layers on a switch or let a copy be met too early; here Z says where each layer runs,
// as in (5.9) and (5.11), and (5.3) orders those. The least latency picks the first copy, so (5.10) is not needed.
func (p *problem) formulateByPath() *linearProgram {
	lp, number := &linearProgram{}, 0
	p.declareHoldings(lp)
	for path := range p.topology.Paths() {
		number++
		runs := func(layer, hop int) string { return fmt.Sprintf("z%d_%d_%d", number, layer, hop) }
		upTo := func(layer, hops int, sign string) string {
			var terms strings.Builder
			for hop := range hops {
				terms.WriteString(sign + runs(layer, hop))
			}
			return terms.String()
		}
		for layer := range p.depth {
			for hop, at := range path {
				latency := 0.0
				if layer == p.depth-1 {
					latency = p.latencyWeight * float64(hop+1)
				}
				lp.binary(runs(layer, hop), latency)
				lp.require("%s - %s <= 0", runs(layer, hop), holds(at, layer))
				if layer > 0 && hop < len(path)-1 {
					lp.require("%s%s <= 0", upTo(layer, hop+1, " + "), upTo(layer-1, hop+1, " - "))
				}
			}
			lp.require("%s = 1", upTo(layer, len(path), " + "))
		}
	}
	return lp
}

// formulateAsPrinted is (5.3) to (5.11) to the letter. It allows fewer placements, so its optimum can be worse.
func (p *problem) formulateAsPrinted() *linearProgram {
	lp, number := &linearProgram{}, 0
	p.declareHoldings(lp)
	for path := range p.topology.Paths() {
		number++
		copies := func(layer, hops int) (terms string) {
			for _, at := range path[:hops] {
				terms += " + " + holds(at, layer)
			}
			return terms
		}
		last, firsts := p.depth-1, ""
		for layer := range p.depth {
			lp.require("%s >= 1", copies(layer, len(path)))
		}
		for hop, at := range path {
			for layer := range last {
				lp.require("%s - %s >= 0", copies(layer, hop), holds(at, layer+1))
			}
			first := fmt.Sprintf("z%d_%d", number, hop)
			lp.binary(first, p.latencyWeight*float64(hop+1))
			lp.require("%s - %s <= 0", first, holds(at, last))
			lp.require("%s + %s <= 1", copies(last, hop), first)
			firsts += " + " + first
		}
		lp.require("%s = 1", firsts)
	}
	return lp
}

// thesisNetwork has the widths of the thesis's. A Tofino 1 holds one of its layers, and 14 stages of a Tofino 2 hold two.
func thesisNetwork() *model.Model {
	return networktest.Draw(1, networktest.Spec{Features: treetest.Carried(16, 16, 16, 16, 16, 16, 16), Hidden: []int{8, 8}, Heads: []int{2, 2, 2, 2}})
}

func thesisProblem(tb testing.TB, t *topology.Topology, budget resources.Budget, latencyWeight float64) *problem {
	m := thesisNetwork()
	p := &problem{topology: t, graph: graphOf(t.Paths()), depth: m.Network.Depth(), latencyWeight: latencyWeight}
	var err error
	if p.rooms, err = (sizing{m}).rooms(tb.Context(), p.graph, slices.Repeat([]resources.Budget{budget}, len(t.Switches))); err != nil {
		tb.Fatal(err)
	}
	return p
}
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCopiesAreThoseOfTheThesis(t *testing.T) {
	for name, c := range map[string]struct {
		topology     *topology.Topology
		greedy, best []int
	}{
		"tree":     {must(topology.Tree(5, resources.Budget{})), []int{16, 8, 4}, []int{4, 2, 1}},
		"fat-tree": {must(topology.FatTree(6, resources.Budget{})), []int{15, 15, 9}, []int{9, 3, 3}},
	} {
		p := thesisProblem(t, c.topology, resources.Budget{}, 0.5)
		for method, want := range map[Method][]int{Greedy: c.greedy, Heuristic: c.best, ILP: c.best} {
			t.Run(name+" by "+string(method), func(t *testing.T) {
				if method == ILP {
					needSolver(t)
				}
				found, _, err := p.find(t.Context(), method, time.Hour)
				if got := p.figures(found.held); err != nil || !slices.Equal(got.Copies, want) {
					t.Errorf("got %+v, %v; want the copies %v", got, err, want)
				}
			})
		}
	}
}

// BenchmarkFatTree goes from a 12-pod topology to the proven optimum in each formulation. One that is
// stopped at the limit reports "optimal" as 0, and its time is then a lower bound.
func BenchmarkFatTree(b *testing.B) {
	needSolver(b)
	const limit = 45 * time.Second
	t := must(topology.FatTree(12, resources.Budget{}))
	for _, chip := range []resources.Budget{{Chip: resources.Tofino1}, {Chip: resources.Tofino2, Stages: 14}} {
		p := thesisProblem(b, t, chip, 0.5)
		for _, f := range []struct {
			name      string
			formulate func() *linearProgram
		}{
			{"by_node", func() *linearProgram { p.graph = graphOf(t.Paths()); return p.formulate() }},
			{"by_path_as_printed", p.formulateAsPrinted},
			{"by_path_mended", p.formulateByPath},
		} {
			b.Run(string(chip.Chip)+"/"+f.name, func(b *testing.B) {
				var found answer
				for b.Loop() {
					found = must(p.solve(b.Context(), f.formulate(), limit))
				}
				if b.ReportMetric(0, "optimal"); found.proven {
					b.ReportMetric(1, "optimal")
					b.ReportMetric(p.score(found.held).objective, "objective")
				}
			})
		}
	}
}

// BenchmarkHeuristicGap reports how far the heuristic and the greedy method are above the optimum, on random graphs of 40 switches.
func BenchmarkHeuristicGap(b *testing.B) {
	needSolver(b)
	for b.Loop() {
		possible, found, gaps, worst := 0.0, map[Method]float64{}, map[Method]float64{}, map[Method]float64{}
		for seed := range uint64(100) {
			p := drawProblem(seed, 40, 4)
			best := must(p.solve(b.Context(), p.formulate(), time.Hour))
			if best.held == nil {
				continue
			}
			possible++
			for _, method := range []Method{Heuristic, Greedy} {
				if a, _, _ := p.find(b.Context(), method, 0); a.held != nil {
					gap := 100 * (p.score(a.held).objective/p.score(best.held).objective - 1)
					found[method], gaps[method], worst[method] = found[method]+1, gaps[method]+gap, max(worst[method], gap)
				}
			}
		}
		b.ReportMetric(possible, "possible")
		for method, count := range found {
			b.ReportMetric(count, string(method)+"-found")
			b.ReportMetric(gaps[method]/count, string(method)+"-mean-%")
			b.ReportMetric(worst[method], string(method)+"-worst-%")
		}
	}
}
