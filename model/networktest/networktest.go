// Package networktest makes random quantised networks, and the rows that probe
// them, for tests and benchmarks.
package networktest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"coppice/model"
)

// Spec describes a family of networks that share a shape.
type Spec struct {
	// Features are the inputs, in order.
	Features []model.Feature
	Flow     *model.Flow
	Hidden   []int
	// Heads holds each task's classes; for novelty, the known ones.
	Heads []int
	// Bits is 8 and SumBits 16 if zero.
	Bits, SumBits int
	// Channels makes the first layer a convolution over Kernel packets (2 if zero) of that many features.
	Channels, Kernel int
	// Early makes a cascade that answers after that many packets.
	Early int
	// Novelty makes the last hidden layer an encoder's output.
	Novelty bool
}

// Series makes a spec a convolution over some quantities of a flow's first packets.
func Series(spec Spec, packets int, quantities ...model.Quantity) Spec {
	spec.Channels, spec.Flow = len(quantities), &model.Flow{Packets: packets, Early: spec.Early, TimeoutMS: 30_000}
	for packet := 1; packet <= packets; packet++ {
		for _, of := range quantities {
			spec.Features = append(spec.Features, model.Statistic{Of: of, Take: model.At, Packet: packet}.Feature())
		}
	}
	return spec
}

// Draw makes a network whose sums come close to their limits, and whose neurons
// and classes all vary over Rows.
func Draw(seed uint64, spec Spec) *model.Model {
	d := drawer{Rand: rand.New(rand.NewPCG(seed, 1)), net: &model.Network{Heads: slices.Clone(spec.Heads)}}
	m := &model.Model{Packets: model.AllIP, Features: spec.Features, Flow: spec.Flow, Network: d.net}
	for i, feature := range spec.Features {
		in := model.Input{Feature: i, Edges: d.edges(feature)}
		if spec.Channels > 0 && i >= spec.Channels {
			in.Edges = d.net.Inputs[i-spec.Channels].Edges
		}
		d.net.Inputs = append(d.net.Inputs, in)
	}
	d.rows = Rows(m, seed, 64)
	for i, neurons := range spec.Hidden {
		layer := model.Layer{SumBits: cmp.Or(spec.SumBits, model.MaxSumBits), Bits: cmp.Or(spec.Bits, model.MaxLevelBits)}
		layer.Shift = max(layer.SumBits-layer.Bits-4, 0)
		window := len(d.net.Tops(i))
		if i == 0 && spec.Channels > 0 {
			layer.Stride, window = spec.Channels, cmp.Or(spec.Kernel, 2)*spec.Channels
		}
		d.addLayer(layer, slices.Repeat([]int{layer.SumBits}, neurons), window, func(int) int { return window })
	}
	if spec.Novelty {
		d.addCentroids()
	} else {
		d.addScores(spec)
	}
	for task, classes := range d.net.Heads {
		m.Tasks = append(m.Tasks, model.Task{Name: fmt.Sprint("task", task), Classes: model.NumberedClasses(classes)})
	}
	return m
}

// Rows returns rows whose values lie at and just below the inputs' edges, and at the ends of their ranges.
func Rows(m *model.Model, seed uint64, count int) [][]uint32 {
	random, rows := rand.New(rand.NewPCG(seed, 2)), make([][]uint32, count)
	for i := range rows {
		rows[i] = make([]uint32, len(m.Features))
		for _, in := range m.Network.Inputs {
			largest := m.Features[in.Feature].Max()
			if len(in.Edges) == 0 || i%8 == 0 {
				rows[i][in.Feature] = largest * random.Uint32N(2)
			} else {
				rows[i][in.Feature] = (in.Edges[random.IntN(len(in.Edges))] - random.Uint32N(2)) & largest
			}
		}
	}
	return rows
}

type drawer struct {
	*rand.Rand
	net  *model.Network
	rows [][]uint32
}

// edges are spread over all magnitudes, and have few significant bits, as trained ones do.
func (d drawer) edges(feature model.Feature) []uint32 {
	edges := make([]uint32, 100+d.IntN(156))
	for i := range edges {
		edges[i] = d.Uint32N(32) << d.IntN(max(feature.Bits-4, 1)) & feature.Max()
	}
	slices.Sort(edges)
	return edges
}

func (d drawer) addLayer(layer model.Layer, widths []int, window int, reach func(neuron int) int) {
	tops := d.net.Tops(len(d.net.Layers))
	layer.Neurons = make([]model.Neuron, len(widths))
	for j := range layer.Neurons {
		layer.Neurons[j].Weights = make([]int32, window)
	}
	for j := range layer.Neurons {
		neuron := &layer.Neurons[j]
		for i := range reach(j) {
			neuron.Weights[i] = d.Int32N(255) - 127
		}
		for neuron.Multiplier = 1 << 18; ; neuron.Multiplier = neuron.Multiplier * 7 / 8 {
			if neuron.Bias = 0; !layer.Fits(j, tops, widths[j]+1) {
				continue
			}
			if neuron.Bias = layer.Top()<<layer.Shift/2 - d.medianSum(neuron); layer.Fits(j, tops, widths[j]) {
				break
			}
		}
	}
	d.net.Layers = append(d.net.Layers, layer)
}

func (d drawer) medianSum(neuron *model.Neuron) int32 {
	sums := make([]int32, len(d.rows))
	for r, row := range d.rows {
		for i, level := range d.net.Outputs(nil, row)[:len(neuron.Weights)] {
			sums[r] += neuron.Term(i, level)
		}
	}
	slices.Sort(sums)
	return sums[len(sums)/2]
}

func (d drawer) addScores(spec Spec) {
	window, classes := len(d.net.Tops(len(d.net.Layers))), spec.Heads[0]
	d.addLayer(model.Layer{SumBits: model.MaxSumBits}, model.ScoreBits(spec.Heads, spec.Early > 0), window, func(neuron int) int {
		if spec.Early > 0 && neuron < classes {
			return d.net.Layers[0].Positions(spec.Early*spec.Channels) * spec.Hidden[0]
		}
		return window
	})
	if spec.Early == 0 {
		return
	}
	d.net.Cascade = &model.Cascade{Packets: spec.Early, Unit: 0.01, Threshold: 0.9}
	for class := range classes {
		from := max(d.net.Outputs(nil, d.rows[1+class%7])[class], 1)
		bins := []model.ConfidenceBin{{From: -from, Confidence: 0.6}, {From: from, Confidence: 0.95}}
		d.net.Cascade.Bins = append(d.net.Cascade.Bins, bins)
	}
}

func (d drawer) addCentroids() {
	novelty, classes := &model.Novelty{Shift: d.IntN(2) + max(2*d.net.Layers[0].Bits-12, 0)}, d.net.Heads[0]
	for class := range classes {
		point := d.net.Outputs(nil, d.rows[class%len(d.rows)])
		novelty.Centroids = append(novelty.Centroids, model.Centroid{Point: point})
		radius := novelty.Distance(class, d.net.Outputs(nil, d.rows[d.IntN(len(d.rows))])) / 4
		novelty.Centroids[class].Radius = min(radius, model.MaxRadius(classes, len(point)))
	}
	d.net.Novelty, d.net.Heads[0] = novelty, classes+1
}
