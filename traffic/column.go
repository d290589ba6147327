package traffic

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"coppice/model"
)

// mostLevels is the most integers that a scale made here uses. Finer ones gain
// no accuracy on the public data sets, and make the model file larger.
const mostLevels = 1 << 12

// column collects a table's values, in half the memory for as long as they are whole and unsigned.
type column struct {
	whole  []uint32
	real   []float64
	absent int
	// infinite counts values of either sign.
	infinite int
}

func (c *column) add(value float64) {
	if whole := uint32(value); c.real == nil && value >= 0 && value <= math.MaxUint32 && float64(whole) == value {
		c.whole = append(c.whole, whole)
		return
	}
	c.makeReal()
	if math.IsNaN(value) {
		c.absent++
		value = math.Inf(-1)
	} else if math.IsInf(value, 0) {
		c.infinite++
	}
	c.real = append(c.real, value)
}

func (c *column) makeReal() {
	if c.real != nil {
		return
	}
	c.real = make([]float64, len(c.whole), cap(c.whole)+1)
	for i, value := range c.whole {
		c.real[i] = float64(value)
	}
	c.whole = nil
}

// pieces holds a column block by block, which spares the copies of a growing slice.
type pieces struct {
	columns                []column
	rows, absent, infinite int
}

func (p *pieces) add(c column) {
	p.columns = append(p.columns, c)
	p.rows, p.absent, p.infinite = p.rows+len(c.whole)+len(c.real), p.absent+c.absent, p.infinite+c.infinite
}

// join gives up the pieces as one column.
func (p *pieces) join() (all column) {
	if slices.ContainsFunc(p.columns, func(c column) bool { return c.real != nil }) {
		all.real = make([]float64, 0, p.rows)
	} else {
		all.whole = make([]uint32, 0, p.rows)
	}
	for _, c := range p.columns {
		if all.real != nil {
			c.makeReal()
		}
		all.whole, all.real = append(all.whole, c.whole...), append(all.real, c.real...)
	}
	p.columns = nil
	return all
}

func (c *column) finiteRange() [2]float64 {
	if c.real == nil {
		return [2]float64{float64(slices.Min(c.whole)), float64(slices.Max(c.whole))}
	}
	low, high := math.MaxFloat64, -math.MaxFloat64
	for _, value := range c.real {
		if !math.IsInf(value, 0) {
			low, high = min(low, value), max(high, value)
		}
	}
	if low > high {
		return [2]float64{}
	}
	return [2]float64{low, high}
}

// fit gives a carried feature its width and, unless it holds whole numbers of up to 16 bits, its scale.
func (c *column) fit(feature *model.Feature) {
	if c.real == nil {
		if width := bits.Len32(slices.Max(c.whole)); width <= 16 {
			feature.Bits = coarseWidth(width)
			return
		}
	}
	c.makeReal()
	edges := quantileEdges(slices.Clone(c.real))
	feature.Scale = &model.Scale{Edges: edges}
	feature.Bits = coarseWidth(bits.Len(uint(len(edges))))
}

// coarseWidth rounds a width up, so that a model trained on other rows has the same shape.
func coarseWidth(width int) int {
	if width <= 1 {
		return 1
	}
	return model.WordBits(width)
}

// quantileEdges sorts values and returns edges between them: between all that
// differ if those are few, and otherwise at even steps through the distinct values and the rows.
func quantileEdges(values []float64) []float64 {
	slices.Sort(values)
	distinct := 1
	for i := 1; i < len(values); i++ {
		if values[i] != values[i-1] {
			distinct++
		}
	}
	const steps = mostLevels/2 - 1
	edges := []float64{}
	rank, rankStep, rowStep := 0, 0, 0
	for i := 1; i < len(values); i++ {
		if values[i] == values[i-1] {
			continue
		}
		rank++
		byRank, byRow := int(int64(rank)*steps/int64(distinct)), int(int64(i)*steps/int64(len(values)))
		if distinct <= mostLevels || byRank > rankStep || byRow > rowStep || math.IsInf(values[i]-values[i-1], 0) {
			edges = append(edges, between(values[i-1], values[i]))
		}
		rankStep, rowStep = byRank, byRow
	}
	return slices.Compact(edges)
}

// between is a finite number from low up to but not including high.
func between(low, high float64) float64 {
	switch {
	case math.IsInf(low, 0) && math.IsInf(high, 0):
		return 0
	case math.IsInf(low, 0):
		return max(high-max(1, math.Abs(high)/1024), -math.MaxFloat64)
	case math.IsInf(high, 0):
		return min(low+max(1, math.Abs(low)/1024), math.MaxFloat64)
	}
	if middle := low/2 + high/2; cmp.Less(middle, high) {
		return middle
	}
	return low
}

// encode gives up the values as the feature's integers.
func (c *column) encode(feature model.Feature) []uint32 {
	codes := c.whole
	for i, value := range codes {
		if feature.Scale != nil || value > feature.Max() {
			codes[i] = feature.Encode(float64(value))
		}
	}
	if c.real != nil {
		codes = make([]uint32, len(c.real))
		for i, value := range c.real {
			codes[i] = feature.Encode(value)
		}
	}
	c.whole, c.real = nil, nil
	return codes
}
