package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// MaxBins is the most bins of a feature's histogram.
const MaxBins = 16

// baselineRows is the most rows that a baseline is made from. It then has each share to about 0.1%.
const baselineRows = 1 << 16

// Baseline describes the training data's distribution.
type Baseline struct {
	// Histograms has an element for each feature.
	Histograms []Histogram `json:"histograms"`
}

// Histogram counts rows by the value of one feature.
type Histogram struct {
	// Edges holds the largest value of each bin but the last.
	Edges  []uint32 `json:"edges"`
	Counts []uint64 `json:"counts"`
}

// BinOf is the bin that holds a value. A value on an edge is in the lower bin.
func BinOf(edges []uint32, value uint32) int {
	bin, _ := slices.BinarySearch(edges, value)
	return bin
}

// NewBaseline bins each feature's column at its quantiles. It returns nil if there are no rows.
func NewBaseline(features []Feature, columns [][]uint32) *Baseline {
	if len(columns) == 0 || len(columns[0]) == 0 {
		return nil
	}
	baseline := &Baseline{Histograms: make([]Histogram, len(features))}
	for i, feature := range features {
		values := sampleOf(columns[i])
		slices.Sort(values)
		edges := quantileBins(values, feature.Max())
		counts := make([]uint64, len(edges)+1)
		for _, value := range values {
			counts[BinOf(edges, value)]++
		}
		baseline.Histograms[i] = Histogram{edges, counts}
	}
	return baseline
}

// sampleOf takes a row at random from each of baselineRows even stretches, since a fixed stride could follow a period in the data.
func sampleOf(column []uint32) []uint32 {
	if len(column) <= baselineRows {
		return slices.Clone(column)
	}
	random, sample := rand.New(rand.NewPCG(1, 1)), make([]uint32, baselineRows)
	rows := int64(len(column))
	for i := range sample {
		sample[i] = column[(int64(i)*rows+random.Int64N(rows))/baselineRows]
	}
	return sample
}

// quantileBins returns the edges of the finest quantiles that fit MaxBins.
func quantileBins(sorted []uint32, limit uint32) []uint32 {
	var best []uint32
	for parts := 2; parts <= 8*MaxBins; parts++ {
		edges := []uint32{}
		for part := 1; part < parts; part++ {
			value := sorted[(len(sorted)-1)*part/parts]
			// A value that fills a part alone gets a bin alone, so that its neighbours are told from it.
			if first, _ := slices.BinarySearch(sorted, value); value > 0 && sorted[min(len(sorted)-1, first+len(sorted)/parts)] == value {
				edges = append(edges, value-1)
			}
			if value < limit {
				edges = append(edges, value)
			}
		}
		slices.Sort(edges)
		if edges = slices.Compact(edges); len(edges) >= MaxBins {
			break
		}
		best = edges
	}
	return best
}

// CheckEdges reports whether edges can divide a feature's values into bins.
func CheckEdges(feature Feature, edges []uint32) error {
	if len(edges) >= MaxBins {
		return fmt.Errorf("feature %q has %d bins, over the limit of %d", feature.Name, len(edges)+1, MaxBins)
	}
	for i, edge := range edges {
		if edge >= feature.Max() || i > 0 && edge <= edges[i-1] {
			return fmt.Errorf("feature %q has the bin edge %d, but edges must rise and stay under %d", feature.Name, edge, feature.Max())
		}
	}
	return nil
}

func (b *Baseline) validate(m *Model) error {
	if len(b.Histograms) != len(m.Features) {
		return fmt.Errorf("%d histograms for %d features", len(b.Histograms), len(m.Features))
	}
	for i, h := range b.Histograms {
		if err := CheckEdges(m.Features[i], h.Edges); err != nil {
			return err
		}
		if len(h.Counts) != len(h.Edges)+1 || slices.Max(h.Counts) == 0 {
			return fmt.Errorf("feature %q needs %d counts, not all zero", m.Features[i].Name, len(h.Edges)+1)
		}
	}
	return nil
}
