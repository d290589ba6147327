package packing

import (
	"cmp"
	"math"
	"slices"

	"coppice/compiler/layers"
	"coppice/model"
)

// Ranking lists all features, by the worth of their best split; those that the tree never tests come last.
func (s *Source) Ranking() []int {
	ranking, seen := make([]int, 0, len(s.features)), make([]bool, len(s.features))
	add := func(feature int) {
		if !seen[feature] {
			seen[feature], ranking = true, append(ranking, feature)
		}
	}
	for _, at := range s.byTotal.splits {
		if add(int(s.tree.Nodes[at].Feature)); len(ranking) == len(s.features) {
			break
		}
	}
	for feature := range s.features {
		add(feature)
	}
	return ranking
}

// Marks says how many marks each of the features needs for the tree's best
// splits, in whole bytes, if all together may have so many bytes.
func (s *Source) Marks(features []int, bytes int) []int {
	thresholds := map[int]map[uint32]bool{}
	marks := slices.Repeat([]int{8}, len(features))
	bytes -= len(features)
	for _, at := range s.byTotal.splits[:min(s.Splits(), 2048)] {
		node := s.tree.Nodes[at]
		i := slices.Index(features, int(node.Feature))
		if i < 0 {
			continue
		}
		if thresholds[i] == nil {
			thresholds[i] = map[uint32]bool{}
		}
		if thresholds[i][node.Threshold] = true; len(thresholds[i]) > marks[i] && marks[i] < layers.MaxMarks && bytes > 0 {
			marks[i], bytes = marks[i]+8, bytes-1
		}
	}
	return marks
}

// Fields that meet in a sum share a PHV group of 16 containers, of which Tofino 2
// can write 12. A feature takes two, itself and its signed copy, and a comparator one.
// A header's flag takes a third, from which a digest reads it.
const (
	groupContainers = 16
	groupWriters    = 12
	poolFeatures    = 5
)

// mostWideSlots bounds the comparators of more than a byte. Their signs lie in odd-numbered bytes, and
// with more of those a key can spill so far into a second crossbar group that its table takes thrice the SRAM.
const mostWideSlots = 10

// pool is features of one word width that share some comparators.
type pool struct {
	features []int
	uses     []float64
	flags    int
	slots    int
}

func (p pool) mostSlots() int {
	const spare = 1
	return min(groupContainers-2*len(p.features)-max(p.flags, spare), groupWriters-len(p.features)-p.flags)
}

// Mixes shares out the comparators among the given features, by how often the
// tree tests each. Every feature is in some mix, and favoured in one if mixes suffice.
func (s *Source) Mixes(features []int) [][]int {
	pools := s.pools(features)
	variants, combinations := make([][][]int, len(pools)), 1
	for i, pool := range pools {
		variants[i] = pool.variants()
		combinations = min(combinations*len(variants[i]), math.MaxInt32)
	}
	var mixes [][]int
	for i := range min(combinations, layers.MaxMixes) {
		var mix []int
		digits := i
		for p, choices := range variants {
			if combinations > layers.MaxMixes {
				// Each pool cycles through its variants, and shifts against the others after each turn.
				digits = i + p*(i/len(choices))
			}
			mix, digits = append(mix, choices[digits%len(choices)]...), digits/len(choices)
		}
		mixes = append(mixes, mix)
	}
	return distinct(mixes)
}

func distinct(lists [][]int) [][]int {
	slices.SortFunc(lists, slices.Compare)
	return slices.CompactFunc(lists, slices.Equal)
}

func (s *Source) pools(features []int) []pool {
	uses := slices.Repeat([]float64{1}, len(s.features))
	for _, at := range s.byTotal.splits {
		uses[s.tree.Nodes[at].Feature]++
	}
	var pools []pool
	for _, width := range []int{8, 16, 32} {
		members := slices.DeleteFunc(slices.Clone(features), func(f int) bool { return model.WordBits(s.features[f].Bits) != width })
		slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(uses[b], uses[a]) })
		dealt := make([]pool, (len(members)+poolFeatures-1)/poolFeatures)
		for i, feature := range members {
			pool := &dealt[i%len(dealt)]
			pool.features, pool.uses = append(pool.features, feature), append(pool.uses, uses[feature])
			if f := s.features[feature]; f.Header != "" && f.Bits < 8 {
				pool.flags++
			}
		}
		pools = append(pools, dealt...)
	}
	pools = pools[:min(len(pools), layers.MaxSlots)]
	weights, limits := make([]float64, len(pools)), make([]int, len(pools))
	for i, pool := range pools {
		for _, use := range pool.uses {
			weights[i] += math.Sqrt(use)
		}
		limits[i] = pool.mostSlots() - 1
	}
	for i, extra := range apportion(layers.MaxSlots-len(pools), weights, limits) {
		pools[i].slots = 1 + extra
	}
	firstWide := slices.IndexFunc(pools, func(p pool) bool { return s.features[p.features[0]].Bits > 8 })
	if firstWide >= 0 {
		trimSlots(pools[firstWide:], mostWideSlots)
	}
	return pools
}

// trimSlots takes slots from the pools that have most, until all together have no more than a limit.
func trimSlots(pools []pool, limit int) {
	for _, p := range pools {
		limit -= p.slots
	}
	for ; limit < 0; limit++ {
		largest := 0
		for i := range pools {
			if pools[i].slots >= pools[largest].slots {
				largest = i
			}
		}
		pools[largest].slots--
	}
}

// variants lists ways to fill the pool's slots: an even one, a lopsided one, and one that favours each feature.
func (p pool) variants() [][]int {
	powers := func(exponent float64) []float64 {
		weights := make([]float64, len(p.uses))
		for i, use := range p.uses {
			weights[i] = math.Pow(use, exponent)
		}
		return weights
	}
	fill := func(weights []float64, first ...int) []int {
		slots := first
		for i, count := range apportion(p.slots-len(first), weights, nil) {
			slots = append(slots, slices.Repeat(p.features[i:i+1], count)...)
		}
		slices.Sort(slots)
		return slots
	}
	variants := [][]int{fill(powers(0.5)), fill(powers(1.5))}
	for i := range p.features {
		weights := powers(0.5)
		weights[i] = 0
		if len(p.features) > 1 {
			variants = append(variants, fill(weights, slices.Repeat(p.features[i:i+1], max(1, (p.slots-1)/2))...))
		}
	}
	return distinct(variants)
}

// apportion shares seats in proportion to weights, by Sainte-Laguë's method, within limits if there are any.
func apportion(seats int, weights []float64, limits []int) []int {
	shares := make([]int, len(weights))
	for range seats {
		best, bestClaim := -1, 0.0
		for i, weight := range weights {
			if claim := weight / float64(2*shares[i]+1); claim > bestClaim && (limits == nil || shares[i] < limits[i]) {
				best, bestClaim = i, claim
			}
		}
		if best >= 0 {
			shares[best]++
		}
	}
	return shares
}
