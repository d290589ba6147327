package placement

import (
	"math/bits"

	"coppice/search/placement/topology"
)

// layerSet has a bit for each layer.
type layerSet uint16

func (s layerSet) has(layer int) bool         { return s>>layer&1 == 1 }
func (s layerSet) with(layer int) layerSet    { return s | 1<<layer }
func (s layerSet) without(layer int) layerSet { return s &^ (1 << layer) }

// advance is the number of layers done for a packet that came to a switch with so many done.
func (s layerSet) advance(done int) int { return done + bits.TrailingZeros16(uint16(^(s >> done))) }

func (s layerSet) layers() []int {
	layers := []int{}
	for layer := range bits.Len16(uint16(s)) {
		if s.has(layer) {
			layers = append(layers, layer)
		}
	}
	return layers
}

// holdings gives each switch's layers.
type holdings []layerSet

// problem is what every method solves: to finish all layers in order on every path, at the least objective.
type problem struct {
	topology *topology.Topology
	graph    graph
	depth    int
	// rooms is nil for a switch that is on no path.
	rooms         []*room
	latencyWeight float64

	// done is scratch: for each node, how many prefixes leave it with each number of layers done.
	done []float64
}

// score is how good some holdings are.
type score struct {
	// missing sums the layers that paths lack, and hops the switches up to their verdicts.
	missing, hops float64
	resources     int
	objective     float64
}

func (s score) beats(other score) bool {
	return s.missing < other.missing || s.missing == other.missing && s.objective < other.objective
}

func (p *problem) score(held holdings) (s score) {
	width := p.depth + 1
	if p.done == nil {
		p.done = make([]float64, len(p.graph)*width)
	}
	for i := range p.graph {
		n := &p.graph[i]
		var arriving [MaxDepth + 1]float64
		if n.starts {
			arriving[0] = 1
		}
		for _, earlier := range n.before {
			for done, count := range p.done[earlier*width:][:width] {
				arriving[done] += count
			}
		}
		s.hops += (n.prefixes - arriving[p.depth]) * n.suffixes()
		leaving := p.done[i*width:][:width]
		clear(leaving)
		for done, count := range arriving[:width] {
			done = held[n.at].advance(done)
			if leaving[done] += count; n.ends {
				s.missing += count * float64(p.depth-done)
			}
		}
	}
	for at, set := range held {
		for ; set != 0; set &= set - 1 {
			s.resources += p.rooms[at].price[bits.TrailingZeros16(uint16(set))]
		}
	}
	s.objective = (1-p.latencyWeight)*float64(s.resources) + p.latencyWeight*s.hops
	return s
}

// trim takes away each copy of a layer that gains nothing.
func (p *problem) trim(held holdings) {
	best := p.score(held)
	for at := range held {
		for _, layer := range held[at].layers() {
			held[at] = held[at].without(layer)
			if s := p.score(held); s.missing <= best.missing && s.objective <= best.objective {
				best = s
			} else {
				held[at] = held[at].with(layer)
			}
		}
	}
}

// Figures describe a placement.
type Figures struct {
	// Objective weighs Resources against Hops.
	Objective float64 `json:"objective"`
	// Resources sums the stages and blocks that each copy of a layer adds to its switch.
	Resources int `json:"resources"`
	// Hops sums, over all Paths, the switches up to and with the one that gives the verdict.
	Hops  int `json:"hops"`
	Paths int `json:"paths"`
	// SwitchesUsed counts those that hold a layer, and Copies the switches that hold each.
	SwitchesUsed int   `json:"switches_used"`
	Copies       []int `json:"copies"`
}

func (p *problem) figures(held holdings) Figures {
	s := p.score(held)
	f := Figures{Objective: s.objective, Resources: s.resources, Hops: int(s.hops), Copies: make([]int, p.depth)}
	for _, n := range p.graph {
		if n.ends {
			f.Paths += int(n.prefixes)
		}
	}
	for _, set := range held {
		if set != 0 {
			f.SwitchesUsed++
		}
		for _, layer := range set.layers() {
			f.Copies[layer]++
		}
	}
	return f
}
