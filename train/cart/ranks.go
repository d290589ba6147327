package cart

import (
	"slices"

	"coppice/model"
)

// mostRanks is the most values of a feature that growth tells apart.
const mostRanks = 1 << 16

// rankedColumn holds a feature's training values by their ranks, so that a histogram can stand in for a sort.
type rankedColumn struct {
	ranks []uint16
	// lowest and highest hold the values at the ends of each rank. They differ only if a feature has over mostRanks values.
	lowest, highest []uint32
}

func rankColumn(column []uint32, rows []int32) rankedColumn {
	if slices.Max(column) >= mostRanks {
		return rankWide(column, rows)
	}
	present := make([]bool, mostRanks)
	for _, row := range rows {
		present[column[row]] = true
	}
	c, rankOf := rankedColumn{ranks: make([]uint16, len(rows))}, make([]uint16, mostRanks)
	for value, found := range present {
		if found {
			rankOf[value] = uint16(len(c.lowest))
			c.lowest = append(c.lowest, uint32(value))
		}
	}
	c.highest = c.lowest
	for i, row := range rows {
		c.ranks[i] = rankOf[column[row]]
	}
	return c
}

func rankWide(column []uint32, rows []int32) rankedColumn {
	distinct := make([]uint32, len(rows))
	for i, row := range rows {
		distinct[i] = column[row]
	}
	slices.Sort(distinct)
	distinct = slices.Compact(distinct)
	c := rankedColumn{ranks: make([]uint16, len(rows))}
	for values := range slices.Chunk(distinct, (len(distinct)+mostRanks-1)/mostRanks) {
		c.lowest, c.highest = append(c.lowest, values[0]), append(c.highest, values[len(values)-1])
	}
	for i, row := range rows {
		rank, _ := slices.BinarySearch(c.highest, column[row])
		c.ranks[i] = uint16(rank)
	}
	return c
}

// threshold lies midway between two ranks. A scale's steps are uneven, so with one it is midway in real values.
func (c *rankedColumn) threshold(feature model.Feature, below, above int) uint32 {
	low, high := c.highest[below], c.lowest[above]
	if feature.Scale == nil {
		return low + (high-low)/2
	}
	return min(max(feature.Encode(feature.Decode(low)/2+feature.Decode(high)/2), low), high-1)
}
