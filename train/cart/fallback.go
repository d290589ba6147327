package cart

import (
	"context"
	"slices"

	"coppice/model"
	"coppice/traffic"
)

// FallbackDepth keeps a fallback tree small, since it shares the chip with the flow's registers.
const FallbackDepth = 6

// AddFallback gives a flow model a tree for packets whose flow has no verdict,
// trained on the data's FirstPackets. The header features that it tests join the model's.
func AddFallback(ctx context.Context, m *model.Model, data *traffic.Dataset, options Options) error {
	packets := data.FirstPackets
	options.MaxDepth, options.Progress = FallbackDepth, nil
	tree, err := Fit(ctx, packets, options)
	if err != nil {
		return err
	}
	// A switch bins a flow model's features once a flow, at the deciding packet.
	baseline := model.NewBaseline(packets.Features, packets.Subset(data.Deciding).Columns)
	places := make([]int32, len(packets.Features))
	for i, used := range tree.UsedFeatures(len(places)) {
		if !used {
			continue
		}
		feature := packets.Features[i]
		for slices.ContainsFunc(m.Features, func(f model.Feature) bool { return f.Name == feature.Name }) {
			feature.Name = "packet_" + feature.Name
		}
		places[i], m.Features = int32(len(m.Features)), append(m.Features, feature)
		if m.Baseline != nil {
			m.Baseline.Histograms = append(m.Baseline.Histograms, baseline.Histograms[i])
		}
	}
	for i, node := range tree.Nodes {
		if !node.IsLeaf() {
			tree.Nodes[i].Feature = places[node.Feature]
		}
	}
	m.Fallback = tree
	return nil
}
