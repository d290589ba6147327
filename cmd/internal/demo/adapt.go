package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"coppice/cmd/internal/lab"
	"coppice/internal/usertext"
	"coppice/resources"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// shrinkBy is how many times fewer entries the shrunken budget has than the plan before it.
const shrinkBy = 10

func (d *demo) firstPush(ctx context.Context) error {
	d.step("Sign and push the model; each agent fits it to its own switch")
	return d.push(ctx)
}

// push gives the model to all switches, and shows how the first few do on the traffic.
func (d *demo) push(ctx context.Context) error {
	start := time.Now()
	blob, err := rollout.UploadModel(ctx, d.operator, d.model)
	if err != nil {
		return err
	}
	outcomes, err := d.session.Push(ctx, rollout.Push{Assignment: fleet.Assignment{Model: blob, ModelName: cmp.Or(d.model.Name, "demo")}})
	if err != nil {
		return err
	}
	done := outcomes.Count(rollout.Done)
	if done == 0 {
		return outcomes.Err()
	}
	d.say("%d of %d switches run it %s after the push began.", done, d.Switches, since(start))
	if d.Switches > len(stageBudgets) {
		d.say("Traffic goes through the first %d.", len(stageBudgets))
	}
	return d.table(ctx, d.shown())
}

func (d *demo) shrink(ctx context.Context) error {
	shown := slices.DeleteFunc(slices.Clone(d.shown()), func(s lab.Switch) bool { return d.outcomes[s.Name].Running == nil })
	if len(shown) == 0 {
		return nil
	}
	chosen := shown[len(shown)-1:]
	name, plan := chosen[0].Name, d.outcomes[chosen[0].Name].Running.Plan
	limit, text := resources.Budget{Rules: max(1, plan.Entries/shrinkBy)}, "rules"
	if d.model.Tree == nil {
		limit, text = resources.Budget{Stages: max(1, plan.Stages-1)}, "stages"
	}
	d.step("Shrink the budget of %s to %d %s; its agent adapts by itself", name, limit.Rules+limit.Stages, text)
	_, err := d.session.SetLimits(ctx, fleet.Target{Switches: []string{name}}, "shrink", func(budget *resources.Budget) { *budget = limit })
	if err != nil {
		return err
	}
	return d.table(ctx, chosen)
}

// table sends the traffic through switches, and prints what each chose and how well it did.
func (d *demo) table(ctx context.Context, switches []lab.Switch) error {
	table := tabwriter.NewWriter(d.out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n   switch\tbudget\tencoding\tstages\tleaves\tentries\t%s\tadapted in\n", d.traffic.scoreName())
	for _, s := range switches {
		outcome := d.outcomes[s.Name]
		budget := fmt.Sprintf("%d stages", outcome.Budget.Stages)
		if outcome.Budget.Rules > 0 {
			budget += fmt.Sprintf(", %d rules", outcome.Budget.Rules)
		}
		if outcome.Verdict != rollout.Done {
			fmt.Fprintf(table, "   %s\t%s\t%s\n", s.Name, budget, usertext.Terminal(outcome.Reason))
			continue
		}
		score, err := d.traffic.score(ctx, s)
		if err != nil {
			return err
		}
		running, plan := outcome.Running, outcome.Running.Plan
		fmt.Fprintf(table, "   %s\t%s\t%s\t%d\t%d\t%d\t%s\t%.0f ms (%s)\n",
			s.Name, budget, plan.Encoding, plan.Stages, plan.Leaves, plan.Entries, score, running.AdaptMillis, running.Method)
	}
	return table.Flush()
}

func since(start time.Time) time.Duration { return time.Since(start).Round(time.Millisecond) }
