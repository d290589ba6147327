package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// SetStatus has a status sent now, and again with each heartbeat. It does not
// wait. The caller must not change the status's maps and slices afterwards.
func (l *Link) SetStatus(status Status) {
	l.mutex.Lock()
	l.status = &status
	l.mutex.Unlock()
	wake(l.sendNow)
}

func (l *Link) sendHeartbeat(ctx context.Context) error { return l.sendStatus(ctx, false) }

func (l *Link) sendStatus(ctx context.Context, stopped bool) error {
	status, known := l.currentStatus()
	if !known {
		return nil
	}
	status.Stopped = stopped
	data, err := json.Marshal(status)
	if err != nil {
		return err
	}
	_, err = l.jetStream().Publish(ctx, l.space.statusSubject(l.token), data)
	return err
}

// currentStatus joins what the agent said with what only the link knows.
func (l *Link) currentStatus() (Status, bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.status == nil {
		return Status{}, false
	}
	status := *l.status
	status.Identity = Identity{
		Version: Version, Switch: l.config.Name, Labels: l.config.Labels, TrustedKeys: l.config.Trust.Keys,
		HeartbeatSeconds: l.config.Heartbeat.Seconds(), Accepted: l.held.Generation,
	}
	status.Problems = slices.Clone(status.Problems)
	if l.refused != nil && l.refused.confirmed {
		status.Refused = l.refused.generation
		status.Problems = slices.Insert(status.Problems, 0, l.refused.problem)
	}
	for i, problem := range status.Problems {
		status.Problems[i].Message = fmt.Sprintf("%.*s", maxProblemRunes, problem.Message)
	}
	return status, true
}
