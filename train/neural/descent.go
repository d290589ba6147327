package neural

import (
	"context"
	"math"
	"math/rand/v2"
)

const batchSize = 128

// objective writes into slope the gradient of a batch's loss by the network's
// output. The loss itself, which costs logarithms, is added to loss if that is not nil.
type objective func(output matrix, rows []int, slope matrix, loss *float64)

// schedule is one run of AdamW, whose rate falls to zero along a cosine.
type schedule struct {
	steps       int
	rate, decay float64
	rounding    bool
}

// descend trains a network in place.
func descend(ctx context.Context, net *network, set *levelSet, goal objective, plan schedule, random *rand.Rand) error {
	batch := min(batchSize, set.len())
	p := newPass(net, set.inputs, batch)
	p.rounding = plan.rounding
	var weights, biases []moments
	for _, l := range net.layers {
		weights, biases = append(weights, newMoments(len(l.weights.Data))), append(biases, newMoments(len(l.bias)))
	}
	order, rows := random.Perm(set.len()), []int(nil)
	for step := range plan.steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if len(rows) < batch {
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			rows = order
		}
		p.forward(set, rows[:batch])
		clear(p.outputSlope().Data)
		goal(p.output(), rows[:batch], p.outputSlope(), nil)
		p.backward()
		rows = rows[batch:]

		rate := plan.rate * (1 + math.Cos(math.Pi*float64(step)/float64(plan.steps))) / 2
		unbias := math.Sqrt(1-math.Pow(squareMemory, float64(step+1))) / (1 - math.Pow(meanMemory, float64(step+1)))
		for i, l := range net.layers {
			if !l.frozen {
				weights[i].update(l.weights.Data, p.weightSlopes[i].Data, rate*unbias, 1-rate*plan.decay)
				biases[i].update(l.bias, p.biasSlopes[i], rate*unbias, 1)
			}
		}
	}
	return nil
}

const (
	meanMemory   = 0.9
	squareMemory = 0.99
)

// moments holds Adam's running means of gradients and of their squares.
type moments struct{ mean, square []float64 }

func newMoments(size int) moments { return moments{make([]float64, size), make([]float64, size)} }

func (m moments) update(values, slopes []float64, rate, shrink float64) {
	// Without it a dead neuron's moments decay into subnormal numbers, which are very slow.
	const floor = 1e-30
	for i, slope := range slopes {
		if slope == 0 && m.square[i] < floor {
			continue
		}
		m.mean[i] = meanMemory*m.mean[i] + (1-meanMemory)*slope
		m.square[i] = squareMemory*m.square[i] + (1-squareMemory)*slope*slope
		values[i] = values[i]*shrink - rate*m.mean[i]/(math.Sqrt(m.square[i])+1e-8)
	}
}
