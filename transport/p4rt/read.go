package p4rt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"coppice/compiler/program"
	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/p4rt/wire"
	"coppice/transport/rawproto"
)

// Read implements device.Device. The result has an element for every table, empty for those not asked for.
func (c *Client) Read(ctx context.Context, tables ...int) (program.Entries, error) {
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	entries := make(program.Entries, len(schema.Tables))
	err = c.readRows(ctx, &wire.Decoder{Schema: schema, SpelledWildcards: true}, tables, func(row wire.Row) {
		held := entries[row.Table]
		if len(held) == cap(held) {
			held = slices.Grow(held, len(held)) // append's own steps are too small for tables this long
		}
		entries[row.Table] = append(held, row.Entry)
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (c *Client) readRows(ctx context.Context, decoder *wire.Decoder, tables []int, visit func(wire.Row)) error {
	schema := decoder.Schema
	tables, err := device.Selection(schema.Program, tables)
	if err != nil {
		return err
	}
	var wanted []*p4v1.Entity
	for _, index := range tables {
		table := &schema.Tables[index]
		filter := &p4v1.TableEntry{TableId: table.ID, IsDefaultAction: table.Keyless()}
		wanted = append(wanted, &p4v1.Entity{Entity: &p4v1.Entity_TableEntry{TableEntry: filter}})
	}
	return c.read(ctx, wanted, wire.EntityTableEntry, func(encoded []byte) error {
		row, err := decoder.Entry(encoded)
		if err != nil {
			return fmt.Errorf("the device sent an entry that its program cannot hold: %w", link.Explain(err))
		}
		if row.Entry.Action != wire.NoAction && row.IsDefault == schema.Tables[row.Table].Keyless() {
			visit(row)
		}
		return nil
	})
}

// Counters implements device.Device.
func (c *Client) Counters(ctx context.Context) ([][]uint64, error) {
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	var wanted []*p4v1.Entity
	counts, missing := make([][]uint64, len(schema.CounterIDs)), 0
	for i, id := range schema.CounterIDs {
		counts[i] = make([]uint64, schema.Program.Counters[i].Size)
		missing += len(counts[i])
		wanted = append(wanted, &p4v1.Entity{Entity: &p4v1.Entity_CounterEntry{CounterEntry: &p4v1.CounterEntry{CounterId: id}}})
	}
	err = c.read(ctx, wanted, wire.EntityCounterEntry, func(encoded []byte) error {
		cell := wire.DecodeCell(encoded)
		if i := slices.Index(schema.CounterIDs, cell.CounterID); i >= 0 && cell.Index < uint64(len(counts[i])) {
			counts[i][cell.Index] = cell.Packets
			missing--
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if missing > 0 { // a zero in their place would look like a wrapped counter
		return nil, fmt.Errorf("the device left out %d counter cells", missing)
	}
	return counts, nil
}

// Usage implements device.UsageReporter. P4Runtime knows only the sizes that the program declares.
func (c *Client) Usage(ctx context.Context) ([]device.Usage, error) {
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	usage := make([]device.Usage, len(schema.Tables))
	if err := c.readRows(ctx, &wire.Decoder{Schema: schema, TableOnly: true}, nil, func(row wire.Row) { usage[row.Table].Used++ }); err != nil {
		return nil, err
	}
	for i, table := range schema.Tables {
		if usage[i].Size = table.Size; table.Keyless() {
			usage[i].Size = 1
		}
	}
	return usage, nil
}

// read hands each entity of one kind to visit, still encoded.
func (c *Client) read(ctx context.Context, wanted []*p4v1.Entity, kind protowire.Number, visit func([]byte) error) error {
	if len(wanted) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	stream, err := c.api.Read(ctx, &p4v1.ReadRequest{DeviceId: c.options.DeviceID, Role: c.options.Role, Entities: wanted}, grpc.ForceCodecV2(rawproto.Codec))
	if err != nil {
		return explain(err)
	}
	for response := new(rawproto.Message); ; {
		if err := stream.RecvMsg(response); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explain(err)
		}
		for entities := (rawproto.Fields{Rest: rawproto.Encoded(response)}); entities.Next(); {
			entity := rawproto.Fields{Rest: entities.Bytes}
			if entities.Number != wire.ReadResponseEntities || !entity.Next() || entity.Number != kind {
				continue
			}
			if err := visit(entity.Bytes); err != nil {
				return err
			}
		}
	}
}
