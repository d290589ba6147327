package p4rt

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4v1"
)

// seat is an open stream, and the election id that was last bid on it.
type seat struct {
	outbox   chan<- *p4v1.StreamMessageRequest
	election *p4v1.Uint128
}

type standing = link.Standing[seat]

// hold serves one stream until it breaks. It joins without an election id, which
// disturbs nobody, and bids only once the server says that the role has no primary.
func (c *Client) hold(ctx context.Context) error {
	stream, err := c.api.StreamChannel(ctx)
	if err != nil {
		return link.Explain(err)
	}
	outbox := make(chan *p4v1.StreamMessageRequest, 64)
	go sendAll(ctx, stream, outbox)
	now := standing{Stream: seat{outbox: outbox}}
	c.session.Update(now)
	outbox <- c.arbitration(nil)
	for {
		message, err := stream.Recv()
		if err != nil {
			return c.explainEnd(err)
		}
		if answer := message.GetArbitration(); answer != nil {
			now = c.respond(now, answer)
			if c.session.Update(now); !now.Settled {
				select {
				case outbox <- c.arbitration(now.Stream.election):
				case <-ctx.Done():
				}
			}
		} else if ack := c.deliver(message); ack != nil {
			select {
			case outbox <- ack:
			default: // the device's timeout stands in for it
			}
		}
	}
}

func sendAll(ctx context.Context, stream p4v1.P4Runtime_StreamChannelClient, outbox <-chan *p4v1.StreamMessageRequest) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-outbox:
			_ = stream.Send(message) // Recv reports why it failed
		}
	}
}

// respond gives the standing after an arbitration message. One that is not settled holds a bid to send.
func (c *Client) respond(now standing, answer *p4v1.MasterArbitrationUpdate) standing {
	code, highest := codes.Code(answer.GetStatus().GetCode()), answer.GetElectionId()
	now.Settled, now.Refusal = true, nil
	switch {
	case code == codes.OK && now.Stream.election != nil:
	case code == codes.OK || code == codes.NotFound: // PI calls a lone client primary even without an id
		return c.bid(now, highest)
	case c.options.Role != "":
		now.Refusal = fmt.Errorf("%w (election id %s): it holds role %q, or the server ignores roles and cannot be shared",
			device.ErrNotPrimary, formatID(highest), c.options.Role)
	default:
		now.Refusal = fmt.Errorf("%w (election id %s)", device.ErrNotPrimary, formatID(highest))
	}
	return now
}

// bid answers a vacancy, given the highest election id that the server remembers.
func (c *Client) bid(now standing, highest *p4v1.Uint128) standing {
	bid := &p4v1.Uint128{Low: c.options.ElectionID}
	outbid := highest.GetHigh() > 0 || highest.GetLow() > bid.Low
	if outbid {
		bid = highest
	}
	switch {
	case outbid && !c.options.Reclaim && c.options.Role == "":
		now.Refusal = fmt.Errorf("%w: it is away, and the device keeps its place (election id %s); "+
			"give Coppice a role of its own, or that election id", device.ErrNotPrimary, formatID(highest))
	case proto.Equal(bid, now.Stream.election):
		now.Refusal = fmt.Errorf("%w: the device did not accept election id %s", device.ErrNotPrimary, formatID(bid))
	default:
		now.Settled, now.Stream.election = false, bid
	}
	return now
}

func formatID(id *p4v1.Uint128) string {
	if id.GetHigh() == 0 {
		return fmt.Sprint(id.GetLow())
	}
	return fmt.Sprintf("high %d, low %d", id.GetHigh(), id.GetLow())
}

func (c *Client) arbitration(election *p4v1.Uint128) *p4v1.StreamMessageRequest {
	update := &p4v1.MasterArbitrationUpdate{DeviceId: c.options.DeviceID, ElectionId: election}
	if c.options.Role != "" {
		update.Role = &p4v1.Role{Name: c.options.Role}
	}
	return &p4v1.StreamMessageRequest{Update: &p4v1.StreamMessageRequest_Arbitration{Arbitration: update}}
}

func (c *Client) explainEnd(err error) error {
	if status.Code(err) == codes.NotFound {
		return fmt.Errorf("the server has no device with id %d: %w", c.options.DeviceID, link.Explain(err))
	}
	return link.ExplainEnd(err)
}
