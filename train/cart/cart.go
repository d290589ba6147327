// Package cart trains decision trees: CART with the Gini impurity and class
// counts at every node, as in Algorithm 1 of the Dryad paper.
package cart

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice/model"
	"coppice/traffic"
)

// DefaultHoldOut is the share of the data that is held out unless the user says otherwise.
const DefaultHoldOut = 0.2

// Options says how to train. The zero value grows the whole tree on all rows.
type Options struct {
	// HoldOut is the share of the data that growth never sees.
	HoldOut float64
	Seed    uint64
	// MaxDepth is zero for no limit.
	MaxDepth int
	// MinLeaf is the fewest rows in a leaf.
	MinLeaf int
	// Weights holds the weight of a row of each class. Nil means 1.
	Weights []float64
	// KeepAll keeps the branches that the held-out rows show to be noise.
	KeepAll bool
	// Progress, if set, is told from several goroutines what share of the rows has reached its leaves.
	Progress func(percent int)
}

// Train fits a tree to the first task. Equal data and options give an equal model, on any number of cores.
func Train(ctx context.Context, data *traffic.Dataset, options Options) (*model.Model, error) {
	tree, err := Fit(ctx, data, options)
	if err != nil {
		return nil, err
	}
	m := data.NewModel()
	m.Tasks, m.Tree = m.Tasks[:1], tree
	return m, nil
}

// Fit is Train for the tree alone.
func Fit(ctx context.Context, data *traffic.Dataset, options Options) (*model.Tree, error) {
	classes := len(data.Tasks[0].Classes)
	if options.Weights == nil {
		options.Weights = slices.Repeat([]float64{1}, classes)
	}
	if len(options.Weights) != classes {
		return nil, fmt.Errorf("%d weights for %d classes", len(options.Weights), classes)
	}
	training, heldOut := data.Split(options.HoldOut, options.Seed)
	unlabelled := func(row int32) bool { return data.Labels[0][row] == traffic.Missing }
	training, heldOut = slices.DeleteFunc(training, unlabelled), slices.DeleteFunc(heldOut, unlabelled)
	if len(training) == 0 {
		return nil, errors.New("no row has a label")
	}
	tree, err := grow(ctx, data, training, options)
	if err != nil {
		return nil, err
	}
	if len(heldOut) > 0 {
		tree.HeldOut = countRows(tree, data, heldOut)
		if !options.KeepAll {
			tree = pruneNoise(tree, options.Weights)
		}
	}
	return tree.SoftPrune(), nil
}

// BalancedWeights gives every class of the first task the same total weight.
func BalancedWeights(data *traffic.Dataset) []float64 {
	weights, total := make([]float64, len(data.Tasks[0].Classes)), 0.0
	for _, class := range data.Labels[0] {
		if class != traffic.Missing {
			weights[class]++
			total++
		}
	}
	for class, rows := range weights {
		weights[class] = total / float64(len(weights)) / max(rows, 1)
	}
	return weights
}

// countRows counts the rows of each class that reach each node.
func countRows(tree *model.Tree, data *traffic.Dataset, rows []int32) []float64 {
	counts := make([]float64, len(tree.Counts))
	for _, row := range rows {
		at := int32(0)
		for node := tree.Nodes[0]; !node.IsLeaf(); node = tree.Nodes[at] {
			at = node.Right
			if data.Columns[node.Feature][row] <= node.Threshold {
				at = node.Left
			}
		}
		counts[int(at)*tree.Classes+int(data.Labels[0][row])]++
	}
	tree.SumUp(counts)
	return counts
}
