package model

import (
	"math/bits"
	"slices"
	"sort"
	"strconv"
)

// Limits of a network.
const (
	MaxLayers     = 16
	MaxLayerWidth = 1024
	MaxVariants   = 32
	MaxWeight     = 255
	MaxLevelBits  = 8
	MinSumBits    = 8
	MaxSumBits    = 16
	// FractionBits is how many bits of a Multiplier lie after the point.
	FractionBits = 14
)

// Network is a quantised neural network. Each product is rounded by itself, so
// that a table entry can hold it, and no sum is wider than 16 bits, so that one
// 32-bit addition serves two neurons or more.
type Network struct {
	Inputs []Input `json:"inputs,omitempty"`
	Layers []Layer `json:"layers"`
	// Heads holds the number of classes of each task. The last layer's sums are
	// their scores, task after task; the largest wins, and the first of equals.
	Heads []int `json:"heads"`

	// At most one of Cascade and Novelty is set, and then there is one task.
	Cascade *Cascade `json:"cascade,omitempty"`
	Novelty *Novelty `json:"novelty,omitempty"`

	// Share, if set, limits a switch to some of the layers.
	Share *Share `json:"share,omitempty"`

	// Quality is the mean over the tasks on held-out rows.
	Quality map[Metric]float64 `json:"quality,omitempty"`
	// Unlabelled says that Quality is agreement with the float network from which this one was imported.
	Unlabelled bool `json:"unlabelled,omitempty"`
	// Narrower holds cheaper forms of the network, for switches that it does not fit.
	// They read its Inputs and have none of their own.
	Narrower []*Network `json:"narrower,omitempty"`
}

// Input maps a feature to a level, in order.
type Input struct {
	Feature int `json:"feature"`
	// Edges never fall. A value's level is the number of edges at or below it.
	Edges []uint32 `json:"edges"`
}

// Level maps a feature's value.
func (in Input) Level(value uint32) int32 {
	return int32(sort.Search(len(in.Edges), func(i int) bool { return in.Edges[i] > value }))
}

// Layer turns levels into sums, and sums into the next layer's levels.
type Layer struct {
	Neurons []Neuron `json:"neurons"`
	// Stride makes the layer a convolution: its neurons read a window of the levels,
	// which moves on by Stride, and give their sums for each position in turn.
	Stride int `json:"stride,omitempty"`
	// SumBits is the signed width that holds every sum, whatever the levels are.
	SumBits int `json:"sum_bits"`
	// A sum's level is the sum shifted right by Shift and clamped to Bits unsigned
	// bits. A layer of scores has neither.
	Shift int `json:"shift,omitempty"`
	Bits  int `json:"bits,omitempty"`
}

// Neuron adds a term for each level that it reads to its Bias.
type Neuron struct {
	Weights    []int32 `json:"weights"`
	Multiplier int32   `json:"multiplier"`
	Bias       int32   `json:"bias"`
}

// Term is the weight of an input times its level and the multiplier, rounded.
func (n *Neuron) Term(input int, level int32) int32 {
	return (n.Weights[input]*n.Multiplier*level + 1<<(FractionBits-1)) >> FractionBits
}

// Window is the number of levels that each neuron reads.
func (l *Layer) Window() int { return len(l.Neurons[0].Weights) }

// Positions is the number of windows in so many levels.
func (l *Layer) Positions(levels int) int {
	if l.Stride == 0 {
		return 1
	}
	return (levels-l.Window())/l.Stride + 1
}

// Top is the largest level that the layer gives.
func (l *Layer) Top() int32 { return 1<<l.Bits - 1 }

// Level requantises a sum. Clamping at zero is the ReLU.
func (l *Layer) Level(sum int32) int32 { return min(max(sum>>l.Shift, 0), l.Top()) }

func (l *Layer) appendSums(sums, levels []int32) []int32 {
	for position := range l.Positions(len(levels)) {
		window := levels[position*l.Stride:][:l.Window()]
		for j := range l.Neurons {
			neuron := &l.Neurons[j]
			sum := neuron.Bias
			for i, level := range window {
				sum += neuron.Term(i, level)
			}
			sums = append(sums, sum)
		}
	}
	return sums
}

// Outputs appends to out what the last layer gives for a row: scores or, for novelty, levels.
func (n *Network) Outputs(out []int32, row []uint32) []int32 {
	var a, b [96]int32
	values, spare := a[:0], b[:0]
	for _, in := range n.Inputs {
		values = append(values, in.Level(row[in.Feature]))
	}
	for i := range n.Layers {
		layer := &n.Layers[i]
		values, spare = layer.appendSums(spare[:0], values), values
		if layer.Bits > 0 {
			for j, sum := range values {
				values[j] = layer.Level(sum)
			}
		}
	}
	return append(out, values...)
}

// Evaluate writes each task's class into classes.
func (n *Network) Evaluate(row []uint32, classes []int) {
	var buffer [32]int32
	outputs := n.Outputs(buffer[:0], row)
	switch {
	case n.Novelty != nil:
		classes[0] = n.Novelty.Classify(outputs)
	case n.Cascade != nil:
		classes[0], _ = n.Cascade.Classify(outputs)
	default:
		for task, count := range n.Heads {
			classes[task], outputs = Winner(outputs[:count]), outputs[count:]
		}
	}
}

// Winner is the place of the largest score, the first of equals.
func Winner(scores []int32) int { return slices.Index(scores, slices.Max(scores)) }

// ClassBits is the room that a sum leaves beside a score of one of so many
// classes: enough for a class's number, or for the difference of two scores.
func ClassBits(classes int) int { return max(1, bits.Len(uint(classes-1))) }

// Forms lists the network and its narrower forms, each standing alone.
func (n *Network) Forms() []*Network {
	whole := *n
	whole.Narrower = nil
	forms := []*Network{&whole}
	for _, narrower := range n.Narrower {
		form := *narrower
		form.Inputs = n.Inputs
		forms = append(forms, &form)
	}
	return forms
}

// Tops lists the largest value of each level that a layer reads.
// The layer after the last stands for what reads the network's outputs.
func (n *Network) Tops(layer int) []int32 {
	tops := make([]int32, len(n.Inputs))
	for i, in := range n.Inputs {
		tops[i] = int32(len(in.Edges))
	}
	for i := range n.Layers[:layer] {
		tops = n.Layers[i].tops(len(tops))
	}
	return tops
}

func (l *Layer) tops(levels int) []int32 {
	return slices.Repeat([]int32{l.Top()}, l.Positions(levels)*len(l.Neurons))
}

// Describe gives the widths of the layers and of their levels, as in "7-8-8-4, 5 bits".
func (n *Network) Describe() string {
	text := strconv.Itoa(len(n.Inputs))
	for _, layer := range n.Layers {
		if text += "-"; layer.Stride > 0 {
			text += strconv.Itoa(layer.Positions(len(n.Inputs))) + "x"
		}
		text += strconv.Itoa(len(layer.Neurons))
	}
	if bits := n.Layers[0].Bits; bits > 0 {
		text += ", " + strconv.Itoa(bits) + " bits"
	}
	return text
}
