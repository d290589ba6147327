package p4rt

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
	"coppice/transport/rawproto"
)

// maxBatchBytes keeps a batch of wide entries under gRPC's usual limit of 4 MiB.
const maxBatchBytes = 2 << 20

var updateTypes = [...]p4v1.Update_Type{
	device.Insert: p4v1.Update_INSERT, device.Modify: p4v1.Update_MODIFY, device.Delete: p4v1.Update_DELETE,
}

// Write implements device.Device. It stops at the first batch with a refusal, and returns a *device.WriteError.
func (c *Client) Write(ctx context.Context, writes []device.Write) error {
	var request []byte
	for sent := 0; sent < len(writes); {
		now, err := c.primary(ctx)
		if err != nil {
			return err
		}
		schema, err := c.binder.Schema(ctx)
		if err != nil {
			return err
		}
		if request, err = (proto.MarshalOptions{}).MarshalAppend(request[:0], c.writeRequest(now)); err != nil {
			return err
		}
		first := sent
		for params := schema.Params; sent < min(len(writes), first+c.options.BatchSize) && len(request) < maxBatchBytes; sent++ {
			if err := writes[sent].Check(schema.Program, params); err != nil {
				return err
			}
			request = appendUpdate(request, schema, writes[sent])
		}
		if err := c.send(ctx, request); err != nil {
			return cmp.Or(link.Refusals(schema.Program, writes[:sent], first, link.Outcomes(err, new(p4v1.Error)), isFull), explain(err))
		}
	}
	return nil
}

// writeRequest leaves the atomicity at CONTINUE_ON_ERROR, the only one that servers have.
func (c *Client) writeRequest(now seat) *p4v1.WriteRequest {
	return &p4v1.WriteRequest{DeviceId: c.options.DeviceID, Role: c.options.Role, ElectionId: now.election}
}

func (c *Client) send(ctx context.Context, request []byte) error {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	return c.conn.Invoke(ctx, "/p4.v1.P4Runtime/Write", rawproto.New(request), new(p4v1.WriteResponse))
}

func appendUpdate(b []byte, schema *wire.Schema, write device.Write) []byte {
	table, kind := &schema.Tables[write.Table], updateTypes[write.Change]
	if write.Change == device.Delete {
		write.Entry.Action = wire.NoAction
	}
	if table.Keyless() { // a default entry is only ever modified; without an action, it is reset
		kind = p4v1.Update_MODIFY
	}
	b, update := rawproto.Open(b, wire.WriteRequestUpdates)
	b, entity := rawproto.Open(rawproto.AppendUint(b, wire.UpdateType, uint64(kind)), wire.UpdateEntity)
	return rawproto.Close(rawproto.Close(table.AppendEntry(b, &write.Entry, wire.Portable), entity), update)
}

// isFull knows that PI reports a full table as UNKNOWN, and that it checks all else before the target does.
func isFull(result link.Refused) bool {
	return result.Code == codes.ResourceExhausted || result.Code == codes.Unknown
}
