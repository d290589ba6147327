package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"

	"coppice/internal/usertext"
	"coppice/resources"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// limitFlags cap what switches find that they have free.
type limitFlags struct {
	Stages     *int     `placeholder:"N" group:"Limits" help:"Most stages for the classifier."`
	Rules      *int     `placeholder:"N" group:"Limits" help:"Most entries for one copy of the model."`
	Rounds     *int     `placeholder:"N" group:"Limits" help:"Most passes of a packet; switches take one unless granted more."`
	Alpha      *float64 `placeholder:"A" group:"Limits" help:"Weight of quality against latency, from 0 to 1."`
	TCAMBlocks []int    `name:"tcam-blocks" placeholder:"N" group:"Limits" help:"Most TCAM blocks in each stage; the last number repeats."`
	SRAMBlocks []int    `name:"sram-blocks" placeholder:"N" group:"Limits" help:"Most SRAM blocks in each stage; the last number repeats."`
}

// apply sets the figures that were given, and leaves the others.
func (f limitFlags) apply(budget *resources.Budget) {
	budget.Stages, budget.Rules = *cmp.Or(f.Stages, &budget.Stages), *cmp.Or(f.Rules, &budget.Rules)
	budget.Rounds, budget.Alpha = *cmp.Or(f.Rounds, &budget.Rounds), cmp.Or(f.Alpha, budget.Alpha)
	if len(f.TCAMBlocks) > 0 {
		budget.TCAMBlocks = f.TCAMBlocks
	}
	if len(f.SRAMBlocks) > 0 {
		budget.SRAMBlocks = f.SRAMBlocks
	}
}

func (f limitFlags) limits() (budget resources.Budget, err error) {
	if slices.ContainsFunc([]*int{f.Stages, f.Rules, f.Rounds}, func(limit *int) bool { return limit != nil && *limit < 1 }) {
		return budget, misuse{errors.New("--stages, --rules and --rounds must be at least 1")}
	}
	f.apply(&budget)
	// The limits are for switches of any chip, so only the largest one bounds them.
	roomiest := budget
	roomiest.Chip = resources.BMv2
	if len(budget.TCAMBlocks)+len(budget.SRAMBlocks) > 0 {
		roomiest.Chip = resources.Tofino2
	}
	if err := roomiest.Validate(); err != nil {
		return budget, misuse{err}
	}
	return budget, nil
}

type budgetCommand struct {
	targetFlags `embed:""`
	limitFlags  `embed:""`
	Clear       bool `help:"Remove the target's own limits."`
	changeFlags `embed:""`
}

func (budgetCommand) Help() string {
	return `Limits outlast pushes, and only ever tighten what a switch finds by itself. Figures that are left out stay as they are. With none at all, the command lists the limits in force.

Example:

  coppice budget --switch leaf1.example.net --stages 5 --rules 2000`
}

func (c *budgetCommand) Run(ctx context.Context, con console) error {
	limits, err := c.limits()
	if err != nil {
		return err
	}
	stated := len(limits.Figures()) > 0
	if stated && c.Clear {
		return misuse{errors.New("--clear takes no limits beside it")}
	}
	if !stated && !c.Clear {
		return c.list(ctx, con)
	}
	target, err := c.statedTarget()
	if err != nil {
		return err
	}
	return c.change(ctx, con, func(_ *fleet.Operator, session *rollout.Session) (rollout.Outcomes, error) {
		if c.Clear {
			return session.ClearLimits(ctx, target)
		}
		return session.SetLimits(ctx, target, fmt.Sprintf("limit %s to %s", target, describeLimits(limits)), c.apply)
	})
}

func (c *budgetCommand) list(ctx context.Context, con console) error {
	operator, instruction, err := c.read(ctx, con)
	if err != nil {
		return err
	}
	defer operator.Close()
	table := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TARGET\tLIMITS")
	for _, rule := range instruction.Limits {
		fmt.Fprintf(table, "%s\t%s\n", usertext.Terminal(rule.Target.String()), describeLimits(rule.Value.Budget))
	}
	return table.Flush()
}
