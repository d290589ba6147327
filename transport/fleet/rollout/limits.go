package rollout

import (
	"context"
	"fmt"
	"slices"

	"coppice/resources"
	"coppice/transport/fleet"
)

// SetLimits changes some figures of a target's limits. A switch within the target that
// has more specific limits gets the change too, so that none is left above it unnoticed.
func (s *Session) SetLimits(ctx context.Context, target fleet.Target, summary string, change func(*resources.Budget)) (Outcomes, error) {
	return s.relimit(ctx, target, summary, func(generation uint64) fleet.Rules[fleet.Limits] {
		rules := s.seen.Limits
		for _, group := range s.byLimits(target) {
			group.Value.Generation = generation
			change(&group.Value.Budget)
			rules = rules.With(group.Target, group.Value)
		}
		return rules
	})
}

// ClearLimits removes a target's own limits, so that its switches follow the next rule that matches.
func (s *Session) ClearLimits(ctx context.Context, target fleet.Target) (Outcomes, error) {
	return s.relimit(ctx, target, "clear the limits of "+target.String(), func(generation uint64) fleet.Rules[fleet.Limits] {
		rules := s.seen.Limits.Without(target)
		// Switches keep limits that the server has lost until some rule matches them.
		if rules.Match("", nil) == nil && sameJSON(rules, s.seen.Limits) {
			rules = rules.With(target, fleet.Limits{Generation: generation})
		}
		return rules
	})
}

func (s *Session) relimit(ctx context.Context, target fleet.Target, summary string, rules func(generation uint64) fleet.Rules[fleet.Limits]) (Outcomes, error) {
	err := s.commit(ctx, summary, func(next *fleet.Instruction, _ uint64) error {
		if !sameJSON(next.Limits, s.seen.Limits) {
			return fmt.Errorf("%w: the limits changed while this command ran; see coppice history", ErrConflict)
		}
		next.Limits = rules(next.Generation)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.wait(ctx, s.Members(target), 0)
}

// byLimits returns the rules that a change to a target rewrites, each with the
// limits that now hold for it, so that a change of one figure does not lift the others.
func (s *Session) byLimits(target fleet.Target) fleet.Rules[fleet.Limits] {
	var labelled, named fleet.Rules[fleet.Limits]
	if len(target.Switches) == 0 {
		labelled = labelled.With(target, s.seen.For("", target.Labels, fleet.Desired{}).Limits)
		for _, rule := range s.seen.Limits {
			if len(rule.Target.Labels) > len(target.Labels) && target.Matches("", rule.Target.Labels) {
				labelled = append(labelled, rule)
			}
		}
	}
	after := slices.Concat(s.seen.Limits, labelled)
	for _, member := range s.Members(target) {
		limits := s.seen.For(member.Switch, member.Labels, fleet.Desired{}).Limits
		same := func(rule fleet.Rule[fleet.Limits]) bool { return sameJSON(rule.Value, limits) }
		if rule := labelled.Match(member.Switch, member.Labels); rule != nil && same(*rule) && sameJSON(rule, after.Match(member.Switch, member.Labels)) {
			continue
		}
		i := slices.IndexFunc(named, same)
		if i < 0 {
			i, named = len(named), append(named, fleet.Rule[fleet.Limits]{Value: limits})
		}
		named[i].Target.Switches = append(named[i].Target.Switches, member.Switch)
	}
	return append(labelled, named...)
}
