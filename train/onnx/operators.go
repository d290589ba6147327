package onnx

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"coppice/model"
	"coppice/train/neural"
)

var errUnsupported = errors.New("not supported; a network may use Gemm, MatMul, Relu, arithmetic with constants, Log of its inputs, quantisation, and a last Softmax or Sigmoid")

// operand is a node's input: one of the two, or neither if it is absent.
type operand struct {
	constant *tensor
	row      *affine
}

func (g *graph) run(n node) (err error) {
	var args [3]operand
	for i, name := range n.inputs[:min(len(n.inputs), len(args))] {
		args[i] = operand{g.constants[name], g.rows[name]}
	}
	if slices.ContainsFunc(args[:], func(arg operand) bool { return arg.row != nil }) {
		g.rows[n.output], err = g.runOnRow(n, args)
	} else {
		g.constants[n.output], err = fold(n, args[0].constant, args[1].constant, args[2].constant)
	}
	return err
}

func (g *graph) runOnRow(n node, args [3]operand) (*affine, error) {
	if args[0].row == nil && (n.operator == "Add" || n.operator == "Mul") {
		args[0], args[1] = args[1], args[0]
	}
	row := args[0].row
	if row == nil || args[1].row != nil || args[2].row != nil {
		return nil, errUnsupported
	}
	switch n.operator {
	case "Identity", "Dropout", "Flatten", "DequantizeLinear":
		return row, nil
	case "Cast":
		if !slices.Contains([]float64{typeFloat, typeDouble, typeUint8, typeInt8}, n.number("to", 0)) {
			return nil, errUnsupported
		}
		return row, nil
	case "QuantizeLinear":
		return g.quantise(row, args[2].constant)
	}
	if row.squashed {
		return nil, errors.New("nothing may follow a Softmax or a Sigmoid: hidden layers use Relu")
	}
	if n.operator == "Sigmoid" && len(row.neurons) > 1 {
		return nil, errors.New("a Sigmoid must be a head of one value: hidden layers use Relu, and each yes-or-no task needs an output of its own")
	}
	switch n.operator {
	case "Softmax", "LogSoftmax", "Sigmoid":
		return &affine{depth: row.depth, neurons: row.neurons, squashed: true}, nil
	case "Relu":
		return g.rectify(row)
	case "Log":
		return g.logarithm(row)
	case "Add", "Sub", "Mul", "Div":
		return elementwise(n.operator, row, args[1].constant)
	case "Gemm", "MatMul":
		return multiply(n, row, args[1].constant, args[2].constant)
	}
	return nil, errUnsupported
}

// quantise leaves rounding to Coppice's own quantiser. But a range that starts at
// zero clamps as a Relu does, and exporters then leave the Relu out.
func (g *graph) quantise(row *affine, zero *tensor) (*affine, error) {
	lowest := zero == nil || zero.element == typeUint8 && firstOr(zero.values, 0) == 0 || zero.element == typeInt8 && firstOr(zero.values, 0) == math.MinInt8
	if lowest && !row.squashed && !row.isInput() {
		return g.rectify(row)
	}
	return row, nil
}

// isInput reports whether each value depends on its own input alone.
func (a *affine) isInput() bool {
	for i, neuron := range a.neurons {
		if len(neuron.Weights) != i+1 || floats.Norm(neuron.Weights[:i], 1) != 0 {
			return false
		}
	}
	return a.depth == 0
}

// rectify adds the row to the next layer, beside the neurons of other branches.
func (g *graph) rectify(row *affine) (*affine, error) {
	if row.rectified {
		return row, nil
	}
	if row.depth == len(g.net.Layers) {
		g.net.Layers = append(g.net.Layers, nil)
	}
	first := len(g.net.Layers[row.depth])
	if first+len(row.neurons) > model.MaxLayerWidth || row.depth+1 >= model.MaxLayers {
		return nil, fmt.Errorf("a network has at most %d layers of %d neurons", model.MaxLayers, model.MaxLayerWidth)
	}
	g.net.Layers[row.depth] = append(g.net.Layers[row.depth], row.neurons...)
	return identity(row.depth+1, first, len(row.neurons)), nil
}

// logarithm becomes the inputs' maps, so nothing else may go on reading the raw inputs.
func (g *graph) logarithm(row *affine) (*affine, error) {
	if !row.isInput() || len(row.neurons) != len(g.net.Maps) || len(g.net.Layers) > 0 || g.net.Maps[0] != nil {
		return nil, errUnsupported
	}
	for i, neuron := range row.neurons {
		if neuron.Weights[i] <= 0 {
			return nil, errors.New("the logarithm must rise with its input")
		}
		g.net.Maps[i] = func(x float64) float64 { return math.Log(neuron.Weights[i]*x + neuron.Bias) }
	}
	clear(g.rows)
	return identity(0, 0, len(row.neurons)), nil
}

// along gives a constant's value for each of so many places.
func along(t *tensor, count int) ([]float64, error) {
	switch {
	case t == nil:
		return nil, errDamaged
	case len(t.values) == 1:
		return slices.Repeat(t.values, count), nil
	case len(t.values) != count:
		return nil, fmt.Errorf("it takes %d values but is given %d: does the number of features match the network's inputs?", len(t.values), count)
	}
	return t.values, nil
}

func elementwise(operator string, row *affine, t *tensor) (*affine, error) {
	values, err := along(t, len(row.neurons))
	if err != nil {
		return nil, err
	}
	result := &affine{depth: row.depth}
	for i, neuron := range row.neurons {
		change := map[string]struct{ scale, shift float64 }{"Add": {1, values[i]}, "Sub": {1, -values[i]}, "Mul": {values[i], 0}, "Div": {1 / values[i], 0}}[operator]
		weights := floats.ScaleTo(make([]float64, len(neuron.Weights)), change.scale, neuron.Weights)
		result.neurons = append(result.neurons, neural.FloatNeuron{Weights: weights, Bias: neuron.Bias*change.scale + change.shift})
	}
	return result, nil
}

func multiply(n node, row *affine, matrix, bias *tensor) (*affine, error) {
	if matrix == nil || len(matrix.dims) != 2 || n.number("transA", 0) != 0 {
		return nil, errUnsupported
	}
	inputs, outputs, inputStride, outputStride := matrix.dims[0], matrix.dims[1], matrix.dims[1], 1
	if n.number("transB", 0) != 0 {
		inputs, outputs, inputStride, outputStride = outputs, inputs, 1, outputs
	}
	if inputs != len(row.neurons) {
		return nil, fmt.Errorf("it takes %d values but is given %d: does the number of features match the network's inputs?", inputs, len(row.neurons))
	}
	if outputs < 1 || outputs > model.MaxLayerWidth {
		return nil, fmt.Errorf("a layer has 1 to %d neurons, not %d", model.MaxLayerWidth, outputs)
	}
	if bias == nil {
		bias = &tensor{values: []float64{0}}
	}
	biases, err := along(bias, outputs)
	if err != nil {
		return nil, err
	}
	result, alpha, beta := &affine{depth: row.depth}, n.number("alpha", 1), n.number("beta", 1)
	for j := range outputs {
		total := neural.FloatNeuron{Bias: beta * biases[j]}
		for i, neuron := range row.neurons {
			addScaled(&total, alpha*matrix.values[i*inputStride+j*outputStride], neuron)
		}
		result.neurons = append(result.neurons, total)
	}
	return result, nil
}

func addScaled(total *neural.FloatNeuron, factor float64, neuron neural.FloatNeuron) {
	total.Weights = append(total.Weights, make([]float64, max(len(neuron.Weights)-len(total.Weights), 0))...)
	floats.AddScaled(total.Weights[:len(neuron.Weights)], factor, neuron.Weights)
	total.Bias += factor * neuron.Bias
}
