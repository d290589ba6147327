package cli

import (
	"errors"
	"fmt"

	"coppice/resources"
	"coppice/search/placement/topology"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// reportedBudgets gives each switch on a path its agent's budget, within the fleet's limits and the topology's.
func reportedBudgets(t *topology.Topology, members []fleet.Member, instruction *fleet.Instruction) ([]resources.Budget, error) {
	budgets := make([]resources.Budget, len(t.Switches))
	for at, onPath := range t.OnPaths() {
		if !onPath {
			continue
		}
		s := t.Switches[at]
		member := memberNamed(members, s.Name)
		budget, err := budgetUnder(member, instruction, s.Limits)
		switch {
		case err != nil:
			err = fmt.Errorf("%w; coppice status lists the switches that have", err)
		case member.Guest:
			err = errors.New("it runs an operator's host program, and every switch on a path needs the built-in one")
		case s.Limits.Chip != "" && s.Limits.Chip != budget.Chip:
			err = fmt.Errorf("the topology has it as a %s, but its agent reports a %s: mend the topology, or the agent's budget.chip", s.Limits.Chip, budget.Chip)
		}
		if err != nil {
			return nil, fmt.Errorf("switch %q: %w", s.Name, err)
		}
		budgets[at] = budget
	}
	return budgets, nil
}

func memberNamed(members []fleet.Member, name string) fleet.Member {
	return rollout.Choose(members, fleet.Target{Switches: []string{name}})[0]
}
