// Package bfrt is the client for BF Runtime, the interface that a Tofino's SDE offers by default.
//
// It names the program in each request instead of binding to it, so another
// controller can own the program while this one fills the classifier's tables.
package bfrt

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/rawproto"
)

// DefaultClientID is far from the small numbers that scripts pick.
const DefaultClientID = 0xc0bb

// Options says how to reach a device and as whom.
type Options struct {
	link.Options
	DeviceID uint32
	// ClientID must differ from every other controller's. It is DefaultClientID if zero.
	ClientID uint32
	// Own lets the client bind to the program, which digests and quick counter reads need.
	// Only one client can, so set it only if no other controller is meant to.
	Own bool
	// Directory is where the driver keeps a program's files. Empty is its working directory.
	Directory string
}

// Client is a connection to one device. It is safe for concurrent use.
type Client struct {
	options Options
	conn    *grpc.ClientConn
	api     bfrtpb.BfRuntimeClient
	session *link.Session[*subscription]
	binder  link.Binder[schema]
	digests link.Inbox[[]uint32]
	fixed   atomic.Pointer[fixedTables]

	// calling allows one call at a time, since they all share the driver's one session for this client.
	calling sync.Mutex
}

var _ interface {
	device.Device
	device.Watcher
	device.DigestSource
	device.UsageReporter
	device.Inspector
	device.Trimmer
} = (*Client)(nil)

// Dial returns at once. The client connects in the background, and again whenever the connection breaks.
func Dial(address string, options Options) (*Client, error) {
	options.Options = options.WithDefaults()
	options.ClientID = cmp.Or(options.ClientID, DefaultClientID)
	conn, err := link.Open(address, options.Options)
	if err != nil {
		return nil, err
	}
	c := &Client{options: options, conn: conn, api: bfrtpb.NewBfRuntimeClient(conn), session: link.NewSession[*subscription]()}
	c.binder.Fetch, c.binder.Epoch = c.fetch, c.session.Epoch
	c.session.Start(c.hold)
	return c, nil
}

// Close leaves the device as it is.
func (c *Client) Close() error {
	c.session.Close()
	return link.Close(c.conn)
}

// Changes implements device.Watcher. It also signals when any client loads a program.
func (c *Client) Changes() <-chan struct{} { return c.session.Changes() }

// Primary returns nil if the client may write. It may not while another client has its id.
func (c *Client) Primary(ctx context.Context) error {
	_, err := c.session.Await(ctx, c.options.Timeout)
	return err
}

// call runs one request once the client is subscribed.
func (c *Client) call(ctx context.Context, request func(context.Context) error) error {
	if err := c.Primary(ctx); err != nil {
		return err
	}
	c.calling.Lock()
	defer c.calling.Unlock()
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	return request(ctx)
}

// target is all pipes, both directions and all parsers; zero would mean the first of each.
func (c *Client) target() *bfrtpb.TargetDevice {
	return &bfrtpb.TargetDevice{DeviceId: c.options.DeviceID, PipeId: 0xffff, Direction: 0xff, PrsrId: 0xff}
}

// write returns the call's own error, for link.Outcomes or explain.
func (c *Client) write(ctx context.Context, p4Name string, updates []*bfrtpb.Update) error {
	return c.call(ctx, func(ctx context.Context) error {
		_, err := c.api.Write(ctx, &bfrtpb.WriteRequest{Target: c.target(), ClientId: c.options.ClientID, P4Name: p4Name, Updates: updates})
		return err
	})
}

func (c *Client) read(ctx context.Context, p4Name string, wanted ...*bfrtpb.Entity) ([]*bfrtpb.Entity, error) {
	encoded, err := c.readEncoded(ctx, p4Name, wanted...)
	response := new(bfrtpb.ReadResponse)
	if err = cmp.Or(err, proto.Unmarshal(encoded, response)); err != nil {
		return nil, err
	}
	return response.Entities, nil
}

// readEncoded returns the responses end to end, which is the encoding of one that has all their entities.
func (c *Client) readEncoded(ctx context.Context, p4Name string, wanted ...*bfrtpb.Entity) (encoded []byte, _ error) {
	err := c.call(ctx, func(ctx context.Context) error {
		request := &bfrtpb.ReadRequest{Target: c.target(), ClientId: c.options.ClientID, P4Name: p4Name, Entities: wanted}
		stream, err := c.api.Read(ctx, request, grpc.ForceCodecV2(rawproto.Codec))
		for response := new(rawproto.Message); err == nil; {
			if err = stream.RecvMsg(response); err == nil {
				encoded = append(encoded, rawproto.Encoded(response)...)
			}
		}
		return err
	})
	if !errors.Is(err, io.EOF) {
		return nil, explain(err)
	}
	return encoded, nil
}

// explain finds the first item that failed, since the call's own message says nothing.
func explain(err error) error {
	for _, result := range link.Outcomes(err, new(bfrtpb.Error)) {
		if result.Code != 0 {
			return &result
		}
	}
	return link.Explain(err)
}

func entityOf(entry *bfrtpb.TableEntry) *bfrtpb.Entity {
	return &bfrtpb.Entity{Entity: &bfrtpb.Entity_TableEntry{TableEntry: entry}}
}
