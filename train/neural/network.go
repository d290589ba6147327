package neural

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
)

// matrix has a row per value and a column per example, so that gonum's inner
// loops run along the batch and not along a layer of a few neurons.
type matrix blas64.General

func newMatrix(rows, cols int) matrix {
	return matrix{Rows: rows, Cols: cols, Stride: cols, Data: make([]float64, rows*cols)}
}

func (m matrix) row(i int) []float64 { return m.Data[i*m.Cols:][:m.Cols] }

func (m matrix) rows(from, count int) blas64.General {
	return blas64.General{Rows: count, Cols: m.Cols, Stride: m.Cols, Data: m.Data[from*m.Cols:][:count*m.Cols]}
}

func (m matrix) clone() matrix {
	m.Data = slices.Clone(m.Data)
	return m
}

// layer is a dense layer or, with a stride, a convolution.
type layer struct {
	weights   matrix // a row per neuron
	bias      []float64
	stride    int
	positions int
	linear    bool
	frozen    bool
	// reach, if set, is how many of its first inputs each neuron may read.
	reach []int
	// step is what one level of each neuron is worth, once the layer is calibrated.
	step []float64
}

func (l *layer) neurons() int { return l.weights.Rows }
func (l *layer) outputs() int { return l.positions * l.neurons() }

// network is a float network on its way to a model.Network.
type network struct {
	layers []*layer
	// The first layer reads (level - centre) * step of each input in its window.
	centre, step []float64
	// bits and weightBits are zero until the network is calibrated.
	bits, weightBits int
}

// addLayer appends a layer with He's random start.
func (n *network) addLayer(random *rand.Rand, neurons, window int) *layer {
	l := &layer{weights: newMatrix(neurons, window), bias: make([]float64, neurons), positions: 1}
	for i := range l.weights.Data {
		l.weights.Data[i] = random.NormFloat64() * math.Sqrt(2/float64(window))
	}
	// A small positive bias keeps the few neurons of a narrow layer from starting dead.
	floats.AddConst(0.1, l.bias)
	n.layers = append(n.layers, l)
	return l
}

func (n *network) last() *layer { return n.layers[len(n.layers)-1] }

func (n *network) clone() *network {
	copied := *n
	copied.layers = nil
	for _, l := range n.layers {
		c := *l
		c.weights, c.bias, c.step, c.reach = l.weights.clone(), slices.Clone(l.bias), slices.Clone(l.step), slices.Clone(l.reach)
		copied.layers = append(copied.layers, &c)
	}
	return &copied
}

// inputSteps is what one level is worth for each weight of a layer's neurons.
func (n *network) inputSteps(index int) []float64 {
	if index == 0 {
		return n.step
	}
	return slices.Repeat(n.layers[index-1].step, n.layers[index-1].positions)
}

func (n *network) top() float64 { return float64(int(1)<<n.bits - 1) }
