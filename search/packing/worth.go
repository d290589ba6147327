package packing

import (
	"math"
	"slices"

	"coppice/internal/parallel"
	"coppice/model"
)

// token is the gain of a split that changes an answer but that the evidence
// cannot fault. It keeps the split while there is room, and makes it the first to go.
const token = 1e-13

// weigh finds the best pruning and each split's gain, and returns the gains summed over sub-trees.
//
// Near a given tree, every metric is linear in the leaves' counts, and the best
// pruning for a linear score takes one pass. Repeating that from the result
// (Dinkelbach's method) ends at the best pruning for a ratio such as F1.
func (s *Source) weigh() (totals []float64) {
	s.classes, s.parents = s.tree.NodeClasses(), make([]int32, len(s.tree.Nodes))
	for i, node := range s.tree.Nodes {
		if !node.IsLeaf() {
			s.parents[node.Left], s.parents[node.Right] = int32(i), int32(i)
		}
	}
	var name string
	s.evidence, name = s.tree.Evidence()
	s.gain, s.wanted = make([]float64, len(s.tree.Nodes)), make([]bool, len(s.tree.Nodes))
	tally := s.tally(func(node int32) bool { return !s.tree.Nodes[node].IsLeaf() })
	for range 8 {
		s.setGains(tally, name == model.HeldOutCounts)
		totals = s.wantGainful()
		if name != model.HeldOutCounts {
			break
		}
		before := tally.Score(s.metric)
		if tally = s.tally(func(node int32) bool { return s.wanted[node] }); math.Abs(tally.Score(s.metric)-before) < 1e-12 {
			break
		}
	}
	s.ceiling = tally.Score(s.metric)
	return totals
}

// setGains lets a gain be negative only on held-out counts. Training counts
// cannot show overfitting, so by them the whole tree is wanted.
func (s *Source) setGains(near model.Tally, heldOut bool) {
	perCorrect, perPredicted := slopes(near, s.metric)
	gainOf := func(before uint8, child int32) float64 {
		after := s.classes[child]
		if after == before {
			return 0
		}
		counts, rows := s.evidenceAt(child), 0.0
		for _, count := range counts {
			rows += count
		}
		change := perCorrect[after]*counts[after] - perCorrect[before]*counts[before] + rows*(perPredicted[after]-perPredicted[before])
		if !heldOut {
			change = max(0, change)
		}
		return change + token
	}
	parallel.Stretches(len(s.gain), func(first, end int) {
		for i := first; i < end; i++ {
			if node := &s.tree.Nodes[i]; !node.IsLeaf() {
				s.gain[i] = gainOf(s.classes[i], node.Left) + gainOf(s.classes[i], node.Right)
			}
		}
	})
}

// slopes says how the metric moves with each class's correct and predicted rows.
func slopes(near model.Tally, metric model.Metric) (perCorrect, perPredicted []float64) {
	base := near.Score(metric)
	measure := func(sums []float64) []float64 {
		slope := make([]float64, len(sums))
		for class, sum := range sums {
			step := 1e-4 * max(near.Actual[class], 1e-6)
			sums[class] = sum + step
			slope[class] = (near.Score(metric) - base) / step
			sums[class] = sum
		}
		return slope
	}
	return measure(near.Correct), measure(near.Predicted)
}

// wantGainful marks the splits that gain something, with those below them, and returns those gains.
func (s *Source) wantGainful() (totals []float64) {
	totals = make([]float64, len(s.wanted))
	for i, node := range slices.Backward(s.tree.Nodes) {
		if !node.IsLeaf() {
			totals[i] = max(0, s.gain[i]+totals[node.Left]+totals[node.Right])
		}
	}
	for i := range s.wanted {
		s.wanted[i] = totals[i] > 0 && (i == 0 || s.wanted[s.parents[i]])
	}
	return totals
}

// rates returns each kept split's best gain per cost, over the ways to keep it
// with some splits below it. Without costs, each split costs one.
func (s *Source) rates(kept []bool, costs []float32) []float64 {
	// A group is a split with the descendants that raise its rate. The groups
	// left below a node form a skew heap, best first, linked through their top splits.
	type group struct {
		gain, cost  float64
		left, right int32
	}
	const none = 0 // the root is in no other node's heap
	groups, rates := make([]group, len(kept)), make([]float64, len(kept))
	var merge func(a, b int32) int32
	merge = func(a, b int32) int32 {
		if a == none || b == none {
			return a + b
		}
		if rates[a] < rates[b] {
			a, b = b, a
		}
		groups[a].left, groups[a].right = merge(groups[a].right, b), groups[a].left
		return a
	}
	heapAt := func(node int32) int32 {
		if kept[node] {
			return node
		}
		return none
	}
	for i, node := range slices.Backward(s.tree.Nodes) {
		if !kept[i] {
			continue
		}
		own := group{gain: s.gain[i], cost: 1, left: merge(heapAt(node.Left), heapAt(node.Right))}
		if costs != nil {
			own.cost = float64(costs[i])
		}
		for own.left != none && rates[own.left] > own.gain/own.cost {
			best := groups[own.left]
			own = group{gain: own.gain + best.gain, cost: own.cost + best.cost, left: merge(best.left, best.right)}
		}
		groups[i], rates[i] = own, own.gain/own.cost
	}
	return rates
}

// ranking lists splits by falling worth, parents first, so that every prefix of it is a pruning.
type ranking struct {
	splits []int32
	worth  []float64
}

// rank ranks the kept splits. It lowers a split's worth to its parent's.
func (s *Source) rank(kept []bool, worth []float64) ranking {
	splits := make([]int32, 0, len(kept)/2)
	for i := range kept {
		if kept[i] {
			worth[i], splits = max(0, min(worth[i], worth[s.parents[i]])), append(splits, int32(i))
		}
	}
	return ranking{sortedByWorth(splits, worth), worth}
}

// sortedByWorth sorts splits in place by falling worth, and equals by their place in the tree.
func sortedByWorth(splits []int32, worth []float64) []int32 {
	keys := make([]uint64, len(splits))
	for i, at := range splits {
		keys[i] = uint64(^math.Float32bits(float32(worth[at])))<<32 | uint64(at)
	}
	slices.Sort(keys)
	for i, key := range keys {
		splits[i] = int32(uint32(key))
	}
	return splits
}
