package neural

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"coppice/model"
)

// calibrationRows is how many examples decide the ranges of levels.
const calibrationRows = 2048

// weightUnit is what a weight of one is worth, per level of its input.
func weightUnit(weights, steps []float64, bits int) float64 {
	largest := 1e-12
	for i, weight := range weights {
		largest = max(largest, math.Abs(weight*steps[i]))
	}
	return largest / float64(int(1)<<(bits-1)-1)
}

// calibrate gives each hidden neuron the step with which its levels lose least.
func (n *network) calibrate(set *levelSet, bits, weightBits int) {
	p := n.run(set, spread(set.len(), calibrationRows))
	n.bits, n.weightBits = bits, weightBits
	for index, l := range n.layers {
		if l.linear {
			continue
		}
		l.step = make([]float64, l.neurons())
		for j := range l.step {
			l.step[j] = bestStep(p.valuesOf(index, j), n.top())
		}
	}
}

// valuesOf lists a neuron's outputs at all its positions.
func (p *pass) valuesOf(index, neuron int) []float64 {
	l := p.net.layers[index]
	var values []float64
	for position := range l.positions {
		values = append(values, p.values[index+1].row(position*l.neurons()+neuron)...)
	}
	return values
}

func bestStep(values []float64, top float64) float64 {
	largest := max(floats.Max(values), 1e-3)
	best, least := 0.0, math.Inf(1)
	for share := 1.0; share > 0.2; share *= 0.9 {
		step, lost := share*largest/top, 0.0
		for _, value := range values {
			miss := value - min(math.Round(value/step), top)*step
			lost += miss * miss
		}
		if lost < least {
			best, least = step, lost
		}
	}
	return best
}

// prune keeps a share of each hidden layer, if that leaves the fewest outputs: the neurons whose variation moves
// the next layer most. The mean of each dropped one goes into the next layer's biases.
func (n *network) prune(set *levelSet, share float64, fewest int) {
	for index, l := range n.layers[:len(n.layers)-1] {
		next, p := n.layers[index+1], n.run(set, spread(set.len(), calibrationRows))
		means, worth, order := make([]float64, l.neurons()), make([]float64, l.neurons()), make([]int, l.neurons())
		for j := range worth {
			means[j], worth[j] = stat.PopMeanVariance(p.valuesOf(index, j), nil)
			pull := 0.0
			for i := j; i < len(next.weights.Data); i += l.neurons() {
				pull += next.weights.Data[i] * next.weights.Data[i]
			}
			worth[j] *= -pull
		}
		floats.ArgsortStable(worth, order)
		kept := order[:max(int(math.Ceil(share*float64(len(order)))), min((fewest+l.positions-1)/l.positions, len(order)))]
		l.keep(next, kept, means)
	}
}

func (l *layer) keep(next *layer, kept []int, means []float64) {
	weights, bias := newMatrix(len(kept), l.weights.Cols), make([]float64, len(kept))
	for to, from := range kept {
		copy(weights.row(to), l.weights.row(from))
		bias[to] = l.bias[from]
	}
	onward := newMatrix(next.neurons(), l.positions*len(kept))
	for j := range next.neurons() {
		for i, weight := range next.weights.row(j) {
			if to := slices.Index(kept, i%l.neurons()); to >= 0 {
				onward.row(j)[i/l.neurons()*len(kept)+to] = weight
			} else {
				next.bias[j] += weight * means[i%l.neurons()]
			}
		}
	}
	for j, reach := range next.reach {
		next.reach[j] = reach / l.neurons() * len(kept)
	}
	l.weights, l.bias, next.weights = weights, bias, onward
}

// quantise rounds a calibrated network. groups lists how many scores share a unit
// and scoreBits how wide each may be; units returns what a score of one is worth.
func (n *network) quantise(inputs []model.Input, sumBits int, groups, scoreBits []int) (q *model.Network, units []float64) {
	q = &model.Network{Inputs: inputs}
	for index, l := range n.layers {
		tops := q.Tops(index)
		if l.linear {
			var scores model.Layer
			scores, units = n.quantiseScores(index, tops, groups, scoreBits)
			q.Layers = append(q.Layers, scores)
		} else {
			q.Layers = append(q.Layers, n.quantiseHidden(index, tops, sumBits))
		}
	}
	return q, units
}

// growth is how fast a unit widens until its sums are proven to fit.
const growth = 1.1

func (n *network) quantiseHidden(index int, tops []int32, sumBits int) model.Layer {
	// Four bits above a level leave room for the sums that the weights allow and no example reaches.
	const headroom = 4
	l := n.layers[index]
	q := model.Layer{
		Neurons: make([]model.Neuron, l.neurons()), Stride: l.stride,
		SumBits: sumBits, Bits: n.bits, Shift: max(2, sumBits-1-n.bits-headroom),
	}
	for j := range q.Neurons {
		for {
			q.Neurons[j] = n.roundNeuron(index, j, math.Ldexp(l.step[j], -q.Shift))
			q.Neurons[j].Bias += 1 << (q.Shift - 1)
			if q.Fits(j, tops, sumBits) {
				break
			}
			l.step[j] *= growth
		}
	}
	return q
}

func (n *network) quantiseScores(index int, tops []int32, groups, scoreBits []int) (model.Layer, []float64) {
	q := model.Layer{Neurons: make([]model.Neuron, n.layers[index].neurons()), SumBits: model.MaxSumBits}
	var units []float64
	first := 0
	for _, count := range groups {
		unit := 1e-6
		for j := first; j < first+count; j++ {
			if q.Neurons[j] = n.roundNeuron(index, j, unit); !q.Fits(j, tops, scoreBits[j]) {
				unit, j = unit*growth, first-1
			}
		}
		units, first = append(units, unit), first+count
	}
	return q, units
}

// roundNeuron gives a neuron whose sum counts in a unit.
func (n *network) roundNeuron(index, j int, unit float64) model.Neuron {
	l, steps := n.layers[index], n.inputSteps(index)
	perWeight := weightUnit(l.weights.row(j), steps, n.weightBits)
	neuron := model.Neuron{Multiplier: roundWithin(perWeight / unit * (1 << model.FractionBits))}
	bias := l.bias[j]
	for i, weight := range l.weights.row(j) {
		rounded := math.RoundToEven(weight * steps[i] / perWeight)
		neuron.Weights = append(neuron.Weights, int32(rounded))
		if index == 0 {
			bias -= rounded * perWeight * n.centre[i]
		}
	}
	neuron.Bias = roundWithin(bias / unit)
	return neuron
}

// roundWithin saturates far above anything that fits a sum.
func roundWithin(x float64) int32 { return int32(math.Round(min(max(x, -1<<30-2), 1<<30+2))) }
