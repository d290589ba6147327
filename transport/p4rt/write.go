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
	"coppice/transport/p4rt/wire"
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
		schema, err := c.schema(ctx)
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
			return refusals(err, schema, writes[:sent], first)
		}
	}
	return nil
}

// writeRequest leaves the atomicity at CONTINUE_ON_ERROR, the only one that servers have.
func (c *Client) writeRequest(now standing) *p4v1.WriteRequest {
	return &p4v1.WriteRequest{DeviceId: c.options.DeviceID, Role: c.options.Role, ElectionId: now.election}
}

func (c *Client) send(ctx context.Context, request []byte) error {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	return c.conn.Invoke(ctx, "/p4.v1.P4Runtime/Write", wire.NewRaw(request), new(p4v1.WriteResponse))
}

func appendUpdate(b []byte, schema *wire.Schema, write device.Write) []byte {
	table, kind := &schema.Tables[write.Table], updateTypes[write.Change]
	if write.Change == device.Delete {
		write.Entry.Action = wire.NoAction
	}
	if table.Keyless() { // a default entry is only ever modified; without an action, it is reset
		kind = p4v1.Update_MODIFY
	}
	b, update := wire.Open(b, wire.WriteRequestUpdates)
	b, entity := wire.Open(wire.AppendUint(b, wire.UpdateType, uint64(kind)), wire.UpdateEntity)
	return wire.Close(wire.Close(table.AppendEntry(b, &write.Entry, wire.Portable), entity), update)
}

// outcomes returns the result of each update of a failed Write, or nil if the call failed as a whole.
func outcomes(err error, updates int) []*p4v1.Error {
	details := status.Convert(err).Proto().GetDetails()
	if status.Code(err) != codes.Unknown || len(details) != updates {
		return nil
	}
	results := make([]*p4v1.Error, updates)
	for i, detail := range details {
		if results[i] = new(p4v1.Error); detail.UnmarshalTo(results[i]) != nil {
			return nil
		}
	}
	return results
}

// refusals explains the failure of the batch writes[first:].
func refusals(err error, schema *wire.Schema, writes []device.Write, first int) error {
	failed := new(device.WriteError)
	for i, outcome := range outcomes(err, len(writes)-first) {
		write, code := writes[first+i], codes.Code(outcome.CanonicalCode)
		if code == codes.OK {
			continue
		}
		var cause error = &link.Refused{Code: code, Message: outcome.Message}
		// PI checks all else itself, and then reports its target's full table as UNKNOWN.
		inserts := write.Change == device.Insert && !schema.Tables[write.Table].Keyless()
		if inserts && (code == codes.ResourceExhausted || code == codes.Unknown) {
			cause = fmt.Errorf("%w (%w)", device.ErrTableFull, cause)
		}
		failed.Refuse(schema.Program, first+i, write, cause)
	}
	if len(failed.Refusals) == 0 {
		return explain(err)
	}
	return failed
}
