package search

import (
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/layers"
	"coppice/internal/parallel"
	"coppice/search/packing"
)

// Normally a plan takes half of each table, and leaves half for the next. One
// that takes more is installed through a smaller pruning, so it must earn that
// by this much reward; an eighth of each table is kept for the step.
const crowdingGain = 0.005

// held packs the tree into the shape that the device has.
func (s *layerSearch) held() (*Result, error) {
	shape, ok := compiler.ShapeOf[layers.Shape](s.Shape, treePrefix)
	if !ok {
		return nil, errOtherShape
	}
	if err := shape.Validate(s.Model.Features); err != nil {
		return nil, fmt.Errorf("%w: %w", errOtherShape, err)
	}
	best, ok := s.fill(shape, 4)
	if !ok {
		return nil, fmt.Errorf("%w: the device's tables have no room left", ErrNoFit)
	}
	if !best.whole && !best.trimmed {
		if crowded, _ := s.fill(shape, 7); crowded.Reward > best.Reward+crowdingGain {
			best = crowded
		}
	}
	result, err := s.choose(s.ctx, []draft{best.draft})
	if err == nil {
		result.Unbeatable = best.whole && !best.trimmed && best.Rounds == 1
	}
	return result, err
}

// fill returns the best packing that takes so many eighths of each table.
func (s *layerSearch) fill(shape layers.Shape, eighths int) (best trial, ok bool) {
	room, names := make([]int, len(shape.Layers)), s.encoding(nil)
	for i, layer := range shape.Layers {
		room[i] = layer.Size * eighths / 8
		if capacity, known := s.Capacity[names.TableName(i)]; known {
			room[i] = max(0, min(room[i], capacity))
		}
	}
	if room[0] == 0 {
		return trial{}, false
	}
	wastes := []packing.Waste{packing.Deep, packing.Lean}
	trials := make([]trial, len(wastes)*min(shape.Rounds, s.rounds()))
	parallel.For(len(trials), func(i int) {
		fewer := shape
		fewer.Rounds = 1 + i/len(wastes)
		packed := s.source.Guide(shape.Mixes, wastes[i%len(wastes)]).Pack(fewer, room)
		packed.Shape = shape
		trials[i] = s.trial(packed, packed.Figures())
	})
	return slices.MinFunc(trials, func(a, b trial) int { return betterFirst(a.Summary, b.Summary) }), true
}
