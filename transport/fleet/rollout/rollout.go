// Package rollout changes what a fleet runs and waits for the switches to
// follow: pushes, at once or in stages, rollbacks and limits.
package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"coppice/transport/fleet"
)

// ErrConflict means that another operator's change would have been overwritten.
var ErrConflict = errors.New("another operator is changing the fleet")

// reportInTime is what switches get to report in when the streams are new.
const reportInTime = 2 * time.Second

// Session is one operator's view of a fleet, from which changes are made.
type Session struct {
	// Timeout is how long switches get to act on one step. With zero, nothing is waited for.
	Timeout time.Duration
	// OnStep hears of each instruction that is stored, and OnOutcome of each switch that is done with it.
	OnStep    func(instruction *fleet.Instruction, switches int)
	OnOutcome func(Outcome)

	operator *fleet.Operator
	roster   *fleet.Roster
	// seen is the instruction that the session last read or wrote.
	seen *fleet.Instruction
}

// Open reads a fleet's state, and first creates its streams if they are missing.
func Open(ctx context.Context, operator *fleet.Operator) (*Session, error) {
	created, err := operator.Ensure(ctx)
	if err != nil {
		return nil, err
	}
	if created {
		time.Sleep(reportInTime)
	}
	seen, err := operator.Current(ctx)
	if err != nil {
		return nil, err
	}
	roster, err := operator.Follow(ctx)
	if err != nil {
		return nil, err
	}
	return &Session{
		OnStep: func(*fleet.Instruction, int) {}, OnOutcome: func(Outcome) {},
		operator: operator, roster: roster, seen: seen,
	}, nil
}

// Close stops following the fleet.
func (s *Session) Close() { s.roster.Close() }

// Instruction is the fleet's desired state as the session last saw it.
func (s *Session) Instruction() *fleet.Instruction { return s.seen }

// Members returns the switches that a target chooses.
func (s *Session) Members(target fleet.Target) []fleet.Member {
	return Choose(s.roster.Members(), target)
}

// Reach is the function Reach, for the fleet as the session sees it.
func (s *Session) Reach(target fleet.Target) (reached, held []fleet.Member) {
	return Reach(s.seen, s.roster.Members(), target)
}

// commit stores the next instruction.
func (s *Session) commit(ctx context.Context, summary string, edit func(next *fleet.Instruction, previous uint64) error) error {
	next, err := s.operator.Update(ctx, s.roster.Members(), func(next *fleet.Instruction, previous uint64) error {
		next.Change.Summary = summary
		return edit(next, previous)
	})
	if err == nil {
		s.seen = next
	}
	return err
}

// reassign stores an instruction with other assignments, unless someone has changed them since the session looked.
func (s *Session) reassign(ctx context.Context, summary string, edit func(next *fleet.Instruction, previous uint64)) error {
	return s.commit(ctx, summary, func(next *fleet.Instruction, previous uint64) error {
		if !sameJSON(next.Assignments, s.seen.Assignments) || !sameJSON(next.Rollout, s.seen.Rollout) {
			return fmt.Errorf("%w: the assignments changed while this command ran; see coppice history", ErrConflict)
		}
		next.Midway = false
		edit(next, previous)
		return nil
	})
}

// sameJSON compares values as they are stored, where an empty list and none are alike.
func sameJSON[T any](a, b T) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// checkIdle refuses to cut across a rollout, or across another operator's change that switches are still acting on.
func (s *Session) checkIdle(members []fleet.Member) error {
	change := s.seen.Change
	busy := func(m fleet.Member) bool {
		return !m.Away() && m.Generation < s.seen.Generation && m.Fault() == nil
	}
	switch {
	case s.operator.Forced():
	case s.seen.Rollout != nil:
		return fmt.Errorf("%w: %q has a rollout under way; wait for it, end it with coppice rollback, or use --force", ErrConflict, s.seen.Rollout.Author)
	case s.seen.Midway && change.Author != s.operator.Author():
		return fmt.Errorf("%w: %q is pushing a placement; wait for it, end it with coppice rollback, or use --force", ErrConflict, change.Author)
	case change.Author != s.operator.Author() && slices.ContainsFunc(members, busy) && s.seen.Generation != 0:
		return fmt.Errorf("%w: switches are still acting on %q by %q; wait for them, or use --force", ErrConflict, change.Summary, change.Author)
	}
	return nil
}
