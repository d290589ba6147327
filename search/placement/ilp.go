package placement

import (
	"fmt"
	"strings"
)

// linearProgram is a minimisation over variables from 0 to 1, in the LP file format.
type linearProgram struct {
	objective, constraints, bounds, binaries strings.Builder
}

func (lp *linearProgram) binary(name string, cost float64) {
	fmt.Fprintf(&lp.objective, " %+.17g %s\n", cost, name)
	fmt.Fprintf(&lp.binaries, " %s\n", name)
}

func (lp *linearProgram) fraction(name string, cost, least float64) {
	fmt.Fprintf(&lp.objective, " %+.17g %s\n", cost, name)
	fmt.Fprintf(&lp.bounds, " %g <= %s <= 1\n", least, name)
}

func (lp *linearProgram) require(format string, args ...any) {
	fmt.Fprintf(&lp.constraints, " "+format+"\n", args...)
}

func (lp *linearProgram) String() string {
	return fmt.Sprintf("min\n%sst\n%sbounds\n%sbinary\n%send\n", &lp.objective, &lp.constraints, &lp.bounds, &lp.binaries)
}

func variable(kind string, place, layer int) string {
	return fmt.Sprintf("%s%d_%d", kind, place, layer)
}

func holds(at, layer int) string { return variable("x", at, layer) }

// declareHoldings adds the thesis's decisions X, with their costs (5.6) and what fits a switch (5.5).
func (p *problem) declareHoldings(lp *linearProgram) {
	for at, r := range p.rooms {
		if r == nil {
			continue
		}
		for layer, price := range r.price {
			lp.binary(holds(at, layer), (1-p.latencyWeight)*float64(price))
		}
		for _, conflict := range r.conflicts() {
			var terms []string
			for _, layer := range conflict.layers() {
				terms = append(terms, holds(at, layer))
			}
			lp.require("%s <= %d", strings.Join(terms, " + "), len(terms)-1)
		}
	}
}

// formulate states order, integrity and latency for each node of the graph, where the thesis does for each path.
func (p *problem) formulate() *linearProgram {
	lp := &linearProgram{}
	p.declareHoldings(lp)
	for i, n := range p.graph {
		for layer := range p.depth {
			p.declareIntegrity(lp, i, layer)
			if n.onward > 0 {
				p.declareLatency(lp, i, layer)
			}
		}
	}
	return lp
}

// declareIntegrity adds whether a layer is done after a node on all its prefixes, which must hold where a path ends.
func (p *problem) declareIntegrity(lp *linearProgram, node, layer int) {
	n, least := p.graph[node], 0.0
	if n.ends {
		least = 1
	}
	lp.fraction(variable("all", node, layer), 0, least)
	if n.starts {
		p.requireProgress(lp, "all", node, layer, nil)
	}
	for _, earlier := range n.before {
		p.requireProgress(lp, "all", node, layer, []inflow{{earlier, 1}})
	}
}

// declareLatency adds the share of a node's prefixes on which a layer is done after it. For the last layer, that saves each such path a hop.
func (p *problem) declareLatency(lp *linearProgram, node, layer int) {
	n, saving := p.graph[node], 0.0
	if layer == p.depth-1 {
		saving = p.latencyWeight * n.prefixes * n.onward
	}
	lp.fraction(variable("share", node, layer), -saving, 0)
	var inflows []inflow
	for _, earlier := range n.before {
		inflows = append(inflows, inflow{earlier, p.graph[earlier].prefixes / n.prefixes})
	}
	p.requireProgress(lp, "share", node, layer, inflows)
}

// inflow is a part of what comes to a node.
type inflow struct {
	from   int
	weight float64
}

// requireProgress says that a layer is done after a switch only if the layer before is, and if it was done on arrival or the switch holds it.
func (p *problem) requireProgress(lp *linearProgram, kind string, node, layer int, inflows []inflow) {
	lessArrived := func(layer int) string {
		var terms strings.Builder
		for _, in := range inflows {
			fmt.Fprintf(&terms, " - %.17g %s", in.weight, variable(kind, in.from, layer))
		}
		return terms.String()
	}
	at, done := p.graph[node].at, variable(kind, node, layer)
	if layer > 0 {
		lp.require("%s - %s <= 0", done, variable(kind, node, layer-1))
	}
	lp.require("%s%s - %s <= 0", done, lessArrived(layer), holds(at, layer))
	// Whole numbers imply this bound. It spares the solver from spreading fractions of too many layers on a switch.
	var run layerSet
	for first := layer; first >= 0; first-- {
		if run = run.with(first); !p.rooms[at].fits[run] {
			lp.require("%s%s <= 0", done, lessArrived(first))
			break
		}
	}
}
