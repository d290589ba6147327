package fleet

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// rosterRefresh is how often a Roster reads the stream, for what it missed while disconnected.
	rosterRefresh = 15 * time.Second
	// storeDelay is how long a status that was heard may take to be readable from the stream.
	storeDelay = 5 * time.Second
)

// Roster follows the statuses of a fleet.
type Roster struct {
	changed chan struct{}
	stop    func()

	mutex   sync.Mutex
	members map[string]Member
}

// Follow returns a Roster that is up to date, and stays so until it is closed.
func (o *Operator) Follow(ctx context.Context) (*Roster, error) {
	roster := &Roster{changed: make(chan struct{}, 1), members: map[string]Member{}}
	subscription, err := o.client.Conn().Subscribe(o.space.statusSubject("*"), func(message *nats.Msg) {
		roster.hear(o.member(message.Subject, message.Data, time.Now()))
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var refresher sync.WaitGroup
	roster.stop = func() {
		cancel()
		refresher.Wait()
		_ = subscription.Unsubscribe() // fails only if the connection is closed already
	}
	if err := roster.refresh(ctx, o); err != nil {
		roster.Close()
		return nil, err
	}
	refresher.Go(func() {
		for sleep(ctx, rosterRefresh) {
			if err := roster.refresh(ctx, o); err != nil && ctx.Err() == nil {
				o.log.Warn("cannot read the fleet's statuses; still trying", "error", err)
			}
		}
	})
	return roster, nil
}

func (r *Roster) hear(member Member) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.members[member.Switch] = member
	wake(r.changed)
}

func (r *Roster) refresh(ctx context.Context, o *Operator) error {
	settled := time.Now().Add(-storeDelay)
	members, err := o.Members(ctx)
	if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.members, func(_ string, member Member) bool { return member.LastSeen.Before(settled) })
	for _, member := range members {
		if heard, ok := r.members[member.Switch]; !ok || heard.LastSeen.Before(member.LastSeen) {
			r.members[member.Switch] = member
		}
	}
	wake(r.changed)
	return nil
}

// Members returns every switch, by name.
func (r *Roster) Members() []Member {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return byName(r.members)
}

// Member returns one switch, if it has ever reported.
func (r *Roster) Member(name string) (Member, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	member, ok := r.members[name]
	return member, ok
}

// Changed wakes its one reader after any status has arrived.
func (r *Roster) Changed() <-chan struct{} { return r.changed }

// Close stops following.
func (r *Roster) Close() { r.stop() }

// sleep reports whether the whole time passed before the context ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
