package cli

import (
	"context"

	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

type unassignCommand struct {
	targetFlags `embed:""`
	Inherit     bool `help:"Only remove the target's own assignment, so that it follows the next that matches."`
	changeFlags `embed:""`
}

func (unassignCommand) Help() string {
	return `The switches go on forwarding, and stop classifying unless they have a local model.

Example:

  coppice unassign --switch leaf1.example.net`
}

func (c *unassignCommand) Run(ctx context.Context, con console) error {
	target, err := c.statedTarget()
	if err != nil {
		return err
	}
	return c.change(ctx, con, func(_ *fleet.Operator, session *rollout.Session) (rollout.Outcomes, error) {
		if c.Inherit {
			return session.Release(ctx, target)
		}
		_, held := session.Reach(target)
		remarkHeld(con, held)
		return session.Push(ctx, rollout.Push{Target: target})
	})
}
