// Package treetest makes random trees, and the rows that probe them, for tests and benchmarks.
package treetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"coppice/model"
)

// Spec describes a family of trees.
type Spec struct {
	// Features are the Dryad paper's if empty.
	Features []model.Feature
	// Classes is 2 if zero.
	Classes int
	Leaves  int
	// MaxDepth is 24 if zero.
	MaxDepth int
	// Chain makes one child of every split a leaf.
	Chain bool
	// Wild also draws thresholds at 0, at the maximum, and outside what can reach the node.
	Wild bool
	// HeldOut adds held-out counts, which agree less with the training counts the rarer a leaf is.
	HeldOut bool
}

// Carried returns carried features of the given widths.
func Carried(widths ...int) []model.Feature {
	features := make([]model.Feature, len(widths))
	for i, bits := range widths {
		features[i] = model.Feature{Name: fmt.Sprint("f", i), Bits: bits}
	}
	return features
}

type interval struct{ low, high uint32 }

func wholeBox(features []model.Feature) []interval {
	box := make([]interval, len(features))
	for i, f := range features {
		box[i].high = f.Max()
	}
	return box
}

type grower struct {
	Spec
	random *rand.Rand
	tree   *model.Tree
	box    []interval
}

// Grow draws a tree of at most spec.Leaves leaves. As in trained trees, a few
// leaves hold most rows, and wide features are tested most.
func Grow(seed uint64, spec Spec) *model.Model {
	if spec.Features == nil {
		spec.Features = model.DryadFeatures()
	}
	if spec.Classes == 0 {
		spec.Classes = 2
	}
	if spec.MaxDepth == 0 {
		spec.MaxDepth = 24
	}
	g := grower{spec, rand.New(rand.NewPCG(seed, 1)), &model.Tree{Classes: spec.Classes}, wholeBox(spec.Features)}
	g.grow(spec.Leaves, 0, 0)
	return &model.Model{
		Packets: model.DryadPackets, Features: spec.Features, Tree: g.tree,
		Tasks: []model.Task{{Classes: model.NumberedClasses(spec.Classes)}},
	}
}

func (g *grower) grow(leaves, depth, class int) int32 {
	tree, at := g.tree, int32(len(g.tree.Nodes))
	tree.Nodes = append(tree.Nodes, model.Node{Feature: model.Leaf})
	tree.Counts = append(tree.Counts, make([]float64, g.Classes)...)
	if g.HeldOut {
		tree.HeldOut = append(tree.HeldOut, make([]float64, g.Classes)...)
	}
	feature, ok := g.pickFeature()
	if leaves <= 1 || depth >= g.MaxDepth || !ok {
		g.fillLeaf(at, depth, class)
		return at
	}
	whole, share := g.box[feature], (g.random.Float64()+g.random.Float64())/2
	left := min(leaves-1, 1+int(share*float64(leaves-1)))
	if g.Chain {
		left, share = 1, share/float64(leaves)
	}
	threshold := whole.low + uint32(share*float64(whole.high-whole.low))
	if largest := g.Features[feature].Max(); g.Wild && g.random.IntN(6) == 0 {
		threshold = []uint32{0, largest, g.random.Uint32() & largest}[g.random.IntN(3)]
	}
	node := model.Node{Feature: int32(feature), Threshold: threshold}
	other := (class + 1 + g.random.IntN(max(1, g.Classes-1))) % g.Classes
	if g.random.IntN(2) == 0 {
		class, other = other, class
	}
	g.box[feature] = interval{whole.low, max(whole.low, min(whole.high, threshold))}
	node.Left = g.grow(left, depth+1, class)
	g.box[feature] = interval{min(whole.high, max(whole.low, threshold+1)), whole.high}
	node.Right = g.grow(leaves-left, depth+1, other)
	g.box[feature] = whole
	tree.Nodes[at] = node
	for _, counts := range [][]float64{tree.Counts, tree.HeldOut} {
		for class := 0; class < g.Classes && counts != nil; class++ {
			counts[int(at)*g.Classes+class] = counts[int(node.Left)*g.Classes+class] + counts[int(node.Right)*g.Classes+class]
		}
	}
	return at
}

func (g *grower) pickFeature() (feature int, ok bool) {
	total := 0.0
	for i, span := range g.box {
		weight := math.Pow(math.Log2(float64(span.high-span.low)+1), 2)
		if g.Wild {
			weight++
		}
		if total += weight; weight > 0 && g.random.Float64()*total < weight {
			feature, ok = i, true
		}
	}
	return feature, ok
}

func (g *grower) fillLeaf(at int32, depth, class int) {
	rows := math.Ceil(1e6 * math.Pow(0.55, float64(min(depth, 20))) * math.Exp(1.5*g.random.NormFloat64()))
	other := g.random.IntN(g.Classes)
	counts := g.tree.CountsAt(at)
	counts[class] += rows
	counts[other] += math.Floor(rows * g.random.Float64() / 4)
	if g.HeldOut {
		held := g.tree.HeldOut[int(at)*g.Classes:]
		held[class] += math.Floor(rows / 4)
		held[other] += math.Floor(30 * g.random.Float64())
	}
}

// BoundaryRows returns rows that reach each split of a model's tree with the
// tested feature at, below and above the threshold, and the others at an end of
// what can reach it or in between.
func BoundaryRows(m *model.Model, seed uint64) [][]uint32 {
	random, box := rand.New(rand.NewPCG(seed, 2)), wholeBox(m.Features)
	draw := func() []uint32 {
		row := make([]uint32, len(box))
		for i, span := range box {
			between := span.low + uint32(random.Uint64N(uint64(span.high-span.low)+1))
			row[i] = []uint32{span.low, span.high, between}[random.IntN(3)]
		}
		return row
	}
	rows := [][]uint32{draw()}
	var visit func(at int32)
	visit = func(at int32) {
		node := m.Tree.Nodes[at]
		if node.IsLeaf() {
			return
		}
		row := draw()
		for step := int64(-1); step <= 1; step++ {
			if value := int64(node.Threshold) + step; value >= 0 && value <= int64(m.Features[node.Feature].Max()) {
				row[node.Feature] = uint32(value)
				rows = append(rows, slices.Clone(row))
			}
		}
		whole := box[node.Feature]
		if node.Threshold >= whole.low {
			box[node.Feature] = interval{whole.low, min(whole.high, node.Threshold)}
			visit(node.Left)
		}
		if node.Threshold < whole.high {
			box[node.Feature] = interval{max(whole.low, node.Threshold+1), whole.high}
			visit(node.Right)
		}
		box[node.Feature] = whole
	}
	visit(0)
	return rows
}
