package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"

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

// thesisProblem is the thesis's 7-8-8 network with four heads, on switches of one chip.
func thesisProblem(tb testing.TB, t *topology.Topology, chip resources.ChipName, stages int, latencyWeight float64) *problem {
	m := networktest.Draw(1, networktest.Spec{Features: treetest.Carried(16, 16, 16, 16, 16, 16, 16), Hidden: []int{8, 8}, Heads: []int{2, 2, 2, 2}})
	p := &problem{topology: t, graph: graphOf(t.Paths()), depth: m.Network.Depth(), latencyWeight: latencyWeight}
	var err error
	if p.rooms, err = (sizing{m}).rooms(tb.Context(), p.graph, slices.Repeat([]resources.Budget{{Chip: chip, Stages: stages}}, len(t.Switches))); err != nil {
		tb.Fatal(err)
	}
	return p
}
