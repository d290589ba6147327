package packing

import (
	"math"
	"slices"

	"coppice/compiler/layers"
	"coppice/internal/parallel"
	"coppice/model"
)

// Waste is the most entries that a cluster of comparators may take for each of its ways out.
// A cluster that tests several features has an entry for every combination of their intervals.
type Waste float64

// The two ways to pack.
const (
	// Deep takes packets far in each stage.
	Deep Waste = 10
	// Lean takes few entries.
	Lean Waste = 1.5
)

// Guide knows how many Compare layers each sub-tree needs. It is only read, so packings can share it.
type Guide struct {
	*Source
	mixer layers.Mixer
	waste Waste
	need  []int16
}

// endless is the need of a sub-tree that comparators cannot finish.
const endless = math.MaxInt16

// Guide packs the tree from the leaves up: a split joins the clusters of its
// neediest children if they fit together, and otherwise starts a layer above them.
func (s *Source) Guide(mixes [][]int, waste Waste) *Guide {
	g := &Guide{Source: s, mixer: layers.NewMixer(mixes, len(s.features)), waste: waste, need: make([]int16, len(s.tree.Nodes))}
	g.measure(0, new(layers.Tests), forkLevels)
	return g
}

func (g *Guide) allows(tests *layers.Tests) bool {
	_, ok := g.mixer.Mix(tests)
	return ok && float64(tests.Outcomes()) <= float64(g.waste)*float64(tests.Len()+1)
}

// forkLevels is how far down the two sides of a split are measured at once.
const forkLevels = 4

func (g *Guide) measureBoth(node model.Node, forks int) (left, right layers.Tests) {
	parallel.Do(func() { g.measure(node.Left, &left, forks) }, func() { g.measure(node.Right, &right, forks) })
	return left, right
}

// measure sets a node's need, and fills the empty set with its cluster's tests.
func (g *Guide) measure(at int32, tests *layers.Tests, forks int) {
	if !g.wanted[at] {
		return
	}
	node := g.tree.Nodes[at]
	var right layers.Tests
	if forks > 0 {
		*tests, right = g.measureBoth(node, forks-1)
	} else {
		g.measure(node.Left, tests, 0)
		g.measure(node.Right, &right, 0)
	}
	need := max(1, g.need[node.Left], g.need[node.Right])
	if g.need[node.Left] < need {
		*tests = layers.Tests{}
	}
	if (g.need[node.Right] < need || tests.Merge(&right)) && tests.Add(node) && g.allows(tests) {
		g.need[at] = need
		return
	}
	*tests = layers.Tests{}
	if tests.Add(node); g.allows(tests) && need < endless {
		g.need[at] = need + 1
	} else {
		g.need[at] = endless
	}
}

// CanHold reports whether a Direct layer with so much room takes all the splits that so many Compare layers after it cannot.
func (g *Guide) CanHold(first layers.Layer, room, compareLayers int) bool {
	placement, splits := g.placement(layers.Shape{Layers: []layers.Layer{first}, Rounds: 1}), 0
	for _, at := range g.byTotal.splits {
		if int(g.need[at]) > compareLayers {
			if placement.Steps[at], splits = 0, splits+1; splits >= room {
				return false
			}
		}
	}
	rows, _ := placement.Rows(0, []int32{0}, room)
	return rows <= room
}

// placement has no split placed.
func (s *Source) placement(shape layers.Shape) layers.Placement {
	return layers.Placement{
		Shape: shape, Features: s.features, Tree: s.tree, Parents: s.parents, Optimisers: s.optimisers,
		Steps: slices.Repeat([]int16{layers.Cut}, len(s.tree.Nodes)),
	}
}
