package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"coppice/transport/fleet"
)

// Verdict is how a change ended for a switch.
type Verdict string

// The verdicts.
const (
	Done   Verdict = "done"
	Failed Verdict = "failed"
	// Away is for a switch that was not there to ask. It catches up when it returns.
	Away Verdict = "away"
)

// Outcome is what became of one switch.
type Outcome struct {
	fleet.Member
	Verdict Verdict `json:"verdict"`
	// Reason says why the verdict is not Done.
	Reason string `json:"reason,omitempty"`
}

// Outcomes are those of one change.
type Outcomes []Outcome

// Count returns how many have a verdict.
func (outcomes Outcomes) Count(verdict Verdict) int {
	count := 0
	for _, outcome := range outcomes {
		if outcome.Verdict == verdict {
			count++
		}
	}
	return count
}

// Err is nil if every switch is done.
func (outcomes Outcomes) Err() error {
	failed, away := outcomes.Count(Failed), outcomes.Count(Away)
	switch {
	case failed > 0:
		first := outcomes[slices.IndexFunc(outcomes, func(o Outcome) bool { return o.Verdict == Failed })]
		return fmt.Errorf("%d of %d switches failed, the first being %q: %q", failed, len(outcomes), first.Switch, first.Reason)
	case away > 0:
		return fmt.Errorf("%d of %d switches are away, and will catch up when they return; coppice status lists the names in use, and coppice forget removes a retired one", away, len(outcomes))
	}
	return nil
}

// wait follows switches until each is done with the instruction last stored.
// A switch whose plan has an F1 under minF1 has failed.
func (s *Session) wait(ctx context.Context, members []fleet.Member, minF1 float64) (Outcomes, error) {
	s.OnStep(s.seen, len(members))
	if s.Timeout == 0 {
		return nil, nil
	}
	var outcomes Outcomes
	deadline, expired := time.After(s.Timeout), false
	for pending := slices.Clone(members); ; {
		pending = slices.DeleteFunc(pending, func(member fleet.Member) bool {
			if latest, ok := s.roster.Member(member.Switch); ok {
				member = latest
			}
			verdict, reason := judge(member, s.seen, minF1)
			if verdict == "" && expired {
				verdict, reason = Failed, lateReason(member, s.Timeout)
			}
			if verdict != "" {
				outcomes = append(outcomes, Outcome{member, verdict, reason})
				s.OnOutcome(outcomes[len(outcomes)-1])
			}
			return verdict != ""
		})
		if len(pending) == 0 {
			return outcomes, nil
		}
		select {
		case <-ctx.Done():
			return outcomes, context.Cause(ctx)
		case <-deadline:
			expired = true
		case <-s.roster.Changed():
			// A pause gathers a large fleet's statuses into one pass.
			time.Sleep(time.Duration(len(pending)) * 10 * time.Microsecond)
		}
	}
}

// judge returns no verdict while the switch is still at work.
func judge(member fleet.Member, instruction *fleet.Instruction, minF1 float64) (Verdict, string) {
	fault, running := member.Fault(), member.Running
	switch {
	case member.Refused == instruction.Generation && fault != nil:
		return Failed, fault.Message
	case member.Generation < instruction.Generation && member.LastSeen.IsZero():
		return Away, "it has never reported"
	case member.Generation < instruction.Generation && member.Away():
		return Away, "its agent is stopped or out of reach"
	case member.Generation < instruction.Generation:
		return "", ""
	case fault != nil:
		return Failed, fault.Message
	}
	want := instruction.For(member.Switch, member.Labels, fleet.Desired{}).Assignment
	switch {
	case !want.HasModel():
		return Done, ""
	case running == nil || running.Assignment != want.Generation:
		return Failed, "a later change overtook this one; see coppice history"
	case running.Plan.F1 < minF1:
		return Failed, fmt.Sprintf("its F1 is %.4f, under the minimum of %v", running.Plan.F1, minF1)
	}
	return Done, ""
}

func lateReason(member fleet.Member, timeout time.Duration) string {
	reason := fmt.Sprintf("not done after %v", timeout)
	if fault := member.Fault(); fault != nil {
		return reason + ": " + fault.Message
	}
	if member.Activity != "" {
		return reason + ": still " + member.Activity
	}
	return reason
}
