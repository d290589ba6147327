package model_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"coppice/model"
	"coppice/model/networktest"
	"coppice/model/treetest"
)

func TestNetworkArithmeticByHand(t *testing.T) {
	const one = 1 << model.FractionBits
	n := &model.Network{
		Inputs: []model.Input{{Feature: 1, Edges: []uint32{10, 10, 20}}, {Feature: 0, Edges: []uint32{1}}},
		Layers: []model.Layer{
			{SumBits: 8, Shift: 1, Bits: 2, Neurons: []model.Neuron{
				{Weights: []int32{3, -1}, Multiplier: one / 2, Bias: 1},
				{Weights: []int32{-4, 9}, Multiplier: one},
			}},
			{SumBits: 16, Neurons: []model.Neuron{{Weights: []int32{1, 0}, Multiplier: one}, {Weights: []int32{0, 1}, Multiplier: one}}},
		},
	}
	for _, c := range []struct {
		row  []uint32
		want []int32
	}{
		{[]uint32{1, 9}, []int32{0, 3}},  // -0.5 rounds to 0, and 9>>1 clamps at 3
		{[]uint32{0, 10}, []int32{2, 0}}, // two edges at once; the ReLU stops -8
		{[]uint32{0, 20}, []int32{3, 0}}, // 4.5 rounds to 5
	} {
		if got := n.Outputs(nil, c.row); !slices.Equal(got, c.want) {
			t.Errorf("row %v gives %v, want %v", c.row, got, c.want)
		}
	}
}

func TestNetworksSurviveTheFileAndFaultsAreNamed(t *testing.T) {
	plain := networktest.Spec{Features: treetest.Carried(8, 8, 8, 8), Hidden: []int{3}, Heads: []int{3}}
	cascade, novelty := plain, plain
	cascade.Channels, cascade.Early, novelty.Novelty = 1, 2, true
	for _, c := range []struct {
		spec  networktest.Spec
		spoil func(n *model.Network)
		want  string
	}{
		{plain, func(n *model.Network) { n.Layers[0].Neurons[1].Multiplier *= 4 }, "layer 0: neuron 1 can overflow"},
		{plain, func(n *model.Network) { n.Layers[0].Neurons[1].Multiplier = -1 << 31 }, "can overflow"},
		{plain, func(n *model.Network) {
			n.Layers[1].Neurons[2] = model.Neuron{Weights: []int32{0, 0, 0}, Bias: 1 << 13}
		}, "score of 14 bits"},
		{plain, func(n *model.Network) { n.Layers[1].Neurons[2].Weights = nil }, "neuron 2 has 0 weights"},
		{plain, func(n *model.Network) { n.Layers[0].Neurons = nil }, "no neurons"},
		{plain, func(n *model.Network) { n.Layers[0].Shift = 8 }, "does not fit"},
		{plain, func(n *model.Network) { n.Inputs[2].Feature = 4 }, "input 2 reads feature 4"},
		{plain, func(n *model.Network) { n.Inputs[0].Edges = []uint32{2, 1} }, "edges fall"},
		{plain, func(n *model.Network) { n.Heads = []int{2} }, "heads"},
		{plain, func(n *model.Network) { n.Narrower = []*model.Network{nil} }, "narrower form 0"},
		{plain, func(n *model.Network) { n.Share = &model.Share{Layers: []int{2}} }, "share"},
		{cascade, func(n *model.Network) { n.Layers[0].Stride = 3 }, "stride"},
		{cascade, func(n *model.Network) { n.Layers[1].Neurons[0] = n.Layers[1].Neurons[3] }, "reads past packet 2"},
		{cascade, func(n *model.Network) { n.Cascade.Bins[1][1].Confidence = 0.1 }, "class 1, bin 1"},
		{novelty, func(n *model.Network) { n.Novelty.Centroids[1].Radius = 1 << 13 }, "centroid 1: radius"},
		{novelty, func(n *model.Network) { n.Novelty.Centroids[0].Point = nil }, "centroid 0 needs"},
	} {
		m, path := networktest.Draw(1, c.spec), t.TempDir()+"/model.json"
		if err := m.Save(path); err != nil {
			t.Fatal(err)
		}
		if loaded, err := model.Load(path); err != nil || !reflect.DeepEqual(loaded.Network, m.Network) {
			t.Fatalf("the network changed in its file: %v", err)
		}
		if c.spoil(m.Network); m.Validate() == nil || !strings.Contains(m.Validate().Error(), c.want) {
			t.Errorf("got %v, want an error with %q", m.Validate(), c.want)
		}
	}
}
