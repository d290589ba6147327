package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// missedHeartbeats is how many a switch may miss before it counts as away.
const missedHeartbeats = 3

// Member is a switch's last status, and when the server got it.
type Member struct {
	Status
	// LastSeen is by the operator's clock, whatever those of the switch and the server say.
	LastSeen time.Time `json:"last_seen"`
}

// Away reports whether the agent has stopped or gone silent. Its switch may well still classify.
func (m Member) Away() bool {
	return m.Stopped || time.Since(m.LastSeen).Seconds() > missedHeartbeats*m.HeartbeatSeconds
}

// Fault returns the first problem that is more than a warning, or nil.
func (m Member) Fault() *Problem {
	if i := slices.IndexFunc(m.Problems, func(p Problem) bool { return !p.Warning }); i >= 0 {
		return &m.Problems[i]
	}
	return nil
}

// Members returns the last status of every switch, by name.
func (o *Operator) Members(ctx context.Context) ([]Member, error) {
	stream, err := o.stream(ctx, o.space.statusStream())
	if err != nil {
		return nil, err
	}
	ahead := serverAhead(stream.CachedInfo())
	members := map[string]Member{}
	err = scan(ctx, stream, jetstream.ConsumerConfig{}, func(message stored) error {
		member := o.member(message.subject, message.data, message.time.Add(-ahead))
		members[member.Switch] = member
		return nil
	})
	return byName(members), err
}

// member reads a status. The subject says whose it is, since permissions guard only that.
func (o *Operator) member(subject string, data []byte, seen time.Time) Member {
	name := nameOf(strings.TrimPrefix(subject, o.space.statusSubject("")))
	status, err := DecodeStatus(data)
	if err == nil && status.Switch != name {
		err = fmt.Errorf("it claims to be from %.64q", status.Switch)
	}
	if err != nil {
		status = Status{
			Identity: Identity{Switch: name, HeartbeatSeconds: defaultHeartbeat.Seconds()},
			Problems: []Problem{{Code: Malformed, Message: "its status cannot be read: " + err.Error()}},
		}
	}
	return Member{status, seen}
}

func byName(members map[string]Member) []Member {
	return slices.SortedFunc(maps.Values(members), func(a, b Member) int { return strings.Compare(a.Switch, b.Switch) })
}

// Forget removes a retired switch's status. One whose agent runs comes back with its next heartbeat.
func (o *Operator) Forget(ctx context.Context, name string) error {
	subject := o.space.statusSubject(Token(name))
	if last, err := o.lastMessage(ctx, o.space.statusStream(), subject); err != nil || last.Sequence == 0 {
		return cmp.Or(err, fmt.Errorf("the fleet has no switch %q", name))
	}
	stream, err := o.stream(ctx, o.space.statusStream())
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}
