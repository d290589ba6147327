// Package packing decides which of a tree's splits each layer of a shape tests,
// and which are pruned, keeping those that buy the most for what is short.
package packing

import (
	"sync"

	"coppice/compiler/prefix"
	"coppice/internal/parallel"
	"coppice/model"
)

// Source is a tree prepared for packing. It is only read, so packings can share it.
type Source struct {
	features []model.Feature
	tree     *model.Tree
	parents  []int32
	classes  []uint8
	metric   model.Metric
	evidence []float64

	optimisers *prefix.Optimisers

	// gain is what a split adds to the metric if its children are leaves.
	gain []float64
	// wanted marks the splits of the best pruning, which no budget needs to exceed.
	wanted []bool
	// ceiling is that pruning's score. A smaller one can pass it by a hair, by
	// dropping splits that break ties, and is then not preferred to a larger one.
	ceiling float64
	// byTotal and byRate rank the wanted splits: by all that is to
	// be gained at and below a split, and by the gain per split that it takes to get there.
	byTotal ranking
	byRate  func() ranking
}

// Prepare weighs the splits of a tree over the given features.
func Prepare(tree *model.Tree, features []model.Feature, metric model.Metric) *Source {
	s := &Source{features: features, tree: tree, metric: metric, optimisers: new(prefix.Optimisers)}
	var (
		live   *model.Tree
		totals []float64
	)
	// Trained trees have no dead branches, so the weighing does not wait for the check.
	parallel.Do(func() { totals = s.weigh() }, func() { live = withoutDeadBranches(tree, features) })
	if live != tree {
		s.tree = live
		totals = s.weigh()
	}
	s.byRate = sync.OnceValue(func() ranking { return s.rank(s.wanted, s.rates(s.wanted, nil)) })
	go s.byRate() // only a last step needs it
	s.byTotal = s.rank(s.wanted, totals)
	return s
}

// Splits is the number of splits in the best pruning.
func (s *Source) Splits() int { return len(s.byTotal.splits) }

// withoutDeadBranches replaces each split that sends all its packets one way by that child.
func withoutDeadBranches(tree *model.Tree, features []model.Feature) *model.Tree {
	box := make([]prefix.Span, len(features))
	for i, feature := range features {
		box[i] = prefix.Whole(feature.Bits)
	}
	live := &model.Tree{Classes: tree.Classes, Nodes: make([]model.Node, 0, len(tree.Nodes))}
	origins := make([]int32, 0, len(tree.Nodes))
	var copyNode func(at int32) int32
	copyNode = func(at int32) int32 {
		node, index := tree.Nodes[at], int32(len(origins))
		if node.IsLeaf() {
			live.Nodes, origins = append(live.Nodes, node), append(origins, at)
			return index
		}
		span := box[node.Feature]
		switch {
		case span.High <= node.Threshold:
			return copyNode(node.Left)
		case span.Low > node.Threshold:
			return copyNode(node.Right)
		}
		live.Nodes, origins = append(live.Nodes, node), append(origins, at)
		box[node.Feature] = prefix.Span{Low: span.Low, High: node.Threshold}
		node.Left = copyNode(node.Left)
		box[node.Feature] = prefix.Span{Low: node.Threshold + 1, High: span.High}
		node.Right = copyNode(node.Right)
		box[node.Feature], live.Nodes[index] = span, node
		return index
	}
	if copyNode(0); len(origins) == len(tree.Nodes) {
		return tree
	}
	for _, at := range origins {
		live.Counts = append(live.Counts, tree.CountsAt(at)...)
		if tree.HeldOut != nil {
			live.HeldOut = append(live.HeldOut, tree.HeldOut[int(at)*tree.Classes:][:tree.Classes]...)
		}
	}
	return live
}

func (s *Source) evidenceAt(node int32) []float64 {
	return s.evidence[int(node)*s.tree.Classes:][:s.tree.Classes]
}

// tally scores the pruning that has just the kept splits.
func (s *Source) tally(kept func(node int32) bool) model.Tally {
	tally := model.NewTally(s.tree.Classes)
	for i := range int32(len(s.tree.Nodes)) {
		if !kept(i) && (i == 0 || kept(s.parents[i])) {
			tally.AddLeaf(s.evidenceAt(i), int(s.classes[i]))
		}
	}
	return tally
}
