package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice/model"
	"coppice/transport/fleet"
)

// ErrRolledBack means that a push halted, and that the assignments are as they were before it.
var ErrRolledBack = errors.New("halted and rolled back")

// Push gives an assignment to a target.
type Push struct {
	Target     fleet.Target
	Assignment fleet.Assignment
	// Canary switches go first, then Batch at a time, in the order of their names. Zero means all.
	Canary, Batch int
	// MinF1 is the least that any switch may install.
	MinF1 float64
}

// Guarded reports whether the push halts and rolls back when a switch fails.
func (p Push) Guarded() bool { return p.Canary > 0 || p.Batch > 0 || p.MinF1 > 0 }

func (p Push) summary() string {
	if !p.Assignment.HasModel() {
		return "unassign " + p.Target.String()
	}
	return fmt.Sprintf("push %s (%s) to %s", p.Assignment.ModelName, fleet.ShortDigest(p.Assignment.Model.Digest), p.Target)
}

// UploadModel stores a model in the form in which switches fetch it.
func UploadModel(ctx context.Context, operator *fleet.Operator, m *model.Model) (fleet.Blob, error) {
	data, err := m.Encode()
	if err == nil {
		data, err = model.Compress(data)
	}
	if err != nil {
		return fleet.Blob{}, err
	}
	return operator.Upload(ctx, data)
}

// Push makes the change and waits for the switches. An error other than
// theirs is returned; theirs are in the outcomes, unless they halt a guarded push.
func (s *Session) Push(ctx context.Context, push Push) (Outcomes, error) {
	members, _ := s.Reach(push.Target)
	if err := s.checkIdle(members); err != nil {
		return nil, err
	}
	if err := s.checkUnplaced(members); err != nil && push.Assignment.HasModel() {
		return nil, err
	}
	if push.Guarded() {
		return s.pushInStages(ctx, push, members)
	}
	err := s.reassign(ctx, push.summary(), func(next *fleet.Instruction, previous uint64) {
		push.Assignment.Generation = next.Generation
		next.Assignments, next.Rollout, next.Undo = next.Assignments.With(push.Target, push.Assignment), nil, previous
	})
	if err != nil {
		return nil, err
	}
	return s.wait(ctx, members, 0)
}

func (s *Session) pushInStages(ctx context.Context, push Push, members []fleet.Member) (Outcomes, error) {
	present := slices.DeleteFunc(slices.Clone(members), fleet.Member.Away)
	if len(present) == 0 || s.Timeout == 0 {
		return nil, errors.New("a staged push needs switches that are present, and time to wait for them")
	}
	var outcomes Outcomes
	undo := s.seen.Undo
	for _, stage := range push.stages(present) {
		reached := len(outcomes) + len(stage)
		summary := fmt.Sprintf("%s: %d of %d switches", push.summary(), reached, len(present))
		err := s.reassign(ctx, summary, func(next *fleet.Instruction, previous uint64) {
			if len(outcomes) == 0 {
				push.Assignment.Generation, next.Undo = next.Generation, previous
			}
			rule := fleet.Rule[fleet.Assignment]{Target: push.Target, Value: push.Assignment}
			next.Rollout = &fleet.Rollout{Rule: rule, Through: stage[len(stage)-1].Switch, Author: s.operator.Author()}
		})
		if errors.Is(err, ErrConflict) || err != nil && len(outcomes) == 0 {
			return outcomes, err
		}
		if err == nil {
			var latest Outcomes
			latest, err = s.wait(ctx, stage, push.MinF1)
			outcomes = append(outcomes, latest...)
		}
		if err == nil {
			err = s.checkStillWell(outcomes, push.MinF1)
		}
		if err != nil {
			return outcomes, s.halt(ctx, push, undo, present[:reached], err)
		}
	}
	err := s.reassign(ctx, push.summary(), func(next *fleet.Instruction, _ uint64) {
		next.Assignments, next.Rollout = next.Assignments.With(push.Target, push.Assignment), nil
	})
	if err != nil {
		return outcomes, err
	}
	missed, err := s.wait(ctx, slices.DeleteFunc(members, func(m fleet.Member) bool {
		_, staged := find(present, m.Switch)
		return staged
	}), push.MinF1)
	return append(outcomes, missed...), err
}

func (p Push) stages(members []fleet.Member) [][]fleet.Member {
	var stages [][]fleet.Member
	if canaries := min(p.Canary, len(members)); canaries > 0 {
		stages, members = append(stages, members[:canaries]), members[canaries:]
	}
	return slices.AppendSeq(stages, slices.Chunk(members, cmp.Or(p.Batch, len(members), 1)))
}

// checkStillWell looks at every switch reached so far, since one may fail after its own stage.
func (s *Session) checkStillWell(outcomes Outcomes, minF1 float64) error {
	for i := range outcomes {
		outcome := &outcomes[i]
		if member, ok := s.roster.Member(outcome.Switch); ok && outcome.Verdict == Done {
			if verdict, reason := judge(member, s.seen, minF1); verdict != "" {
				*outcome = Outcome{member, verdict, reason}
			}
		}
		if outcome.Verdict != Done {
			return fmt.Errorf("%q: %q", outcome.Switch, outcome.Reason)
		}
	}
	return nil
}

// halt ends a rollout, also when the operator has interrupted it.
func (s *Session) halt(ctx context.Context, push Push, undo uint64, reached []fleet.Member, cause error) error {
	err := s.reassign(context.WithoutCancel(ctx), "roll back the "+push.summary(), func(next *fleet.Instruction, _ uint64) {
		next.Rollout, next.Undo = nil, undo
	})
	if err != nil {
		return fmt.Errorf("halted by %w, but could not roll back: %w", cause, err)
	}
	if restored, err := s.wait(ctx, reached, 0); err == nil && restored.Err() != nil {
		return fmt.Errorf("%w: %w; after that, %w", ErrRolledBack, cause, restored.Err())
	}
	return fmt.Errorf("%w: %w", ErrRolledBack, cause)
}
