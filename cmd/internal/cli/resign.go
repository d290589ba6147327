package cli

import (
	"context"

	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

type resignCommand struct {
	changeFlags `embed:""`
}

func (resignCommand) Help() string {
	return `Once every switch is done, the old key can leave their trust.keys.

Example:

  coppice resign --key new.key --trust "$(coppice keygen --show -o old.key)"`
}

func (c *resignCommand) Run(ctx context.Context, con console) error {
	return c.change(ctx, con, func(_ *fleet.Operator, session *rollout.Session) (rollout.Outcomes, error) {
		return session.Resign(ctx)
	})
}
