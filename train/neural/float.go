package neural

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"coppice/model"
	"coppice/traffic"
)

// Float is a perceptron trained elsewhere, with ReLU after every layer but the last.
type Float struct {
	// Maps holds a rising function of each input's real value, or nil to take it as it is.
	Maps   []func(float64) float64
	Layers [][]FloatNeuron
	// Tasks shares out the last layer's scores.
	Tasks []model.Task
}

// FloatNeuron has a weight for each value of the layer before; those left off the end are zero.
type FloatNeuron struct {
	Weights []float64
	Bias    float64
}

// Quantise rounds a float network, with ranges taken from rows like those that it
// will see. It changes no weight otherwise. The forms' quality is their
// agreement with the float network.
func Quantise(ctx context.Context, f *Float, rows *traffic.Dataset, bits int) (*Result, error) {
	own := *rows
	own.Tasks = f.Tasks
	p := Problem{Train: &own, HeldOut: &own}
	var err error
	if own.Labels, err = f.answers(rows); err != nil {
		return nil, err
	}
	t := &trainer{Problem: p, Bits: bits, AfterTraining: true, net: &network{}, given: true}
	if err := t.settle(p, 1); err != nil {
		return nil, err
	}
	for i := range f.Maps {
		t.addUniformInput(i, func(code uint32) float64 { return f.input(rows, i, code) })
	}
	t.set = newLevelSet(&own, t.inputs)
	t.net.copyLayers(f)
	result, err := t.classify(ctx)
	if err != nil {
		return nil, err
	}
	result.Network.Unlabelled = true
	for _, form := range result.Network.Narrower {
		form.Unlabelled = true
	}
	return result, nil
}

func (f *Float) input(rows *traffic.Dataset, index int, code uint32) float64 {
	value := rows.Features[index].Decode(code)
	if f.Maps[index] != nil {
		return f.Maps[index](value)
	}
	return value
}

// answers runs the network as it came, on inputs that are not yet levels.
func (f *Float) answers(rows *traffic.Dataset) ([][]int16, error) {
	labels := make([][]int16, len(f.Tasks))
	for row := range rows.Len() {
		var values []float64
		for i, column := range rows.Columns {
			values = append(values, f.input(rows, i, column[row]))
		}
		scores := f.scores(values)
		if slices.ContainsFunc(slices.Concat(values, scores), notFinite) {
			return nil, fmt.Errorf("the network gives no finite answer for row %d", row+1)
		}
		for task := range labels {
			count := len(f.Tasks[task].Classes)
			labels[task], scores = append(labels[task], int16(slices.Index(scores, slices.Max(scores[:count])))), scores[count:]
		}
	}
	if rows.Len() == 0 {
		return nil, errors.New("there are no rows to take ranges from")
	}
	return labels, nil
}

func (f *Float) scores(values []float64) []float64 {
	for index, neurons := range f.Layers {
		next := make([]float64, len(neurons))
		for j, neuron := range neurons {
			next[j] = neuron.Bias + floats.Dot(neuron.Weights, values[:len(neuron.Weights)])
			if index < len(f.Layers)-1 {
				next[j] = max(next[j], 0)
			}
		}
		values = next
	}
	return values
}

// addUniformInput cuts the range of an input's values into equal levels, as the first layer is linear in them.
func (t *trainer) addUniformInput(index int, value func(code uint32) float64) {
	least, most := slices.Min(t.Train.Columns[index]), slices.Max(t.Train.Columns[index])
	low := value(least)
	span := math.Max(value(most)-low, 1e-9)
	curve := func(code uint32) float64 { return (value(min(max(code, least), most)) - low) / span }
	t.inputs = append(t.inputs, model.Input{Feature: index, Edges: edgesOf(curve, t.Train.Features[index].Max())})
	t.net.step, t.net.centre = append(t.net.step, span/topLevel), append(t.net.centre, -low/span*topLevel)
}

func (n *network) copyLayers(f *Float) {
	window := len(f.Maps)
	for _, neurons := range f.Layers {
		l := &layer{weights: newMatrix(len(neurons), window), positions: 1}
		for j, neuron := range neurons {
			copy(l.weights.row(j), neuron.Weights)
			l.bias = append(l.bias, neuron.Bias)
		}
		n.layers, window = append(n.layers, l), len(neurons)
	}
	n.last().linear = true
}
