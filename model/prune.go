package model

import "math"

// Never is the split depth of a node whose whole sub-tree gives one answer.
const Never = math.MaxInt32

// Depths returns each node's distance from the root.
func (t *Tree) Depths() []int32 {
	depths := make([]int32, len(t.Nodes))
	for i, node := range t.Nodes {
		if !node.IsLeaf() {
			depths[node.Left], depths[node.Right] = depths[i]+1, depths[i]+1
		}
	}
	return depths
}

// Leaves is the number of leaves.
func (t *Tree) Leaves() int { return (len(t.Nodes) + 1) / 2 }

// NodeClasses returns ClassAt of every node.
func (t *Tree) NodeClasses() []uint8 {
	classes := make([]uint8, len(t.Nodes))
	for i := range classes {
		classes[i] = uint8(t.ClassAt(int32(i)))
	}
	return classes
}

// UsedFeatures says, for each of a model's features, whether the tree tests it.
func (t *Tree) UsedFeatures(features int) []bool {
	used := make([]bool, features)
	for _, node := range t.Nodes {
		if !node.IsLeaf() {
			used[node.Feature] = true
		}
	}
	return used
}

// SplitDepths returns, for each node, the least depth of hard pruning at which
// soft pruning leaves its split: that of its first descendant of another class.
// It never falls from a parent to a child, so one list describes every pruning.
func (t *Tree) SplitDepths(depths []int32, classes []uint8) []int32 {
	splitDepths := make([]int32, len(t.Nodes))
	for i := len(t.Nodes) - 1; i >= 0; i-- {
		switch node := t.Nodes[i]; {
		case node.IsLeaf():
			splitDepths[i] = Never
		case classes[node.Left] != classes[i] || classes[node.Right] != classes[i]:
			splitDepths[i] = depths[i] + 1
		default:
			splitDepths[i] = min(splitDepths[node.Left], splitDepths[node.Right])
		}
	}
	return splitDepths
}

// HardPrune cuts the tree at a depth.
func (t *Tree) HardPrune(depth int) *Tree {
	depths := t.Depths()
	return t.Cut(func(node int32) bool { return int(depths[node]) < depth })
}

// SoftPrune removes the splits that change no answer.
func (t *Tree) SoftPrune() *Tree {
	splitDepths := t.SplitDepths(t.Depths(), t.NodeClasses())
	return t.Cut(func(node int32) bool { return splitDepths[node] != Never })
}

// Cut returns the tree in which a node is a leaf unless its split is kept.
func (t *Tree) Cut(keepSplit func(node int32) bool) *Tree {
	// A kept node's place in the result, plus one.
	place := make([]int32, len(t.Nodes))
	place[0] = 1
	size := int32(0)
	for i, node := range t.Nodes {
		if place[i] == 0 {
			continue
		}
		size++
		place[i] = size
		if !node.IsLeaf() && keepSplit(int32(i)) {
			place[node.Left], place[node.Right] = 1, 1
		}
	}
	cut := &Tree{Nodes: make([]Node, 0, size), Classes: t.Classes, Counts: make([]float64, 0, int(size)*t.Classes)}
	for i, node := range t.Nodes {
		if place[i] == 0 {
			continue
		}
		if node.IsLeaf() || place[node.Left] == 0 {
			node = Node{Feature: Leaf}
		} else {
			node.Left, node.Right = place[node.Left]-1, place[node.Right]-1
		}
		cut.Nodes = append(cut.Nodes, node)
		cut.Counts = append(cut.Counts, t.CountsAt(int32(i))...)
		if t.HeldOut != nil {
			cut.HeldOut = append(cut.HeldOut, t.HeldOut[i*t.Classes:][:t.Classes]...)
		}
	}
	return cut
}

// What a tree's quality was estimated from.
const (
	TrainingCounts = "training counts"
	HeldOutCounts  = "held-out counts"
)

// Evidence returns the counts by which to judge the tree and its prunings, and their name.
func (t *Tree) Evidence() (counts []float64, name string) {
	if t.HeldOut != nil {
		for _, count := range t.HeldOut[:t.Classes] {
			if count > 0 {
				return t.HeldOut, HeldOutCounts
			}
		}
	}
	return t.Counts, TrainingCounts
}

// Tally sums the leaves' answers against the tree's Evidence.
func (t *Tree) Tally() Tally {
	counts, _ := t.Evidence()
	tally := NewTally(t.Classes)
	for i, node := range t.Nodes {
		if node.IsLeaf() {
			tally.AddLeaf(counts[i*t.Classes:][:t.Classes], t.ClassAt(int32(i)))
		}
	}
	return tally
}
