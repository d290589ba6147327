package model

import (
	"fmt"
	"math"
	"slices"
)

// Scale maps real values to a feature's integers and keeps their order: a
// value becomes the number of edges below it.
type Scale struct {
	Edges []float64 `json:"edges"`
}

// Encode is the feature's integer for a real value. NaN counts as the lowest
// value, and a value outside the feature's range as the nearest end.
func (f Feature) Encode(value float64) uint32 {
	if math.IsNaN(value) {
		return 0
	}
	if f.Scale == nil {
		return uint32(min(max(math.Round(value), 0), float64(f.Max())))
	}
	below, _ := slices.BinarySearch(f.Scale.Edges, value)
	return uint32(below)
}

// Decode is a finite real value that Encode maps to the integer, or to the nearest one in use.
func (f Feature) Decode(code uint32) float64 {
	if f.Scale == nil || len(f.Scale.Edges) == 0 {
		return float64(code)
	}
	edges := f.Scale.Edges
	switch {
	case code == 0:
		return edges[0]
	case int(code) >= len(edges):
		return math.Nextafter(edges[len(edges)-1], math.MaxFloat64)
	}
	low, high := edges[code-1], edges[code]
	if middle := low/2 + high/2; middle > low {
		return middle
	}
	return high
}

func (s *Scale) validate(bits int) error {
	if uint64(len(s.Edges)) > uint64(MaxOf(bits)) {
		return fmt.Errorf("%d edges do not fit %d bits", len(s.Edges), bits)
	}
	for i, edge := range s.Edges {
		if math.IsNaN(edge) || math.IsInf(edge, 0) || i > 0 && edge <= s.Edges[i-1] {
			return fmt.Errorf("edge %d is %v, but edges must be finite and rise", i, edge)
		}
	}
	return nil
}
