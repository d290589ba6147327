package search

import (
	"math/bits"
	"slices"

	"coppice/compiler/levels"
	"coppice/model"
)

// depthStats describes a tree after hard and soft pruning to each depth. The
// paper prunes a copy for each; one pass gives the same figures, because a split
// that is in one pruning is in all deeper ones.
type depthStats struct {
	tree        *model.Tree
	splitDepths []int32
	deepest     int
	// widths lists the widths of the model's features.
	widths  []int
	tallies []model.Tally
	// splits[depth][level] describes one level's splits in one pruning, by their feature's place in widths.
	splits [][][]splitStats
}

type splitStats struct {
	count int
	// prefixes is the entries that the splits take if matched by ternary, and ranges if by range.
	prefixes, ranges int
	// rows is the training rows that they pass to the next level.
	rows float64
}

func (s *splitStats) add(other splitStats) {
	*s = splitStats{s.count + other.count, s.prefixes + other.prefixes, s.ranges + other.ranges, s.rows + other.rows}
}

func newDepthStats(m *model.Model, deepest int) *depthStats {
	tree := m.Tree
	depths, classes := tree.Depths(), tree.NodeClasses()
	s := &depthStats{tree: tree, splitDepths: tree.SplitDepths(depths, classes), deepest: min(deepest, int(slices.Max(depths)))}
	places := make([]int, len(m.Features))
	for i, feature := range m.Features {
		if !slices.Contains(s.widths, feature.Bits) {
			s.widths = append(s.widths, feature.Bits)
		}
		places[i] = slices.Index(s.widths, feature.Bits)
	}
	for depth := range s.deepest + 1 {
		s.tallies = append(s.tallies, model.NewTally(tree.Classes))
		s.splits = append(s.splits, slices.Collect(slices.Chunk(make([]splitStats, (depth+1)*len(s.widths)), len(s.widths))))
	}
	// Each depth first gets only what changes at it.
	evidence, _ := tree.Evidence()
	s.tallies[0].AddLeaf(evidence[:tree.Classes], int(classes[0]))
	for i, node := range tree.Nodes {
		if depth := s.splitDepths[i]; int(depth) <= s.deepest {
			s.tallies[depth].Split(tree, evidence, classes, int32(i))
			above := m.Features[node.Feature].Max() - node.Threshold
			prefixes, ranges := bits.OnesCount64(uint64(node.Threshold)+1)+bits.OnesCount32(above), 1+int(min(above, 1))
			s.splits[depth][depths[i]][places[node.Feature]].add(splitStats{1, prefixes, ranges, tree.RowsAt(int32(i))})
		}
	}
	for depth := 1; depth <= s.deepest; depth++ {
		s.tallies[depth].Merge(s.tallies[depth-1])
		for level, before := range s.splits[depth-1] {
			for width := range before {
				s.splits[depth][level][width].add(before[width])
			}
		}
	}
	return s
}

// level sums one level's splits.
func (s *depthStats) level(depth, level int) (sum splitStats) {
	for _, splits := range s.splits[depth][min(level, depth)] {
		sum.add(splits)
	}
	return sum
}

func (s *depthStats) leavesAt(depth, level int) int {
	if level == 0 {
		return 1 - s.level(depth, 0).count
	}
	return 2*s.level(depth, level-1).count - s.level(depth, level).count
}

func (s *depthStats) leaves(depth int) (leaves int) {
	for level := range depth + 1 {
		leaves += s.leavesAt(depth, level)
	}
	return leaves
}

// fit charges a pruning's levels to their tables as the paper does: 1 rule for a
// leaf, 2 for a range split, and twice the feature's width for a ternary one.
func (s *depthStats) fit(depth int, shape levels.Shape, capacity map[string]int) (entries int, fits bool) {
	for table := range min(shape.Tables, depth+1) {
		charge := 0
		for level := table; level <= depth; level += shape.Tables {
			leaves := s.leavesAt(depth, level)
			charge, entries = charge+leaves, entries+leaves
			for i, splits := range s.splits[depth][level] {
				if s.widths[i] > shape.Bit {
					charge, entries = charge+2*splits.count, entries+splits.ranges
				} else {
					charge, entries = charge+2*s.widths[i]*splits.count, entries+splits.prefixes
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

// shareFrom is the share of the training rows that reach a level below the root.
func (s *depthStats) shareFrom(depth, level int) float64 {
	return s.level(depth, level-1).rows / max(s.tree.RowsAt(0), 1e-300)
}

func (s *depthStats) pruned(depth int) *model.Tree {
	return s.tree.Cut(func(node int32) bool { return int(s.splitDepths[node]) <= depth })
}
