package cli

import (
	"context"

	"coppice/train/neural"
)

type trainMLPCommand struct {
	networkFlags    `embed:""`
	classifierFlags `embed:""`
}

func (trainMLPCommand) Help() string {
	return `Several labels share the hidden layers and get a head each. An empty cell is a missing label.

Example:

  coppice train mlp flows.csv --label attack,service --features dur,sbytes,sttl --hidden 8,8 -o model.json`
}

func (c *trainMLPCommand) Run(ctx context.Context, con console) error {
	data, problem, err := c.readAll(ctx, con)
	if err != nil {
		return err
	}
	result, err := neural.MLP(ctx, problem, c.addTo(c.options()))
	if err != nil {
		return trainingError(err)
	}
	return c.saveClassifier(ctx, con, data, result)
}
