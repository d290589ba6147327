package model

import (
	"slices"
	"testing"
)

func TestBaselineBinsAtQuantiles(t *testing.T) {
	const rows = 200_000
	features := []Feature{{Name: "even", Bits: 32}, {Name: "constant", Bits: 8}, {Name: "flag", Bits: 1}, {Name: "periodic", Bits: 8}}
	columns := make([][]uint32, len(features))
	for row := range uint32(rows) {
		for i, value := range []uint32{row * row / 16, 64, 1, row % 3} {
			columns[i] = append(columns[i], value)
		}
	}
	baseline := NewBaseline(features, columns)
	if err := baseline.validate(&Model{Features: features}); err != nil {
		t.Fatal(err)
	}
	if even := baseline.Histograms[0].Counts; len(even) != MaxBins || slices.Max(even)-slices.Min(even) > 8 {
		t.Errorf("distinct values fill the bins with %v", even)
	}
	for i, want := range map[int][]uint32{1: {63, 64}, 2: {0}, 3: {0, 1, 2}} {
		if got := baseline.Histograms[i].Edges; !slices.Equal(got, want) {
			t.Errorf("%s has edges %v, want %v", features[i].Name, got, want)
		}
	}
	if thirds := baseline.Histograms[3].Counts[:3]; slices.Min(thirds) < baselineRows*32/100 {
		t.Errorf("the sample follows the data's period: %v", thirds)
	}
}

func TestInconsistentBaselinesAreRefused(t *testing.T) {
	m := &Model{Features: []Feature{{Name: "ttl", Bits: 8}}}
	for name, histograms := range map[string][]Histogram{
		"missing":        nil,
		"falling edges":  {{[]uint32{5, 4}, []uint64{1, 1, 1}}},
		"edge too large": {{[]uint32{255}, []uint64{1, 1}}},
		"too few counts": {{[]uint32{5}, []uint64{1}}},
		"no rows":        {{[]uint32{5}, []uint64{0, 0}}},
	} {
		if (&Baseline{histograms}).validate(m) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
