package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"text/tabwriter"

	"coppice/compiler"
	"coppice/internal/usertext"
	"coppice/model"
	"coppice/resources"
	"coppice/resources/probe"
	"coppice/search"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// forecast is what a free search finds for one switch's reported budget.
type forecast struct {
	Switch  string            `json:"switch"`
	Budget  resources.Budget  `json:"budget"`
	Plan    *compiler.Summary `json:"plan,omitempty"`
	Problem string            `json:"problem,omitempty"`
	Note    string            `json:"note,omitempty"`
}

func (c *pushCommand) dryRun(ctx context.Context, con console, m *model.Model, push rollout.Push) error {
	members, instruction, err := c.readMembers(ctx, con)
	if err != nil {
		return err
	}
	reached, held := rollout.Reach(instruction, members, push.Target)
	remarkHeld(con, held)
	f := forecaster{model: m, push: push, instruction: instruction, searched: map[string]forecast{}}
	forecasts, failures := []forecast{}, 0
	for _, member := range reached {
		forecasts = append(forecasts, f.forecast(ctx, member))
		if forecasts[len(forecasts)-1].Problem != "" {
			failures++
		}
	}
	if err := cmp.Or(ctx.Err(), printForecasts(con, forecasts, c.JSON)); err != nil {
		return err
	}
	if failures > 0 || len(reached) == 0 {
		return fmt.Errorf("%d of %d switches would take the model", len(reached)-failures, len(reached))
	}
	return nil
}

// forecaster searches once for all the switches that have the same budget.
type forecaster struct {
	model       *model.Model
	push        rollout.Push
	instruction *fleet.Instruction
	searched    map[string]forecast
}

// budgetUnder is a switch's budget within the fleet's limits and an assignment's.
func budgetUnder(member fleet.Member, instruction *fleet.Instruction, limits resources.Budget) (resources.Budget, error) {
	if member.Available.Chip == "" {
		return resources.Budget{}, errors.New("it has not reported a budget")
	}
	chip, err := resources.ChipOf(member.Available.Chip)
	budget, _ := probe.Combine(probe.Reading{Budget: member.Available}, probe.Limit("", chip, limits),
		probe.Limit("", chip, instruction.For(member.Switch, member.Labels, fleet.Desired{}).Limits.Budget))
	return budget, err
}

func (f *forecaster) forecast(ctx context.Context, member fleet.Member) forecast {
	assignment := f.push.Assignment
	budget, err := budgetUnder(member, f.instruction, assignment.Limits)
	if err = cmp.Or(err, checkFeaturePorts(f.model, assignment, member)); err != nil {
		return forecast{Switch: member.Switch, Budget: budget, Problem: err.Error()}
	}
	key := fmt.Sprint(describeLimits(budget), member.Guest)
	found, ok := f.searched[key]
	if !ok {
		found = f.search(ctx, search.Request{Model: f.model, Budget: budget, Metric: assignment.Metric, Paper: assignment.Paper, Guest: member.Guest})
		f.searched[key] = found
	}
	found.Switch = member.Switch
	if member.Away() {
		found.Note = "away, so its budget may have changed"
	} else if member.Reload == "never" {
		found.Note = "it never reloads, so its present program may hold less"
	}
	return found
}

func (f *forecaster) search(ctx context.Context, request search.Request) forecast {
	result, err := search.Run(ctx, request)
	if err != nil {
		return forecast{Budget: request.Budget, Problem: err.Error()}
	}
	found := forecast{Budget: request.Budget, Plan: &result.Best.Summary}
	if found.Plan.F1 < f.push.MinF1 {
		found.Problem = fmt.Sprintf("its F1 would be %.4f, under the minimum of %v", found.Plan.F1, f.push.MinF1)
	} else if !result.Best.Enforces(f.push.Assignment.Settings) && len(f.push.Assignment.Settings.Policies) > 0 {
		found.Note = "it would only count, not apply the policies"
	}
	return found
}

func printForecasts(con console, forecasts []forecast, asJSON bool) error {
	if asJSON {
		return printJSONLines(con, forecasts)
	}
	table := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SWITCH\tBUDGET\tPLAN\tQUALITY\tNOTE")
	for _, f := range forecasts {
		plan, quality := "-", "-"
		if f.Plan != nil {
			plan, quality = describePlan(*f.Plan), describeQuality(*f.Plan)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", usertext.Terminal(f.Switch), describeBudget(f.Budget), plan, quality, usertext.Terminal(cmp.Or(f.Problem, f.Note, "-")))
	}
	return table.Flush()
}

func printJSONLines[T any](con console, values []T) error {
	encoder := json.NewEncoder(con.out)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}
