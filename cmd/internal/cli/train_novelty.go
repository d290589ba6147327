package cli

import (
	"context"
	"fmt"
	"slices"

	"coppice/model"
	"coppice/traffic"
	"coppice/train/neural"
)

type trainNoveltyCommand struct {
	networkFlags `embed:""`
	Axes         int     `default:"4" placeholder:"N" help:"Outputs of the encoder (default: ${default})."`
	Percentile   float64 `default:"98" placeholder:"P" help:"Percentage of a class's training rows that its threshold holds (default: ${default})."`
}

func (trainNoveltyCommand) Help() string {
	return `Traffic beyond the threshold of every class gets the class "unknown".

Example:

  coppice train novelty captures/ --packets 4 -o model.json`
}

func (c *trainNoveltyCommand) Run(ctx context.Context, con console) error {
	data, problem, err := c.readAll(ctx, con)
	if err != nil {
		return err
	}
	known := data.Tasks[0].Classes
	if slices.ContainsFunc(known, func(name string) bool { return traffic.SameClass(name, model.UnknownClass) }) {
		return fmt.Errorf("a class of the data is named %q, which is the model's answer for none of them: rename it, or leave those labels empty", model.UnknownClass)
	}
	result, err := neural.Novelty(ctx, problem, c.options(), neural.NoveltyOptions{Axes: c.Axes, Percentile: c.Percentile})
	if err != nil {
		return trainingError(err)
	}
	m := data.NewModel()
	m.Network, m.Tasks[0].Classes = result.Network, append(slices.Clone(known), model.UnknownClass)
	if data.FirstPackets != nil {
		data.FirstPackets.Tasks = m.Tasks // the fallback tree needs a count for unknown too
	}
	return c.save(ctx, con, data, m, "The scores below are on the held-out rows and, as the class unknown, on made-up strangers.\n")
}
