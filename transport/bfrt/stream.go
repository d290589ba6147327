package bfrt

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc/status"

	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/link"
)

// subscription is one stream. A binding to the program ends with it.
type subscription struct {
	bound atomic.Bool
}

// hold serves one stream until it breaks. Subscribing takes nothing from another controller.
func (c *Client) hold(ctx context.Context) error {
	stream, err := c.api.StreamChannel(ctx)
	if err != nil {
		return link.Explain(err)
	}
	c.session.Update(link.Standing[*subscription]{})
	subscribe := &bfrtpb.Subscribe{DeviceId: c.options.DeviceID, Notifications: &bfrtpb.Subscribe_Notifications{EnableLearnNotifications: c.options.Own}}
	// Recv reports why a send failed.
	_ = stream.Send(&bfrtpb.StreamMessageRequest{ClientId: c.options.ClientID, Update: &bfrtpb.StreamMessageRequest_Subscribe{Subscribe: subscribe}})
	for {
		message, err := stream.Recv()
		if err != nil {
			return link.ExplainEnd(err)
		}
		switch update := message.Update.(type) {
		case *bfrtpb.StreamMessageResponse_Subscribe:
			if err := status.ErrorProto(update.Subscribe.GetStatus()); err != nil {
				return link.ExplainEnd(err)
			}
			c.session.Update(link.Standing[*subscription]{Settled: true, Stream: new(subscription)})
		case *bfrtpb.StreamMessageResponse_SetForwardingPipelineConfigResponse:
			c.session.Signal()
		case *bfrtpb.StreamMessageResponse_Digest:
			c.deliver(update.Digest)
		}
	}
}

// Digests implements device.DigestSource. It needs Options.Own.
func (c *Client) Digests(ctx context.Context) (<-chan []uint32, error) {
	if !c.options.Own {
		return nil, errors.New("BF Runtime sends digests only to the program's owner, which is left to another controller")
	}
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	if schema.digest.ID == 0 {
		return nil, errors.New("the program sends no digests")
	}
	digests := c.digests.Open()
	if err := c.own(ctx, schema.name); err != nil {
		return nil, fmt.Errorf("binding to the program for its digests: %w", err)
	}
	return digests, nil
}

// own binds to the program, once for each stream. The driver carries a binding over a reload.
func (c *Client) own(ctx context.Context, p4Name string) error {
	stream, err := c.session.Await(ctx, c.options.Timeout)
	if err != nil {
		return err
	}
	return explain(c.call(ctx, func(ctx context.Context) (err error) {
		if !stream.bound.Load() {
			_, err = c.api.SetForwardingPipelineConfig(ctx, &bfrtpb.SetForwardingPipelineConfigRequest{
				DeviceId: c.options.DeviceID, ClientId: c.options.ClientID, Action: bfrtpb.SetForwardingPipelineConfigRequest_BIND,
				Config: []*bfrtpb.ForwardingPipelineConfig{{P4Name: p4Name}},
			})
			stream.bound.Store(err == nil)
		}
		return err
	}))
}

// deliver needs to send nothing back: the driver acknowledges digests itself.
func (c *Client) deliver(list *bfrtpb.DigestList) {
	schema := c.binder.Known()
	if schema == nil || list.DigestId != schema.digest.ID {
		return
	}
	for _, data := range list.Data {
		if values, whole := valuesOf(data, schema.digest.Fields); whole {
			c.digests.Put(values)
		}
	}
}
