package replay

import (
	"context"
	"errors"
	"slices"

	"coppice/agent/drift"
	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/model"
	"coppice/traffic"
)

// Thesis is the thesis's detector, set up for one input.
type Thesis struct {
	// Plan holds the detector alone, with every feature carried.
	Plan *compiler.Plan
	// Input holds the rows of the file, even if that is a capture.
	Input *Input

	threshold uint32
}

// NewThesis divides the range that each of a model's features has in a file into bins of equal width.
func NewThesis(m *model.Model, path string, bins int, window, threshold uint32) (*Thesis, error) {
	file := traffic.Input{Paths: []string{path}}
	rows, err := traffic.ReadFor(m, file)
	if err != nil {
		return nil, err
	}
	if rows.Len() == 0 {
		return nil, errors.New("the input has no row, packet or flow that the model is for")
	}
	carried := &model.Model{Packets: m.Packets, Tasks: m.Tasks[:1]}
	detector := histogram.Thesis{Bins: bins, Window: window, Threshold: threshold}
	for i, original := range m.Features {
		feature, edges := equalBins(original, rows, i, bins)
		carried.Features, detector.Edges = append(carried.Features, feature), append(detector.Edges, edges)
	}
	if rows.Ranges != nil {
		if rows, err = traffic.ReadFor(carried, file); err != nil {
			return nil, err
		}
	}
	return &Thesis{
		Plan:  compiler.Assemble(carried, compiler.Frame{Bare: true}, detector),
		Input: &Input{Model: carried, Table: rows, Notes: rows.Notes}, threshold: threshold,
	}, nil
}

// equalBins returns a carried feature and its edges. A table's feature gets
// a scale with a step at each edge, so that no real value crosses one by rounding.
func equalBins(original model.Feature, rows *traffic.Dataset, column, bins int) (feature model.Feature, edges []uint32) {
	feature = model.Feature{Name: original.Name, Bits: 32}
	if rows.Ranges == nil {
		for _, edge := range equalSteps(float64(slices.Min(rows.Columns[column])), float64(slices.Max(rows.Columns[column])), bins) {
			edges = append(edges, min(uint32(edge), feature.Max()-1))
		}
		return feature, slices.Compact(edges)
	}
	steps := equalSteps(rows.Ranges[column][0], rows.Ranges[column][1], bins)
	feature.Scale = &model.Scale{Edges: slices.Clone(steps)}
	if original.Scale != nil {
		feature.Scale.Edges = slices.Compact(slices.Sorted(slices.Values(slices.Concat(steps, original.Scale.Edges))))
	}
	for _, step := range steps {
		edges = append(edges, feature.Encode(step))
	}
	return feature, edges
}

func equalSteps(low, high float64, bins int) (steps []float64) {
	for bin := 1; bin < bins; bin++ {
		steps = append(steps, low+float64((high-low)/float64(bins)*float64(bin)))
	}
	return slices.Compact(steps)
}

// Run passes on each whole window, as the target's data plane judged it.
func (t *Thesis) Run(ctx context.Context, target Target, each func(drift.Window) error) error {
	return target.Run(ctx, t.Input, func(echo []uint32) error {
		echo = echo[len(echo)-len(histogram.ThesisEcho):]
		closed, index, distance, alarm := echo[0], echo[1], echo[2], echo[3]
		if closed == 0 {
			return nil
		}
		verdict := drift.Verdict{State: drift.Steady, Distance: float64(distance), Threshold: float64(t.threshold), Drift: alarm == 1}
		if index == 0 {
			verdict.State, verdict.Distance = drift.NoVerdict, 0
		} else if verdict.Drift {
			verdict.State = drift.Drifted
		}
		return each(drift.Window{Format: drift.Format, Index: int(index), Verdict: verdict})
	})
}
