package search

import (
	"math/bits"
	"slices"

	"coppice/compiler/levels"
	"coppice/model"
)

// depthStats describes a tree after hard and soft pruning to each depth. The
// paper prunes a copy for each; one pass gives the same figures, because a node
// is a leaf from its parent's split depth until its own, and a split from then on.
type depthStats struct {
	tree        *model.Tree
	splitDepths []int32
	deepest     int
	tallies     []model.Tally
	leaves      []int
	// levels[depth][level] describes one level of one pruning.
	levels [][]levelStats
}

type levelStats struct {
	leaves int
	rows   float64
	// splits and prefixes count a level's splits, and their ternary entries, by the feature's width.
	splits, prefixes [33]int32
}

func newDepthStats(m *model.Model, deepest int) *depthStats {
	tree := m.Tree
	depths, classes := tree.Depths(), tree.NodeClasses()
	deepest = min(deepest, int(slices.Max(depths)))
	s := &depthStats{tree: tree, splitDepths: tree.SplitDepths(depths, classes), deepest: deepest, leaves: make([]int, deepest+1)}
	for depth := range deepest + 1 {
		s.tallies, s.levels = append(s.tallies, model.NewTally(tree.Classes)), append(s.levels, make([]levelStats, depth+1))
	}
	evidence, _ := tree.Evidence()
	// Each depth first gets what changes at it.
	leaf := func(node, depth int32, sign int) {
		level := &s.levels[depth][depths[node]]
		level.leaves += sign
		for _, count := range tree.CountsAt(node) {
			level.rows += float64(sign) * count
		}
		s.tallies[depth].AddLeaf(evidence[int(node)*tree.Classes:][:tree.Classes], int(classes[node]), float64(sign))
	}
	leaf(0, 0, 1)
	for i, node := range tree.Nodes {
		if depth := s.splitDepths[i]; int(depth) <= deepest {
			leaf(int32(i), depth, -1)
			leaf(node.Left, depth, 1)
			leaf(node.Right, depth, 1)
			feature, level := &m.Features[node.Feature], &s.levels[depth][depths[i]]
			level.splits[feature.Bits]++
			level.prefixes[feature.Bits] += int32(bits.OnesCount64(uint64(node.Threshold)+1) + bits.OnesCount32(feature.Max()-node.Threshold))
		}
	}
	s.accumulate()
	return s
}

func (s *depthStats) accumulate() {
	for depth := range s.levels {
		for level := range s.levels[depth] {
			if own := &s.levels[depth][level]; level < depth {
				before := &s.levels[depth-1][level]
				own.leaves, own.rows = own.leaves+before.leaves, own.rows+before.rows
				for width := range own.splits {
					own.splits[width] += before.splits[width]
					own.prefixes[width] += before.prefixes[width]
				}
			}
			s.leaves[depth] += s.levels[depth][level].leaves
		}
		if depth > 0 {
			s.tallies[depth].Merge(s.tallies[depth-1])
		}
	}
}

// fit charges a pruning's levels to their tables as the paper does: 1 rule for a
// leaf, 2 for a range split, and twice the feature's width for a ternary one.
func (s *depthStats) fit(depth int, shape levels.Shape, capacity map[string]int) (entries int, fits bool) {
	for table := range min(shape.Tables, depth+1) {
		charge := 0
		for level := table; level <= depth; level += shape.Tables {
			stats := &s.levels[depth][level]
			charge, entries = charge+stats.leaves, entries+stats.leaves
			for width, splits := range stats.splits {
				if width > shape.Bit {
					charge, entries = charge+2*int(splits), entries+2*int(splits)
				} else {
					charge, entries = charge+2*width*int(splits), entries+int(stats.prefixes[width])
				}
			}
		}
		if charge > shape.Size {
			return 0, false
		}
		if len(capacity) > 0 {
			if room, ok := capacity[levels.TableName(table)]; ok && charge > room {
				return 0, false
			}
		}
	}
	return entries, true
}

// shareFrom is the share of the training rows that end at a level or below it.
func (s *depthStats) shareFrom(depth, level int) float64 {
	var below, all float64
	for i := range s.levels[depth] {
		if all += s.levels[depth][i].rows; i >= level {
			below += s.levels[depth][i].rows
		}
	}
	return below / max(all, 1e-300)
}

func (s *depthStats) pruned(depth int) *model.Tree {
	return s.tree.Cut(func(node int32) bool { return int(s.splitDepths[node]) <= depth })
}
