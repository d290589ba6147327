package neural

import (
	"coppice/compiler/prefix"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
)

// source is where a layer finds one of its inputs, and how the level follows from it.
type source struct {
	input    int
	key      program.Ref
	patterns []pattern
	// room is the most patterns that a model of the same shape may have.
	room int
	// from is the layer whose sum the key is, or nil for a feature.
	from *model.Layer
}

// pattern gives the level of the values that it matches.
type pattern struct {
	match program.Match
	level int32
	// rest marks the pattern for all that no other matches.
	rest bool
}

func appendSpan(patterns []pattern, span prefix.Span, width int, level int32) []pattern {
	for part := range span.Expand() {
		patterns = append(patterns, pattern{match: part.Ternary(width), level: level})
	}
	return patterns
}

func featurePatterns(in model.Input, width int) []pattern {
	var patterns []pattern
	low := uint32(0)
	for level, edge := range in.Edges {
		if edge > low {
			patterns, low = appendSpan(patterns, prefix.Span{Low: low, High: edge - 1}, width, int32(level)), edge
		}
	}
	return appendSpan(patterns, prefix.Span{Low: low, High: model.MaxOf(width)}, width, int32(len(in.Edges)))
}

// sumPatterns requantises a layer's sum. Unless they must be disjoint, one pattern takes all that clamps at the top.
func sumPatterns(layer *model.Layer, disjoint bool) []pattern {
	zero := uint32(1) << (layer.SumBits - 1)
	patterns := appendSpan(nil, prefix.Span{High: zero - 1}, layer.SumBits, 0)
	for level := range uint32(layer.Top()) {
		span := prefix.Span{Low: zero + level<<layer.Shift, High: zero + (level+1)<<layer.Shift - 1}
		patterns = appendSpan(patterns, span, layer.SumBits, int32(level))
	}
	if !disjoint {
		return append(patterns, pattern{level: layer.Top(), rest: true})
	}
	span := prefix.Span{Low: zero + uint32(layer.Top())<<layer.Shift, High: model.MaxOf(layer.SumBits)}
	return appendSpan(patterns, span, layer.SumBits, layer.Top())
}

// InputRows is the least Mapping.InputRows for a model, rounded up so that a
// retrained one is likely to fit too.
func InputRows(m *model.Model) int {
	if !m.ReadsFeatures() {
		return 0 // so that other input maps do not reload the switches of later layers
	}
	most := 0
	for _, in := range m.Network.Inputs {
		most = max(most, len(featurePatterns(in, m.Features[in.Feature].Bits)))
	}
	return (most + resources.TCAMRows - 1) / resources.TCAMRows * resources.TCAMRows
}

func (p *Part) featureSource(input int, key program.Ref) source {
	in := p.net.Inputs[input]
	width := p.b.Model.Features[in.Feature].Bits
	room := int(min(int64(p.mapping.InputRows), int64(1)<<width))
	return source{input: input, key: key, patterns: featurePatterns(in, width), room: room}
}

// sources lists a layer's inputs, given the sums of the layer before.
func (p *Part) sources(index int, sums vector) []source {
	var sources []source
	if index == 0 {
		for i, in := range p.net.Inputs {
			sources = append(sources, p.featureSource(i, p.b.FeatureKey(in.Feature, program.Ternary).Field))
		}
		return sources
	}
	return p.sumSources(&p.net.Layers[index-1], sums, len(p.net.Tops(index)))
}

func (p *Part) sumSources(from *model.Layer, sums vector, count int) []source {
	sources, patterns := make([]source, count), sumPatterns(from, p.tag != nil)
	for i := range sources {
		sources[i] = source{input: i, key: sums.sum(i), patterns: patterns, room: len(patterns), from: from}
	}
	return sources
}
