package scikit

import (
	"fmt"
	"math"

	"coppice/model"
	"coppice/traffic"
)

// Tie turns the mapped features of any tree model into what a switch measures,
// or into carried ones. Flow is nil unless statistics are among them.
func Tie(m *model.Model, mapping traffic.Mapping, flow *model.Flow) error {
	var names []string
	for _, feature := range m.Features {
		names = append(names, feature.Name)
	}
	if err := mapping.Check(names); err != nil {
		return err
	}
	if flow != nil {
		m.Flow = flow
	}
	for i, old := range m.Features {
		if _, mapped := mapping.Target(old.Name); !mapped {
			continue
		}
		tied, err := mapping.Feature(old.Name, m.Flow != nil)
		if err != nil {
			return err
		}
		if tied.Carried() {
			tied.Bits, tied.Scale = old.Bits, old.Scale
		} else if err := unscale(m.Tree, int32(i), old, tied); err != nil {
			return err
		}
		m.Features[i], m.Baseline = tied, nil
	}
	return m.Validate()
}

// unscale rewrites a feature's thresholds for whole numbers of the tied feature's width.
func unscale(tree *model.Tree, index int32, old, tied model.Feature) error {
	for i, node := range tree.Nodes {
		if node.Feature != index {
			continue
		}
		threshold := float64(node.Threshold)
		if old.Scale != nil {
			threshold = float64(tied.Max())
			if int(node.Threshold) < len(old.Scale.Edges) {
				threshold = math.Floor(old.Scale.Edges[node.Threshold])
			}
		}
		if threshold < 0 || threshold > float64(tied.Max()) {
			return fmt.Errorf("the tree compares %q with %v, but what it is mapped to runs from 0 to %d: is it scaled, or in other units?",
				old.Name, threshold, tied.Max())
		}
		tree.Nodes[i].Threshold = uint32(threshold)
	}
	return nil
}
