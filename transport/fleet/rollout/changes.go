package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice/transport/fleet"
)

// Release removes a target's own assignment, so that its switches follow the next rule that matches.
func (s *Session) Release(ctx context.Context, target fleet.Target) (Outcomes, error) {
	rules := s.seen.Assignments.Without(target)
	if sameJSON(rules, s.seen.Assignments) {
		return nil, fmt.Errorf("%q has no assignment of its own", target)
	}
	if err := cmp.Or(s.checkIdle(s.Members(target)), s.checkUnplaced(s.Members(target))); err != nil {
		return nil, err
	}
	return s.replaceRules(ctx, "release "+target.String(), fleet.Instruction{Assignments: rules, Undo: s.seen.Generation})
}

// Rollback restores the assignments of a generation. Zero undoes the last
// push, and again the one before. Limits stay as they are.
func (s *Session) Rollback(ctx context.Context, generation uint64) (Outcomes, error) {
	outcomes, err := s.restore(ctx, generation)
	// The steps of a placement are as safe backwards as forwards, but only one at a time.
	for err == nil && generation == 0 && s.seen.Midway {
		outcomes, err = s.restore(ctx, 0)
	}
	return outcomes, err
}

func (s *Session) restore(ctx context.Context, generation uint64) (Outcomes, error) {
	if generation = cmp.Or(generation, s.seen.Undo); generation == 0 && (s.seen.Rollout != nil || s.seen.Midway) {
		return s.replaceRules(ctx, "roll back to no assignments", fleet.Instruction{})
	}
	if generation == 0 {
		return nil, errors.New("there is no earlier push to go back to; coppice unassign takes a model away")
	}
	history, err := s.operator.History(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(history, func(r fleet.Record) bool { return r.Generation == generation && r.Verified })
	if i < 0 {
		return nil, fmt.Errorf("the history has no generation %d that a trusted key signed; see coppice history", generation)
	}
	for _, rule := range history[i].Assignments {
		if assignment := rule.Value; assignment.HasModel() {
			for _, blob := range assignment.Blobs() {
				if _, err := s.operator.Download(ctx, blob); err != nil {
					return nil, fmt.Errorf("%q is no longer on the server, so push it again: %w", assignment.ModelName, err)
				}
			}
		}
	}
	return s.replaceRules(ctx, fmt.Sprintf("roll back to generation %d", generation), *history[i].Instruction)
}

// replaceRules stores other assignments and waits for the switches that they change.
func (s *Session) replaceRules(ctx context.Context, summary string, from fleet.Instruction) (Outcomes, error) {
	before := s.seen
	err := s.reassign(ctx, summary, func(next *fleet.Instruction, _ uint64) {
		next.Assignments, next.Rollout, next.Undo, next.Midway = from.Assignments, nil, from.Undo, from.Midway
	})
	if err != nil {
		return nil, err
	}
	return s.wait(ctx, slices.DeleteFunc(s.roster.Members(), func(m fleet.Member) bool {
		return before.For(m.Switch, m.Labels, fleet.Desired{}).Assignment.Generation ==
			s.seen.For(m.Switch, m.Labels, fleet.Desired{}).Assignment.Generation
	}), 0)
}

// Resign stores the same rules under the operator's own key, as the step that ends a key's rotation.
func (s *Session) Resign(ctx context.Context) (Outcomes, error) {
	if err := s.commit(ctx, "sign again", func(*fleet.Instruction, uint64) error { return nil }); err != nil {
		return nil, err
	}
	return s.wait(ctx, s.roster.Members(), 0)
}
