package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"coppice/compiler/neural"
	"coppice/model"
	"coppice/transport/fleet"
)

// Shares gives each switch of a placement its assignment, by name.
type Shares map[string]fleet.Assignment

// step is a state of a fabric in which packets are safe, whichever switches have come to it from the one before.
type step struct {
	name   string
	shares Shares
}

// PushShares gives a placement of a network to its switches, and takes the model from those that it drops. It waits for
// every switch after each step, and goes back through the steps if one fails.
func (s *Session) PushShares(ctx context.Context, name string, m *model.Model, shares Shares) (outcomes Outcomes, err error) {
	members := s.Members(fleet.Target{Switches: slices.Collect(maps.Keys(shares))})
	if i := slices.IndexFunc(members, fleet.Member.Away); i >= 0 {
		return nil, fmt.Errorf("%q is away, and a placement needs every switch on its paths", members[i].Switch)
	}
	if err := s.checkIdle(members); err != nil {
		return nil, err
	}
	steps, err := s.stepsTo(ctx, m, shares)
	if err != nil {
		return nil, err
	}
	for i, step := range steps {
		summary := fmt.Sprintf("place %s, step %d of %d: %s", name, i+1, len(steps), step.name)
		if outcomes, err = s.take(ctx, summary, step.shares, i < len(steps)-1, shares); err != nil {
			return outcomes, err
		}
		if cause := outcomes.Err(); cause != nil {
			if restored, err := s.Rollback(ctx, 0); err != nil || restored.Err() != nil {
				return outcomes, fmt.Errorf("halted by %w, but could not roll back: %w", cause, errors.Join(err, restored.Err()))
			}
			return outcomes, fmt.Errorf("%w: %w", ErrRolledBack, cause)
		}
	}
	return outcomes, nil
}

// stepsTo sees to it that a switch is sent a header only once it can parse it and remove it.
// Where the header stays the same, every spare bank holds the new network before any switch starts a packet with it.
func (s *Session) stepsTo(ctx context.Context, m *model.Model, shares Shares) (steps []step, err error) {
	running := s.fabricOf(shares)
	sameHeader, err := s.allParse(ctx, running, m)
	if err != nil {
		return nil, err
	}
	if !sameHeader {
		for name, old := range running {
			running[name] = closed(old)
		}
		steps = append(steps, step{"close the fabric to the old header", running})
	}
	ready, live, final := maps.Clone(running), maps.Clone(running), Shares{}
	for name := range running {
		final[name] = fleet.Assignment{}
	}
	for name, share := range shares {
		if old, runs := running[name]; runs && sameHeader {
			old.Next = &share
			ready[name] = old
		} else {
			ready[name] = closed(share)
		}
		live[name], final[name] = share, share
	}
	steps = append(steps, step{"install on every switch", ready}, step{"start packets with it", live})
	if len(final) > len(shares) {
		steps = append(steps, step{"release the switches left out", final})
	}
	return steps, nil
}

// closed is a share whose switch sends no header, and removes any that comes.
func closed(share fleet.Assignment) fleet.Assignment {
	share.Settings.FabricPorts, share.Next = nil, nil
	return share
}

func (s *Session) assignmentOf(member fleet.Member) fleet.Assignment {
	return s.seen.For(member.Switch, member.Labels, fleet.Desired{}).Assignment
}

func inFabric(a fleet.Assignment) bool { return len(a.Settings.FabricPorts) > 0 }

// fabricOf finds the shares that run on some switches, and those that were pushed together with them.
func (s *Session) fabricOf(switches Shares) Shares {
	members, pushes, running := s.roster.Members(), map[uint64]bool{}, Shares{}
	for _, member := range members {
		if _, named := switches[member.Switch]; named {
			pushes[s.assignmentOf(member).Generation] = true
		}
	}
	for _, member := range members {
		if a := s.assignmentOf(member); inFabric(a) && pushes[a.Generation] {
			running[member.Switch] = a
		}
	}
	return running
}

// allParse reports whether running shares have the headers of a model.
func (s *Session) allParse(ctx context.Context, running Shares, m *model.Model) (bool, error) {
	seen := map[fleet.Blob]bool{}
	for _, share := range running {
		if seen[share.Model] {
			continue
		}
		seen[share.Model] = true
		data, err := s.operator.Download(ctx, share.Model)
		if err != nil {
			return false, ctx.Err() // a model that the server has lost counts as another
		}
		if old, err := model.Decode(data); err != nil || !neural.SameHeaders(old, m) {
			return false, nil
		}
	}
	return true, nil
}

// take stores a step and waits for its switches, but not for those that are away and not needed.
func (s *Session) take(ctx context.Context, summary string, shares Shares, midway bool, needed Shares) (Outcomes, error) {
	names := slices.Sorted(maps.Keys(shares))
	groups := map[string][]string{}
	for _, name := range names {
		key, err := json.Marshal(shares[name])
		if err != nil {
			return nil, err
		}
		groups[string(key)] = append(groups[string(key)], name)
	}
	err := s.reassign(ctx, summary, func(next *fleet.Instruction, previous uint64) {
		next.Assignments = next.Assignments.Without(fleet.Target{Switches: names})
		for _, group := range slices.SortedFunc(maps.Values(groups), slices.Compare) {
			share := shares[group[0]]
			share.Generation = next.Generation
			next.Assignments = append(next.Assignments, fleet.Rule[fleet.Assignment]{Target: fleet.Target{Switches: group}, Value: share})
		}
		next.Rollout, next.Undo, next.Midway = nil, previous, midway
	})
	if err != nil {
		return nil, err
	}
	return s.wait(ctx, slices.DeleteFunc(s.Members(fleet.Target{Switches: names}), func(m fleet.Member) bool {
		_, need := needed[m.Switch]
		return m.Away() && !need
	}), 0)
}

// checkUnplaced refuses another program for a switch of a placement, since that would let its neighbours' headers out.
func (s *Session) checkUnplaced(members []fleet.Member) error {
	i := slices.IndexFunc(members, func(m fleet.Member) bool { return inFabric(s.assignmentOf(m)) })
	if i < 0 || s.operator.Forced() {
		return nil
	}
	return fmt.Errorf("%q is part of a placement, and its neighbours send it a header; first run coppice unassign on all the placement's switches, or use --force", members[i].Switch)
}
