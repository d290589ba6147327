package server

import (
	"cmp"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"coppice/transport/p4rt/p4v1"
)

// maxControllers is PI's limit on open streams.
const maxControllers = 16

// controller is one stream.
type controller struct {
	role string
	// election is nil for a controller that only reads.
	election *p4v1.Uint128
	// notices holds arbitration messages, which a flood of data must not crowd out.
	notices, data chan *p4v1.StreamMessageResponse
}

// arbiter elects a primary for each role.
type arbiter struct {
	deviceID uint64
	quirks   Quirks

	mu          sync.Mutex
	controllers []*controller
	// highest holds each role's highest election id so far.
	highest map[string]*p4v1.Uint128
}

func newArbiter(options Options) *arbiter {
	return &arbiter{deviceID: options.DeviceID, quirks: options.Quirks, highest: map[string]*p4v1.Uint128{}}
}

// compareIDs puts a missing id below all others.
func compareIDs(a, b *p4v1.Uint128) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	return cmp.Or(cmp.Compare(a.High, b.High), cmp.Compare(a.Low, b.Low))
}

// normalise gives the role and the id as this kind of server sees them.
func (a *arbiter) normalise(role string, election *p4v1.Uint128) (string, *p4v1.Uint128) {
	if a.quirks.IgnoresRoles {
		role = ""
	}
	if a.quirks.PromotesLive && election == nil {
		election = new(p4v1.Uint128)
	}
	return role, election
}

func (a *arbiter) holder(role string, election *p4v1.Uint128) *controller {
	for _, c := range a.controllers {
		if c.role == role && election != nil && compareIDs(c.election, election) == 0 {
			return c
		}
	}
	return nil
}

func (a *arbiter) primary(role string) *controller { return a.holder(role, a.highest[role]) }

func (a *arbiter) isPrimary(role string, election *p4v1.Uint128) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	role, election = a.normalise(role, election)
	primary := a.primary(role)
	return primary != nil && primary == a.holder(role, election)
}

func (a *arbiter) leads(c *controller) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.primary(c.role) == c
}

// bid adds a controller or changes its id. An error ends its stream.
func (a *arbiter) bid(c *controller, update *p4v1.MasterArbitrationUpdate) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	role, election := a.normalise(update.GetRole().GetName(), update.ElectionId)
	joined, holder := slices.Contains(a.controllers, c), a.holder(role, election)
	switch wrongDevice := update.DeviceId != a.deviceID && !a.quirks.ElectsForAnyDevice; {
	case joined && (wrongDevice || role != c.role):
		return status.Error(codes.FailedPrecondition, "a stream cannot change its device or its role")
	case wrongDevice:
		return status.Errorf(codes.NotFound, "this is device %d", a.deviceID)
	case holder != nil && holder != c:
		return status.Error(codes.InvalidArgument, "the election id is in use")
	case !joined && len(a.controllers) == maxControllers:
		return status.Error(codes.ResourceExhausted, "too many controllers")
	}
	before := a.primary(role)
	if c.role, c.election = role, election; !joined {
		a.controllers = append(a.controllers, c)
	}
	if a.elect(role); a.primary(role) != before || before == c {
		a.notifyAll(role)
	} else {
		a.notify(c)
	}
	return nil
}

func (a *arbiter) leave(c *controller) {
	a.mu.Lock()
	defer a.mu.Unlock()
	led := a.primary(c.role) == c
	a.controllers = slices.DeleteFunc(a.controllers, func(other *controller) bool { return other == c })
	if a.elect(c.role); led {
		a.notifyAll(c.role)
	}
}

func (a *arbiter) elect(role string) {
	if a.quirks.PromotesLive {
		delete(a.highest, role)
	}
	for _, c := range a.controllers {
		if c.role == role && compareIDs(c.election, a.highest[role]) > 0 {
			a.highest[role] = c.election
		}
	}
}

func (a *arbiter) notifyAll(role string) {
	for _, c := range a.controllers {
		if c.role == role {
			a.notify(c)
		}
	}
}

func (a *arbiter) notify(c *controller) {
	answer := status.New(codes.AlreadyExists, "another controller is the primary")
	switch a.primary(c.role) {
	case c:
		answer = status.New(codes.OK, "")
	case nil:
		answer = status.New(codes.NotFound, "there is no primary")
	}
	update := &p4v1.MasterArbitrationUpdate{DeviceId: a.deviceID, ElectionId: a.highest[c.role], Status: answer.Proto()}
	if c.role != "" {
		update.Role = &p4v1.Role{Name: c.role}
	}
	if len(c.notices) == cap(c.notices) { // the newest notice is the one that counts
		select {
		case <-c.notices:
		default:
		}
	}
	c.notices <- &p4v1.StreamMessageResponse{Update: &p4v1.StreamMessageResponse_Arbitration{Arbitration: update}}
}

// toPrimaries offers a message to the primary of every role, and reports whether any took it.
func (a *arbiter) toPrimaries(message *p4v1.StreamMessageResponse) (taken bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.controllers {
		if a.primary(c.role) != c {
			continue
		}
		select {
		case c.data <- message:
			taken = true
		default:
		}
	}
	return taken
}
