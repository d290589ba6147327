package cli

import (
	"context"

	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

type rollbackCommand struct {
	To          uint64 `placeholder:"GENERATION" help:"Restore the assignments of this generation, from coppice history."`
	changeFlags `embed:""`
}

func (rollbackCommand) Help() string {
	return `Each further rollback undoes one more push. Limits from coppice budget stay as they are.

Example:

  coppice rollback`
}

func (c *rollbackCommand) Run(ctx context.Context, con console) error {
	return c.change(ctx, con, func(_ *fleet.Operator, session *rollout.Session) (rollout.Outcomes, error) {
		return session.Rollback(ctx, c.To)
	})
}
