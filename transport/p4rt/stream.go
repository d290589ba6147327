package p4rt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/grpc/codes"

	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

// Packets implements device.PacketPort.
func (c *Client) Packets() <-chan []byte { return c.packets.Open() }

// SendPacket implements device.PacketPort. P4Runtime does not acknowledge packets.
func (c *Client) SendPacket(ctx context.Context, frame []byte) error {
	c.packets.Open() // the answer may come before the caller asks for it
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	now, err := c.primary(ctx)
	if err != nil {
		return err
	}
	packet := &p4v1.PacketOut{Payload: bytes.Clone(frame)}
	select {
	case now.outbox <- &p4v1.StreamMessageRequest{Update: &p4v1.StreamMessageRequest_Packet{Packet: packet}}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", device.ErrUnreachable, ctx.Err())
	}
}

// Digests implements device.DigestSource.
func (c *Client) Digests(ctx context.Context) (<-chan []uint32, error) {
	now, err := c.primary(ctx)
	if err != nil {
		return nil, err
	}
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	if schema.DigestID == 0 {
		return nil, errors.New("the program sends no digests")
	}
	digests := c.digests.Open()
	request := c.writeRequest(now)
	request.Updates = []*p4v1.Update{{
		Type: p4v1.Update_INSERT,
		Entity: &p4v1.Entity{Entity: &p4v1.Entity_DigestEntry{DigestEntry: &p4v1.DigestEntry{
			DigestId: schema.DigestID,
			Config:   &p4v1.DigestEntry_Config{MaxTimeoutNs: int64(10 * time.Millisecond), MaxListSize: 64, AckTimeoutNs: int64(time.Second)},
		}}},
	}}
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	_, err = c.api.Write(ctx, request)
	if results := link.Outcomes(err, new(p4v1.Error)); results != nil {
		if results[0].Code != codes.AlreadyExists {
			return nil, fmt.Errorf("enabling digests: %w", &results[0])
		}
	} else if err != nil {
		return nil, explain(err)
	}
	return digests, nil
}

// deliver takes a packet or a digest list off the stream, and returns the reply that it calls for.
func (c *Client) deliver(message *p4v1.StreamMessageResponse) *p4v1.StreamMessageRequest {
	if packet := message.GetPacket(); packet != nil {
		c.packets.Put(packet.Payload)
	}
	list, bound := message.GetDigest(), c.binder.Known()
	if list == nil || bound == nil || list.DigestId != bound.DigestID {
		return nil
	}
	for _, data := range list.Data {
		if values := flatten(nil, data); len(values) == len(bound.Program.Digest) {
			c.digests.Put(values)
		}
	}
	ack := &p4v1.DigestListAck{DigestId: list.DigestId, ListId: list.ListId}
	return &p4v1.StreamMessageRequest{Update: &p4v1.StreamMessageRequest_DigestAck{DigestAck: ack}}
}

func flatten(values []uint32, data *p4v1.P4Data) []uint32 {
	if value, fits := wire.Bitstring(data.GetBitstring(), math.MaxUint32); fits {
		return append(values, value)
	}
	for _, member := range append(data.GetStruct().GetMembers(), data.GetTuple().GetMembers()...) {
		values = flatten(values, member)
	}
	return values
}
