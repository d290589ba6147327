package neural

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sort"

	"coppice/model"
	"coppice/traffic"
)

const (
	topLevel = 1<<model.MaxLevelBits - 1
	// mapSample is how many values decide an input's map.
	mapSample = 50_000
)

// levelSet holds examples as the first layer reads them.
type levelSet struct {
	inputs int
	levels []uint8 // row after row
	labels [][]int16
}

func (s *levelSet) len() int { return len(s.levels) / s.inputs }

func newLevelSet(examples *traffic.Dataset, inputs []model.Input) *levelSet {
	set := &levelSet{inputs: len(inputs), levels: make([]uint8, examples.Len()*len(inputs)), labels: examples.Labels}
	for i, in := range inputs {
		for row, value := range examples.Columns[in.Feature] {
			set.levels[row*len(inputs)+i] = uint8(in.Level(value))
		}
	}
	return set
}

// spread picks up to most of so many rows, evenly.
func spread(rows, most int) []int {
	picked := make([]int, min(rows, most))
	for i := range picked {
		picked[i] = int(int64(i) * int64(rows) / int64(len(picked)))
	}
	return picked
}

// fitInputs gives each feature a map to levels. With channels above zero, features
// that far apart share one, as a convolution run packet by packet needs.
func fitInputs(examples *traffic.Dataset, channels int, shape inputShape) []model.Input {
	inputs := make([]model.Input, len(examples.Features))
	channels = cmp.Or(channels, len(inputs))
	rows := spread(examples.Len(), mapSample*channels/len(inputs))
	for channel, feature := range examples.Features[:channels] {
		var values []uint32
		for i := channel; i < len(inputs); i += channels {
			for _, row := range rows {
				values = append(values, examples.Columns[i][row])
			}
		}
		slices.Sort(values)
		edges := edgesOf(shape.curve(feature, values), feature.Max())
		for i := channel; i < len(inputs); i += channels {
			inputs[i] = model.Input{Feature: i, Edges: edges}
		}
	}
	return inputs
}

// inputShape blends two monotone maps. Ranks part the values that are common,
// whatever their scale; the logarithm keeps how far out a rare one lies.
type inputShape struct {
	rankShare float64
	// margin widens the logarithm's range on both sides, so that values beyond
	// all that training saw still get levels of their own.
	margin float64
}

// curve maps values to the range from 0 to 1, given a sorted sample.
func (s inputShape) curve(feature model.Feature, sorted []uint32) func(uint32) float64 {
	// The logarithm turns straight near zero: below the common values, and below one.
	knee := 1.0
	if small := feature.Decode(sorted[len(sorted)/10]); small > 0 {
		knee = min(knee, small)
	}
	compress := func(value uint32) float64 {
		return math.Asinh(min(max(feature.Decode(value), -1e30), 1e30) / max(knee, 1e-30))
	}
	low, high := compress(sorted[0]), compress(sorted[len(sorted)-1])
	low, high = max(low-s.margin, compress(0)), high+s.margin
	return func(value uint32) float64 {
		logarithm := 0.0
		if high > low {
			logarithm = min(max((compress(value)-low)/(high-low), 0), 1)
		}
		return s.rankShare*midRank(sorted, value) + (1-s.rankShare)*logarithm
	}
}

// midRank is the share of a sample below a value, ties counting half. It runs
// straight between neighbours, so that an unseen value is like the nearer one.
func midRank(sorted []uint32, value uint32) float64 {
	rank := func(v uint32) float64 {
		below, _ := slices.BinarySearch(sorted, v)
		upTo := sort.Search(len(sorted), func(i int) bool { return sorted[i] > v })
		return float64(below+upTo) / float64(2*len(sorted))
	}
	at, found := slices.BinarySearch(sorted, value)
	if found || at == 0 || at == len(sorted) {
		return rank(value)
	}
	left, right := sorted[at-1], sorted[at]
	return rank(left) + (rank(right)-rank(left))*float64(value-left)/float64(right-left)
}

// edgesOf cuts a rising curve into levels. Each edge is the roundest binary number
// within half a level of its place, so that a level takes few ternary entries.
func edgesOf(curve func(uint32) float64, largest uint32) []uint32 {
	reaching := func(level float64) uint64 {
		low, high := uint64(0), uint64(largest)+1
		for low < high {
			if middle := (low + high) / 2; curve(uint32(middle))*topLevel >= level {
				high = middle
			} else {
				low = middle + 1
			}
		}
		return low
	}
	edges := []uint32{}
	from := reaching(1e-9)
	for level := 1; level <= topLevel; level++ {
		to := reaching(float64(level) - 1e-9)
		if to > uint64(largest) {
			break
		}
		edges = append(edges, roundest(uint32(from), uint32(to)))
		from = to
	}
	return edges
}

// roundest is the number from low to high with the most trailing zeros.
func roundest(low, high uint32) uint32 {
	if low == 0 || low == high {
		return low
	}
	return high &^ (1<<(bits.Len32((low-1)^high)-1) - 1)
}

// centres gives the mean level of each input in a window, over all its positions.
func (s *levelSet) centres(window, stride int) []float64 {
	if stride == 0 {
		stride = window
	}
	means, rows := make([]float64, stride), spread(s.len(), mapSample)
	for _, row := range rows {
		for i, level := range s.levels[row*s.inputs:][:s.inputs] {
			means[i%stride] += float64(level) / float64(len(rows)*s.inputs/stride)
		}
	}
	return slices.Repeat(means, window/stride)
}
