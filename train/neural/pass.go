package neural

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
)

// pass holds one batch's values and gradients.
type pass struct {
	net *network
	// rounding makes the forward pass round as the switch will. Gradients pass straight through it.
	rounding bool
	// values[0] is the input and values[i+1] the output of layer i; slopes holds their gradients.
	values, slopes []matrix
	weights        []matrix
	weightSlopes   []matrix
	biasSlopes     [][]float64
	// onSlope, if set, sees the gradient of each layer's output before its activation masks it.
	onSlope func(layer int, slope matrix)
}

func newPass(net *network, inputs, batch int) *pass {
	p := &pass{net: net, values: []matrix{newMatrix(inputs, batch)}, slopes: []matrix{{}}}
	for _, l := range net.layers {
		p.values = append(p.values, newMatrix(l.outputs(), batch))
		p.slopes = append(p.slopes, newMatrix(l.outputs(), batch))
		p.weights = append(p.weights, l.weights.clone())
		p.weightSlopes = append(p.weightSlopes, newMatrix(l.weights.Rows, l.weights.Cols))
		p.biasSlopes = append(p.biasSlopes, make([]float64, l.neurons()))
	}
	return p
}

func (p *pass) output() matrix      { return p.values[len(p.values)-1] }
func (p *pass) outputSlope() matrix { return p.slopes[len(p.slopes)-1] }

// forward runs the network on some rows of a set, as many as the pass was made for.
func (p *pass) forward(set *levelSet, rows []int) {
	for i := range set.inputs {
		values, at := p.values[0].row(i), i%len(p.net.centre)
		centre, step := p.net.centre[at], p.net.step[at]
		for column, row := range rows {
			values[column] = (float64(set.levels[row*set.inputs+i]) - centre) * step
		}
	}
	for index := range p.net.layers {
		p.loadWeights(index)
		p.forwardLayer(index)
	}
}

func (p *pass) loadWeights(index int) {
	weights := p.weights[index]
	copy(weights.Data, p.net.layers[index].weights.Data)
	if !p.rounding {
		return
	}
	steps := p.net.inputSteps(index)
	for j := range weights.Rows {
		row := weights.row(j)
		unit := weightUnit(row, steps, p.net.weightBits)
		for i, weight := range row {
			row[i] = math.RoundToEven(weight*steps[i]/unit) * unit / steps[i]
		}
	}
}

func (p *pass) forwardLayer(index int) {
	l, in, out := p.net.layers[index], p.values[index], p.values[index+1]
	for position := range l.positions {
		blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, blas64.General(p.weights[index]),
			in.rows(position*l.stride, l.weights.Cols), 0, out.rows(position*l.neurons(), l.neurons()))
	}
	for i := range out.Rows {
		values, j := out.row(i), i%l.neurons()
		floats.AddConst(l.bias[j], values)
		if l.linear {
			continue
		}
		ceiling := p.ceiling(l, j)
		for column, value := range values {
			values[column] = min(max(value, 0), ceiling)
		}
	}
	if p.rounding && !l.linear {
		p.roundLevels(l, out)
	}
}

func (p *pass) ceiling(l *layer, neuron int) float64 {
	if l.step == nil {
		return math.Inf(1)
	}
	return l.step[neuron] * p.net.top()
}

// roundLevels keeps a value that rounds to either end just inside it, so that
// backward can still tell it from one that was clamped.
func (p *pass) roundLevels(l *layer, out matrix) {
	const inside = 1e-9
	top := p.net.top()
	for i := range out.Rows {
		values, step := out.row(i), l.step[i%l.neurons()]
		ceiling, perStep := step*top, 1/step
		for column, value := range values {
			if value > 0 && value < ceiling {
				values[column] = min(max(math.RoundToEven(value*perStep), inside), top-inside) * step
			}
		}
	}
}

// backward turns the output's gradient into those of the weights and biases.
func (p *pass) backward() {
	for index, l := range slices.Backward(p.net.layers) {
		if l.frozen {
			return
		}
		if p.onSlope != nil {
			p.onSlope(index, p.slopes[index+1])
		}
		p.backwardLayer(index)
	}
}

func (p *pass) backwardLayer(index int) {
	l, slope := p.net.layers[index], p.slopes[index+1]
	clear(p.biasSlopes[index])
	for i := range slope.Rows {
		slopes, j := slope.row(i), i%l.neurons()
		if !l.linear {
			ceiling := p.ceiling(l, j)
			for column, value := range p.values[index+1].row(i) {
				if value <= 0 || value >= ceiling {
					slopes[column] = 0
				}
			}
		}
		p.biasSlopes[index][j] += floats.Sum(slopes)
	}
	clear(p.weightSlopes[index].Data)
	for position := range l.positions {
		blas64.Gemm(blas.NoTrans, blas.Trans, 1, slope.rows(position*l.neurons(), l.neurons()),
			p.values[index].rows(position*l.stride, l.weights.Cols), 1, blas64.General(p.weightSlopes[index]))
	}
	for j, reach := range l.reach {
		clear(p.weightSlopes[index].row(j)[reach:])
	}
	// Only a first layer is a convolution, and its input needs no gradient.
	if index > 0 {
		blas64.Gemm(blas.Trans, blas.NoTrans, 1, blas64.General(p.weights[index]), blas64.General(slope), 0, blas64.General(p.slopes[index]))
	}
}

// run gives every layer's values for some rows.
func (n *network) run(set *levelSet, rows []int) *pass {
	p := newPass(n, set.inputs, len(rows))
	p.forward(set, rows)
	return p
}
