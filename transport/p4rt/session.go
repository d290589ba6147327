package p4rt

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4v1"
)

// standing is the client's place in the arbitration.
type standing struct {
	// settled is false while an answer is awaited.
	settled bool
	// refusal is nil for the primary.
	refusal error
	// outbox reaches the stream. It is nil if there is none.
	outbox   chan<- *p4v1.StreamMessageRequest
	election *p4v1.Uint128
	opened   time.Time
}

// handover is how long after opening a stream a refusal is doubted: the primary may
// be this client's last stream, whose end the server has not seen yet.
const handover = 500 * time.Millisecond

// session holds the stream open. It joins without an election id, which disturbs
// nobody, and bids only once the server says that the role has no primary.
type session struct {
	api     p4v1.P4RuntimeClient
	options Options
	deliver func(message *p4v1.StreamMessageResponse) (reply *p4v1.StreamMessageRequest)

	changes link.Changes
	retry   chan struct{}
	ended   chan struct{}

	mu      sync.Mutex
	now     standing
	updated chan struct{}
}

func (s *session) run(ctx context.Context) {
	defer close(s.ended)
	const shortest, longest = 20 * time.Millisecond, 2 * time.Second
	pause, failedBefore := shortest, false
	for {
		joined, err := s.hold(ctx, failedBefore)
		failedBefore = true
		s.set(standing{settled: true, refusal: err})
		if joined {
			s.changes.Signal()
			pause = shortest
		}
		select {
		case <-ctx.Done():
			return
		case <-s.retry:
		case <-time.After(pause):
			pause = min(2*pause, longest)
		}
	}
}

// hold serves one stream until it breaks, and reports whether the device ever accepted it.
func (s *session) hold(ctx context.Context, rejoining bool) (joined bool, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := s.api.StreamChannel(ctx)
	if err != nil {
		return false, link.Explain(err)
	}
	outbox := make(chan *p4v1.StreamMessageRequest, 64)
	go sendAll(ctx, stream, outbox)
	now := standing{outbox: outbox, opened: time.Now()}
	s.set(now)
	outbox <- s.arbitration(nil)
	for {
		message, err := stream.Recv()
		if err != nil {
			return joined, s.explainEnd(err)
		}
		answer := message.GetArbitration()
		if answer == nil {
			select {
			case outbox <- s.deliver(message):
			default: // the device resends what is not acknowledged
			}
			continue
		}
		before := now
		if now = s.respond(now, answer); !now.settled {
			select {
			case outbox <- s.arbitration(now.election):
			case <-ctx.Done():
			}
		}
		changed := !before.settled || (before.refusal == nil) != (now.refusal == nil)
		if now.settled && changed && (joined || rejoining) {
			s.changes.Note()
			s.set(now)
			s.changes.Signal()
		} else {
			s.set(now)
		}
		joined = joined || now.settled
	}
}

func sendAll(ctx context.Context, stream p4v1.P4Runtime_StreamChannelClient, outbox <-chan *p4v1.StreamMessageRequest) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-outbox:
			// Recv reports why a send failed.
			if message != nil {
				_ = stream.Send(message)
			}
		}
	}
}

// respond gives the standing after an arbitration message. One that is not settled holds a bid to send.
func (s *session) respond(now standing, answer *p4v1.MasterArbitrationUpdate) standing {
	code, highest := codes.Code(answer.GetStatus().GetCode()), answer.GetElectionId()
	now.settled, now.refusal = true, nil
	switch {
	case code == codes.OK && now.election != nil:
	case code == codes.OK || code == codes.NotFound: // PI calls a lone client primary even without an id
		bid := &p4v1.Uint128{Low: s.options.ElectionID}
		if highest.GetHigh() > 0 || highest.GetLow() > bid.Low {
			if !s.options.Reclaim && s.options.Role == "" {
				now.refusal = fmt.Errorf("%w: it is away, and the device keeps its place (election id %s); "+
					"give Coppice a role of its own, or that election id", device.ErrNotPrimary, formatID(highest))
				break
			}
			bid = highest
		}
		if proto.Equal(bid, now.election) {
			now.refusal = fmt.Errorf("%w: the device did not accept election id %s", device.ErrNotPrimary, formatID(bid))
			break
		}
		now.settled, now.election = false, bid
	case s.options.Role != "":
		now.refusal = fmt.Errorf("%w (election id %s): it holds role %q, or the server ignores roles and cannot be shared",
			device.ErrNotPrimary, formatID(highest), s.options.Role)
	default:
		now.refusal = fmt.Errorf("%w (election id %s)", device.ErrNotPrimary, formatID(highest))
	}
	return now
}

func formatID(id *p4v1.Uint128) string {
	if id.GetHigh() == 0 {
		return fmt.Sprint(id.GetLow())
	}
	return fmt.Sprintf("high %d, low %d", id.GetHigh(), id.GetLow())
}

func (s *session) arbitration(election *p4v1.Uint128) *p4v1.StreamMessageRequest {
	update := &p4v1.MasterArbitrationUpdate{DeviceId: s.options.DeviceID, ElectionId: election}
	if s.options.Role != "" {
		update.Role = &p4v1.Role{Name: s.options.Role}
	}
	return &p4v1.StreamMessageRequest{Update: &p4v1.StreamMessageRequest_Arbitration{Arbitration: update}}
}

func (s *session) explainEnd(err error) error {
	answer, fromGRPC := status.FromError(err)
	switch {
	case !fromGRPC:
		return fmt.Errorf("%w: it closed the stream", device.ErrUnreachable)
	case answer.Code() == codes.InvalidArgument: // the election id is in use
		return fmt.Errorf("%w: %q", device.ErrNotPrimary, answer.Message())
	case answer.Code() == codes.NotFound:
		return fmt.Errorf("the server has no device with id %d: %q", s.options.DeviceID, answer.Message())
	}
	return link.Explain(err)
}

func (s *session) set(now standing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = now
	close(s.updated)
	s.updated = make(chan struct{})
}

func (s *session) current() (standing, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now, s.updated
}

// primary returns the standing once it is settled, or why the client may not write.
func (s *session) primary(ctx context.Context) (standing, error) {
	now, updated := s.current()
	// The device may be back since the last attempt, so that attempt's failure is no answer.
	stale := now.settled && now.outbox == nil
	if stale {
		select {
		case s.retry <- struct{}{}:
		default:
		}
	}
	for stale || !now.settled || now.refusal != nil && time.Since(now.opened) < handover {
		var doubtEnds <-chan time.Time
		if !stale && now.settled {
			doubtEnds = time.After(handover - time.Since(now.opened))
		}
		select {
		case <-doubtEnds:
		case <-updated:
			now, updated = s.current()
			stale = false
		case <-s.ended:
			return now, net.ErrClosed
		case <-ctx.Done():
			return now, link.Explain(status.FromContextError(ctx.Err()).Err())
		}
	}
	return now, now.refusal
}
