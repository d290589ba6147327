package cart

import "math/bits"

// split is the best division of a node's rows by one feature.
type split struct {
	feature int
	// below and above are the ranks on either side. They are equal if the feature has one value here.
	below, above int
	// purity is the sum over both sides of squared class weights divided by the side's weight.
	// It rises as the weighted Gini impurity falls, and is zero if no division is allowed.
	purity float64
	// margin is the share of the feature's ranks that lies between the sides.
	margin float64
}

// beats breaks a tie in favour of the wider margin, which new rows are less likely to fall on the wrong side of.
func (s split) beats(other split) bool {
	const rounding = 1e-12
	return s.purity > other.purity*(1+rounding) || s.purity >= other.purity*(1-rounding) && s.margin > other.margin
}

// rowSet is a node's rows, with its classes numbered densely so that absent ones cost nothing.
type rowSet struct {
	from, to int
	classes  []uint8
	// rows and weights hold, for each class here, the number of rows and the weight of each.
	rows    []int32
	weights []float64
	minLeaf int32
}

// splitter is one goroutine's scratch space. Between calls it is all zeros.
type splitter struct {
	histogram []int32
	// occupied has a bit for each rank in the histogram, and summary one for each word of occupied.
	occupied [mostRanks / 64]uint64
	summary  [mostRanks / 64 / 64]uint64
	left     [256]int32
}

func (s *splitter) best(feature int, column *rankedColumn, set *rowSet) split {
	classes := len(set.rows)
	if size := len(column.lowest) * classes; len(s.histogram) < size {
		s.histogram = make([]int32, size)
	}
	s.count(column.ranks[set.from:set.to], set.classes, classes)

	best, left := split{feature: feature}, s.left[:classes]
	clear(left)
	previous, leftRows, total := -1, int32(0), int32(set.to-set.from)
	for high := range s.summary {
		for ; s.summary[high] != 0; s.summary[high] &= s.summary[high] - 1 {
			word := high<<6 | bits.TrailingZeros64(s.summary[high])
			for ranks := s.occupied[word]; ranks != 0; ranks &= ranks - 1 {
				rank := word<<6 | bits.TrailingZeros64(ranks)
				if leftRows >= set.minLeaf && total-leftRows >= set.minLeaf {
					if purity := set.purity(left); purity >= best.purity*(1-1e-9) {
						margin := float64(rank-previous) / float64(len(column.lowest))
						if candidate := (split{feature, previous, rank, purity, margin}); candidate.beats(best) {
							best = candidate
						}
					}
				}
				cell := s.histogram[rank*classes:][:classes]
				for class, rows := range cell {
					left[class] += rows
					leftRows += rows
					cell[class] = 0
				}
				previous = rank
			}
			s.occupied[word] = 0
		}
	}
	return best
}

func (s *splitter) count(ranks []uint16, classOf []uint8, classes int) {
	histogram := s.histogram
	for i, rank := range ranks {
		cell := &histogram[int(rank)*classes+int(classOf[i])]
		if *cell == 0 {
			s.occupied[rank>>6] |= 1 << (rank & 63)
			s.summary[rank>>12] |= 1 << (rank >> 6 & 63)
		}
		*cell++
	}
}

func (set *rowSet) purity(left []int32) float64 {
	var leftWeight, leftSquares, rightWeight, rightSquares float64
	for class, rows := range left {
		l, r := float64(rows)*set.weights[class], float64(set.rows[class]-rows)*set.weights[class]
		leftWeight, leftSquares = leftWeight+l, leftSquares+l*l
		rightWeight, rightSquares = rightWeight+r, rightSquares+r*r
	}
	return (leftSquares*rightWeight + rightSquares*leftWeight) / (leftWeight * rightWeight)
}
