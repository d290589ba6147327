package neural

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"coppice/traffic"
)

func TestGradientsEqualFiniteDifferences(t *testing.T) {
	const inputs, rows, outputs = 8, 24, 6
	random := rand.New(rand.NewPCG(1, 2))
	set := &levelSet{inputs: inputs, labels: make([][]int16, 2)}
	for range rows {
		for range inputs {
			set.levels = append(set.levels, uint8(random.IntN(256)))
		}
		for task := range set.labels {
			set.labels[task] = append(set.labels[task], int16(random.IntN(4))+traffic.Missing)
		}
	}
	stillCentres := newEmbedding(set.labels[0], 2, outputs)
	stillCentres.rate = 0
	for name, goal := range map[string]objective{
		"two tasks": sum(crossEntropy(set.labels[0], 0, 3, 1), crossEntropy(set.labels[1], 3, 3, 2.5)),
		"cascade":   sum(oneAgainstRest(set.labels[0], 3), crossEntropy(set.labels[0], 3, 3, 1)),
		"embedding": stillCentres.objective,
	} {
		for _, stride := range []int{0, 2} {
			window := inputs - 2*stride
			net := &network{centre: set.centres(window, stride), step: slices.Repeat([]float64{1.0 / 128}, window), bits: 4}
			first := net.addLayer(random, 4, window)
			first.stride, first.positions = stride, stride+1
			net.addLayer(random, 5, first.outputs()).step = slices.Repeat([]float64{0.05}, 5) // some clamp at the top
			net.addLayer(random, outputs, 5).linear = true
			t.Run(name, func(t *testing.T) { checkGradients(t, net, set, goal) })
		}
	}
}

func checkGradients(t *testing.T, net *network, set *levelSet, goal objective) {
	rows := spread(set.len(), set.len())
	loss := func() (total float64, p *pass) {
		p = net.run(set, rows)
		goal(p.output(), rows, p.outputSlope(), &total)
		return total, p
	}
	_, p := loss()
	p.backward()
	for index, l := range net.layers {
		for _, part := range [][2][]float64{{l.weights.Data, p.weightSlopes[index].Data}, {l.bias, p.biasSlopes[index]}} {
			values, slopes := part[0], part[1]
			start := slices.Clone(values)
			numeric := fd.Gradient(nil, func(x []float64) float64 {
				copy(values, x)
				total, _ := loss()
				return total
			}, start, &fd.Settings{Formula: fd.Central, Step: 1e-7})
			copy(values, start)
			if floats.Norm(numeric, 1) == 0 || !floats.EqualApprox(slopes, numeric, 1e-5) {
				t.Errorf("layer %d: back-propagation gives %v, and finite differences %v", index, slopes, numeric)
			}
		}
	}
}
