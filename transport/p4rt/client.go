// Package p4rt is the P4Runtime client, for BMv2, Stratum, the Tofino SDE and the simulator.
package p4rt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
)

// SimulatorMark ends the API version that the simulator reports, as semantic versioning's build metadata.
const SimulatorMark = "+coppice-simulator"

// Client is a connection to one device. It is safe for concurrent use.
type Client struct {
	options Options
	conn    *grpc.ClientConn
	api     p4v1.P4RuntimeClient
	session *link.Session[seat]
	binder  link.Binder[wire.Schema]

	packets link.Inbox[[]byte]
	digests link.Inbox[[]uint32]
}

var _ interface {
	device.Device
	device.Watcher
	device.DigestSource
	device.PacketPort
	device.UsageReporter
} = (*Client)(nil)

// Dial returns at once. The client connects in the background, and again whenever the connection breaks.
func Dial(address string, options Options) (*Client, error) {
	if !slices.Contains([]Target{"", Simulator, BMv2, Stratum, SDE}, options.Target) {
		return nil, fmt.Errorf("target %q is not simulator, bmv2, stratum or sde", options.Target)
	}
	options.Options = options.WithDefaults()
	options.ElectionID = cmp.Or(options.ElectionID, 1)
	conn, err := link.Open(address, options.Options)
	if err != nil {
		return nil, err
	}
	c := &Client{options: options, conn: conn, api: p4v1.NewP4RuntimeClient(conn), session: link.NewSession[seat]()}
	c.binder.Fetch, c.binder.Epoch = c.fetch, c.session.Epoch
	c.session.Start(c.hold)
	return c, nil
}

// Close gives up the role and leaves the device as it is.
func (c *Client) Close() error {
	c.session.Close()
	return link.Close(c.conn)
}

// Changes implements device.Watcher.
func (c *Client) Changes() <-chan struct{} { return c.session.Changes() }

// Primary returns nil if the client may write, and otherwise why not.
func (c *Client) Primary(ctx context.Context) error {
	_, err := c.primary(ctx)
	return err
}

func (c *Client) primary(ctx context.Context) (seat, error) {
	return c.session.Await(ctx, c.options.Timeout)
}

// Simulated reports whether the device is Coppice's simulator, which loads a program without a P4 compiler.
func (c *Client) Simulated(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	answer, err := c.api.Capabilities(ctx, &p4v1.CapabilitiesRequest{})
	if status.Code(err) == codes.Unimplemented {
		return false, nil
	}
	return strings.HasSuffix(answer.GetP4RuntimeApiVersion(), SimulatorMark), link.Explain(err)
}

// explain gives P4Runtime's meaning to the error of a whole call.
func explain(err error) error {
	switch status.Code(err) {
	case codes.PermissionDenied:
		return fmt.Errorf("%w: %w", device.ErrNotPrimary, link.Explain(err))
	case codes.FailedPrecondition:
		return fmt.Errorf("%w: %w", device.ErrNoProgram, link.Explain(err))
	}
	return link.Explain(err)
}
