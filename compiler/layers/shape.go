// Package layers encodes a tree as a chain of tables, each of which takes a
// packet through a whole sub-tree, called a cluster. A table is of one of three kinds:
//
//   - Direct matches the features themselves, with optimal prefix lists or ranges.
//   - Marks first turns each feature into one bit per threshold, then has a row per way out.
//   - Compare matches only the signs of sums that the table before it started,
//     whose entry held the cluster's thresholds as action data. It needs no TCAM.
package layers

import (
	"errors"
	"slices"
	"strings"

	"coppice/model"
)

// Limits of a Shape.
const (
	// MaxSlots is the most comparators. Each takes a byte of an exact key, of which Tofino hashes 16 at once.
	MaxSlots = 12
	// MaxMixes is the most actions that start comparators; a stage has 32 instructions.
	MaxMixes = 16
	// MaxMarks is the most thresholds of one feature in a Marks layer.
	MaxMarks = 32
	// MaxStates is the most clusters in one bank of a table.
	MaxStates = 1<<stateBits - 1
	// MarkRows is the room for one bank in each feature's table of a Marks layer.
	MarkRows = 256

	stateBits = 16
)

// Kind is how a layer decides.
type Kind string

// The kinds of layer. The first layer cannot be Compare, and only it can be Marks.
const (
	Direct  Kind = "direct"
	Marks   Kind = "marks"
	Compare Kind = "comparators"
)

// Layer is one table of the chain.
type Layer struct {
	Kind Kind `json:"kind"`
	// Size is the table's room, for both banks.
	Size int `json:"size"`
	// Features lists what a Direct or Marks layer can test.
	Features []int `json:"features,omitempty"`
	// Ranged lists the features that a Direct layer matches by range.
	Ranged []int `json:"ranged,omitempty"`
	// Marks is the most thresholds of each of a Marks layer's Features.
	Marks []int `json:"marks,omitempty"`
}

// Shape is all that a program of this encoding fixes.
type Shape struct {
	Layers []Layer `json:"layers"`
	// Mixes lists the ways to give each comparator a feature. A cluster picks one.
	Mixes [][]int `json:"mixes,omitempty"`
	// Rounds is how often a packet may go through the chain.
	Rounds int `json:"rounds"`
}

// Name names the shape by its kinds of layer.
func (s Shape) Name() string {
	var kinds []string
	for _, layer := range s.Layers {
		kinds = append(kinds, string(layer.Kind))
	}
	return strings.Join(slices.Compact(kinds), "+")
}

// Bit is the width of the widest feature that is matched by ternary entries.
func (s Shape) Bit(features []model.Feature) (bit int) {
	for _, layer := range s.Layers {
		for _, feature := range layer.Features {
			if !slices.Contains(layer.Ranged, feature) {
				bit = max(bit, features[feature].Bits)
			}
		}
	}
	return bit
}

// Validate checks a shape that was read from a program against a model's features.
func (s Shape) Validate(features []model.Feature) error {
	unknown := func(feature int) bool { return feature < 0 || feature >= len(features) }
	ok := len(s.Layers) > 0 && len(s.Layers) <= 64 && s.Rounds >= 1 && s.Rounds <= 255 && len(s.Mixes) <= MaxMixes
	for i, layer := range s.Layers {
		ok = ok && layer.Size >= 2 && !slices.ContainsFunc(layer.Features, unknown)
		switch layer.Kind {
		case Direct:
		case Marks:
			ok = ok && i == 0 && s.Rounds == 1 && len(layer.Marks) == len(layer.Features) &&
				!slices.ContainsFunc(layer.Marks, func(marks int) bool { return marks < 1 || marks > MaxMarks })
		default:
			ok = ok && layer.Kind == Compare && i > 0 && len(s.Mixes) > 0
		}
	}
	for _, mix := range s.Mixes {
		ok = ok && len(mix) <= MaxSlots && !slices.ContainsFunc(mix, unknown) &&
			slices.EqualFunc(mix, s.Mixes[0], func(a, b int) bool {
				return model.WordBits(features[a].Bits) == model.WordBits(features[b].Bits)
			})
	}
	if !ok {
		return errors.New("its tables are for other features")
	}
	return nil
}
