// Package onnx reads perceptrons with one or more heads from ONNX files, float or
// quantised, as PyTorch writes them. It runs the graph on symbols: every tensor is
// a constant, or an affine function of one layer's neurons.
package onnx

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"coppice/model"
	"coppice/train/neural"
)

// MaxBytes is the largest file that is read.
const MaxBytes = 64 << 20

// affine is a row of values, each a neuron's weights and bias over the layer at a depth; 0 is the input.
type affine struct {
	depth   int
	neurons []neural.FloatNeuron
	// rectified says that no value is negative, and squashed that a softmax or sigmoid has made the row final.
	rectified, squashed bool
}

// graph holds what is known so far.
type graph struct {
	constants map[string]*tensor
	rows      map[string]*affine
	net       *neural.Float
}

// Read reads a network of so many inputs. Each output is a task; one of a single value has two classes.
func Read(file io.Reader, inputs int) (*neural.Float, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MB", MaxBytes>>20)
	}
	m, err := parse(data)
	if err != nil {
		return nil, err
	}
	if m, err = parse(m.bytes(modelGraph)); err != nil || len(m[graphOutput]) == 0 {
		return nil, errDamaged
	}
	g := &graph{constants: map[string]*tensor{}, rows: map[string]*affine{}, net: &neural.Float{Maps: make([]func(float64) float64, inputs)}}
	for _, step := range []func(message) error{g.readConstants, g.readInput, g.runNodes, g.readOutputs} {
		if err := step(m); err != nil {
			return nil, err
		}
	}
	return g.net, nil
}

func (g *graph) readConstants(m message) error {
	list, err := m.messages(graphInitializer)
	for _, item := range list {
		if g.constants[item.text(tensorName)], err = tensorOf(item); err != nil {
			return err
		}
	}
	return err
}

func (g *graph) readInput(m message) error {
	list, err := m.messages(graphInput)
	if err != nil {
		return err
	}
	list = slices.DeleteFunc(list, func(input message) bool { return g.constants[input.text(valueName)] != nil })
	if len(list) != 1 {
		return fmt.Errorf("the network has %d input tensors; it needs one, with a row of features", len(list))
	}
	g.rows[list[0].text(valueName)] = identity(0, 0, len(g.net.Maps))
	return nil
}

// identity is a run of the neurons at a depth, as they are.
func identity(depth, first, count int) *affine {
	row := &affine{depth: depth, rectified: depth > 0}
	for i := first; i < first+count; i++ {
		row.neurons = append(row.neurons, neural.FloatNeuron{Weights: append(make([]float64, i), 1)})
	}
	return row
}

// maxNodes is far above what a perceptron that fits a switch has.
const maxNodes = 2000

func (g *graph) runNodes(m message) error {
	if len(m[graphNode]) > maxNodes {
		return fmt.Errorf("the graph has over %d operations", maxNodes)
	}
	list, err := m.messages(graphNode)
	for _, item := range list {
		n, err := nodeOf(item)
		if err != nil {
			return err
		}
		if err := g.run(n); err != nil {
			return fmt.Errorf("operator %.60q (for %.60q): %w", n.operator, n.output, err)
		}
	}
	return err
}

func (g *graph) readOutputs(m message) error {
	list, err := m.messages(graphOutput)
	if err != nil {
		return err
	}
	var scores []neural.FloatNeuron
	for _, output := range list {
		name := output.text(valueName)
		row := g.rows[name]
		if row == nil || row.depth != len(g.net.Layers) {
			return fmt.Errorf("output %.60q must be scores over the last hidden layer, and all heads equally deep", name)
		}
		if len(row.neurons) == 1 {
			scores = append(scores, neural.FloatNeuron{}) // class 1 wins above zero
		}
		scores = append(scores, row.neurons...)
		g.net.Tasks = append(g.net.Tasks, model.Task{Name: name, Classes: model.NumberedClasses(max(len(row.neurons), 2))})
	}
	if len(list) > model.MaxTasks || len(scores) > model.MaxLayerWidth {
		return errors.New("the network has more outputs than a model can")
	}
	g.net.Layers = append(g.net.Layers, scores)
	return nil
}
