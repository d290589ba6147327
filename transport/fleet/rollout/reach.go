package rollout

import (
	"slices"
	"strings"

	"coppice/transport/fleet"
)

// Choose returns the members that a target chooses. Both lists are in the order of names.
// A switch that is named but has never reported is there too, with no LastSeen.
func Choose(members []fleet.Member, target fleet.Target) []fleet.Member {
	if len(target.Switches) == 0 {
		return slices.DeleteFunc(slices.Clone(members), func(m fleet.Member) bool { return !target.Matches(m.Switch, m.Labels) })
	}
	var chosen []fleet.Member
	for _, name := range slices.Compact(slices.Sorted(slices.Values(target.Switches))) {
		member := fleet.Member{Status: fleet.Status{Identity: fleet.Identity{Switch: name}}}
		if i, found := find(members, name); found {
			member = members[i]
		}
		chosen = append(chosen, member)
	}
	return chosen
}

func find(members []fleet.Member, name string) (int, bool) {
	return slices.BinarySearchFunc(members, name, func(m fleet.Member, name string) int { return strings.Compare(m.Switch, name) })
}

// Reach splits a target's switches into those that an assignment to it would
// change, and those that a more specific rule holds.
func Reach(instruction *fleet.Instruction, members []fleet.Member, target fleet.Target) (reached, held []fleet.Member) {
	rules := instruction.Assignments.With(target, fleet.Assignment{})
	for _, member := range Choose(members, target) {
		if rules.Match(member.Switch, member.Labels) == &rules[len(rules)-1] {
			reached = append(reached, member)
		} else {
			held = append(held, member)
		}
	}
	return reached, held
}
