package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"coppice/model"
	"coppice/traffic"
	"coppice/train/cart"
	"coppice/train/score"
)

type trainTreeCommand struct {
	trainFlags  `embed:""`
	MaxDepth    uint16   `placeholder:"N" help:"Most tests on a path (default: no limit)."`
	MinLeaf     uint16   `placeholder:"N" help:"Fewest rows in a leaf (default: 1)."`
	ClassWeight []string `placeholder:"CLASS=W" help:"Weights of classes (default: 1), or \"balanced\"."`
	Prune       bool     `default:"true" negatable:"" help:"Cut the branches that the held-out data shows to be noise."`
}

func (trainTreeCommand) Help() string {
	return `Examples:

  coppice train tree flows.csv --label attack --features dur,sbytes,sttl -o model.json
  coppice train tree captures/ --packets 8 -o model.json     # a folder for each class`
}

func (c *trainTreeCommand) Run(ctx context.Context, con console) error {
	if len(c.Label) > 1 {
		return misuse{errors.New(`a tree has one label; "coppice train mlp" takes several`)}
	}
	selection, err := c.selection()
	if err != nil {
		return err
	}
	data, err := c.read(ctx, con, selection)
	if err != nil {
		return err
	}
	options := cart.Options{HoldOut: c.HoldOut, Seed: c.Seed, MaxDepth: int(c.MaxDepth), MinLeaf: int(c.MinLeaf), KeepAll: !c.Prune}
	if options.Weights, err = classWeights(c.ClassWeight, data); err != nil {
		return misuse{err}
	}
	// A bar that cannot be drawn does not stop the training.
	bar := progressBar(con, "training", 100)
	options.Progress = func(percent int) { _ = bar.Set(percent) }
	m, err := cart.Train(ctx, data, options)
	_ = bar.Clear()
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(con.out, "%d rows of %d classes, split by %s\nTree: %s",
		data.Len(), m.Tree.Classes, data.SplitUnit(), describeTree(m.Tree, m.Tasks[0])); err != nil {
		return err
	}
	return c.finish(ctx, con, m, data)
}

func describeTree(tree *model.Tree, task model.Task) string {
	_, evidence := tree.Evidence()
	tally := tree.Tally()
	return fmt.Sprintf("%d leaves, depth %d; by its %s, accuracy %.4f and F1 %.4f (%s)\n", tree.Leaves(), slices.Max(tree.Depths()),
		evidence, tally.Score(model.Accuracy), tally.Score(model.F1), score.F1Meaning(task.Classes))
}

func classWeights(given []string, data *traffic.Dataset) ([]float64, error) {
	const most = 1e6
	if slices.Equal(given, []string{"balanced"}) {
		return cart.BalancedWeights(data), nil
	}
	classes := data.Tasks[0].Classes
	weights := slices.Repeat([]float64{1}, len(classes))
	for _, pair := range given {
		cut := strings.LastIndexByte(pair, '=')
		weight, err := strconv.ParseFloat(strings.TrimSpace(pair[cut+1:]), 64)
		if cut < 0 || err != nil || !(weight >= 1/most && weight <= most) {
			return nil, fmt.Errorf(`--class-weight %q: write "balanced", or CLASS=WEIGHT with a weight from %g to %g`, pair, 1/most, most)
		}
		class := slices.IndexFunc(classes, func(name string) bool { return traffic.SameClass(name, pair[:cut]) })
		if class < 0 {
			return nil, fmt.Errorf("--class-weight: no class %q: %s", pair[:cut], traffic.Suggest(pair[:cut], classes))
		}
		weights[class] = weight
	}
	return weights, nil
}
