package cli

import "context"

type forgetCommand struct {
	Switches   []string `arg:"" help:"Names of the switches."`
	fleetFlags `embed:""`
}

func (forgetCommand) Help() string {
	return `A switch whose agent still runs comes back with its next heartbeat.

Example:

  coppice forget leaf7.example.net`
}

func (c *forgetCommand) Run(ctx context.Context, con console) error {
	operator, err := c.connect(con)
	if err != nil {
		return err
	}
	defer operator.Close()
	for _, name := range c.Switches {
		if err := operator.Forget(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
