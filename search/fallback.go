package search

import (
	"coppice/compiler/layers"
	"coppice/search/packing"
)

// A flow model's fallback tree gets one Direct table, which lies beside the flow's registers.
const (
	fallbackPrefix = "fallback"
	fallbackRoom   = sizeUnit / 2
)

// withFallback fits the model's fallback tree into at most a quarter of the
// rules, and returns the request for the rest of the model.
func (r Request) withFallback() Request {
	layer := layers.Layer{Kind: layers.Direct, Size: 2 * fallbackRoom}
	for i, feature := range r.Model.Features {
		if feature.Flow == nil {
			layer.Features = append(layer.Features, i)
		}
	}
	layer.Features, _ = fillKey(r.Model.Features, layer.Features, narrowKeyBytes)
	room := max(1, min(fallbackRoom, r.rules()/4))
	r.fallback = &layers.Encoding{Prefix: fallbackPrefix}
	if capacity, known := r.Capacity[r.fallback.TableName(0)]; known {
		room = max(1, min(room, capacity))
	}
	source := packing.Prepare(r.Model.Fallback, r.Model.Features, r.Metric)
	packed := source.Guide(nil, packing.Deep).Pack(layers.Shape{Layers: []layers.Layer{layer}, Rounds: 1}, []int{room})
	r.fallback.Placement = &packed.Placement

	pruned := *r.Model
	pruned.Fallback, r.fallbackEntries = packed.Pruned(), packed.Figures().Entries
	if r.Model = &pruned; r.Budget.Rules > 0 {
		r.Budget.Rules = max(1, r.Budget.Rules-r.fallbackEntries)
	}
	return r
}
