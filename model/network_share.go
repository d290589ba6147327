package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// Share is one switch's part of a network that is spread over several. The
// model's evaluator still gives the answer of the whole network.
type Share struct {
	// Layers rises. A switch with none passes sums on, acts on the verdicts
	// that reach it, and removes the header at the fabric's edge.
	Layers []int `json:"layers"`
}

// Depth is the number of layers that switches compute; a novelty network's distances are one more.
func (n *Network) Depth() int {
	if n.Novelty != nil {
		return len(n.Layers) + 1
	}
	return len(n.Layers)
}

// Share returns the model for a switch that holds some layers of a network. All
// switches must agree on every sum, so it has no narrower forms.
func (m *Model) Share(layers ...int) *Model {
	share := *m
	share.Network = m.Network.Forms()[0]
	share.Network.Share = &Share{Layers: append([]int{}, slices.Sorted(slices.Values(layers))...)}
	return &share
}

// ReadsFeatures reports whether a switch that runs the model needs its features:
// all do but those that hold only later layers of a network.
func (m *Model) ReadsFeatures() bool {
	return m.Network == nil || m.Network.Share == nil || slices.Contains(m.Network.Share.Layers, 0)
}

// TagBits is the width of a Tag.
const TagBits = 24

// Tag names a network's arithmetic in the header between switches. All its shares have the same one.
func (n *Network) Tag() uint32 {
	arithmetic := Network{Inputs: n.Inputs, Layers: n.Layers, Heads: n.Heads, Cascade: n.Cascade, Novelty: n.Novelty}
	sum := crc32.NewIEEE()
	_ = json.NewEncoder(sum).Encode(arithmetic) // a valid network encodes, and a hash takes any bytes
	return sum.Sum32() & MaxOf(TagBits)
}

func (s *Share) validate(n *Network) error {
	if len(n.Narrower) > 0 {
		return errors.New("a network that is shared out has no narrower forms")
	}
	for i, layer := range s.Layers {
		if layer < 0 || layer >= n.Depth() || i > 0 && layer <= s.Layers[i-1] {
			return fmt.Errorf("layers must rise from 0 to at most %d", n.Depth()-1)
		}
	}
	return nil
}
