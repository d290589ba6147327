package cli

import (
	"context"

	"coppice/train/neural"
)

type trainCNNCommand struct {
	seriesFlags     `embed:""`
	classifierFlags `embed:""`
}

func (trainCNNCommand) Help() string {
	return seriesHelp + "\n\nExample:\n\n  coppice train cnn captures/ --features length,direction --packets 8 -o model.json"
}

func (c *trainCNNCommand) Run(ctx context.Context, con console) error {
	data, problem, err := c.readSeries(ctx, con, 0)
	if err != nil {
		return err
	}
	result, err := neural.CNN(ctx, problem, c.addTo(c.options()))
	if err != nil {
		return trainingError(err)
	}
	return c.saveClassifier(ctx, con, data, result)
}
