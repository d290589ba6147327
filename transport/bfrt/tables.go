package bfrt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"

	"coppice/compiler/program"
	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
	"coppice/transport/link"
)

// Write implements device.Device. It stops at the first batch with a refusal, and returns a *device.WriteError.
func (c *Client) Write(ctx context.Context, writes []device.Write) error {
	for first := 0; first < len(writes); first += c.options.BatchSize {
		schema, err := c.binder.Schema(ctx)
		if err != nil {
			return err
		}
		batch := writes[first:min(len(writes), first+c.options.BatchSize)]
		updates := make([]*bfrtpb.Update, len(batch))
		for i := range batch {
			write := &batch[i]
			if err := write.Check(schema.program, schema.params); err != nil {
				return err
			}
			if err := schema.tables[write.Table].check(write); err != nil {
				return fmt.Errorf("table %s: %w", schema.program.Tables[write.Table].Name, err)
			}
			updates[i] = schema.tables[write.Table].update(write)
		}
		if err := c.write(ctx, schema.name, updates); err != nil {
			results := link.Outcomes(err, new(bfrtpb.Error))
			return cmp.Or(link.Refusals(schema.program, writes[:first+len(batch)], first, results, isFull), explain(err))
		}
	}
	return nil
}

func isFull(result link.Refused) bool { return result.Code == codes.ResourceExhausted }

// Read implements device.Device. It returns the driver's copy of the entries, and asks
// for a table at a time, since the driver builds each answer whole.
func (c *Client) Read(ctx context.Context, tables ...int) (program.Entries, error) {
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	if tables, err = device.Selection(schema.program, tables); err != nil {
		return nil, err
	}
	entries := make(program.Entries, len(schema.tables))
	for _, index := range tables {
		if entries[index], err = c.readTable(ctx, schema.name, &schema.tables[index]); err != nil {
			return nil, fmt.Errorf("table %s: %w", schema.program.Tables[index].Name, err)
		}
	}
	return entries, nil
}

func (c *Client) readTable(ctx context.Context, p4Name string, t *table) ([]program.Entry, error) {
	response, err := c.readEncoded(ctx, p4Name, entityOf(&bfrtpb.TableEntry{TableId: t.id, IsDefaultEntry: len(t.keys) == 0}))
	if err != nil {
		return nil, err
	}
	return t.decodeAll(response)
}

// Counters implements device.Device. The program's owner has the driver collect all counts at once.
// Any other client would wait 5 s for each counter that way, and so reads the chip cell by cell.
func (c *Client) Counters(ctx context.Context) ([][]uint64, error) {
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	collected := c.options.Own && c.own(ctx, schema.name) == nil
	if collected {
		if err := c.collect(ctx, schema); err != nil {
			return nil, fmt.Errorf("collecting the counters: %w", err)
		}
	}
	counts := make([][]uint64, len(schema.counters))
	for i, declared := range schema.program.Counters {
		if counts[i], err = c.readCounter(ctx, schema.name, schema.counters[i], declared.Size, !collected); err != nil {
			return nil, fmt.Errorf("counter %s: %w", declared.Name, err)
		}
	}
	return counts, nil
}

func (c *Client) collect(ctx context.Context, schema *schema) error {
	var syncs []*bfrtpb.Update
	for _, counter := range schema.counters {
		sync := &bfrtpb.TableOperation{TableId: counter.id, TableOperationsType: "Sync"}
		syncs = append(syncs, &bfrtpb.Update{Type: bfrtpb.Update_INSERT, Entity: &bfrtpb.Entity{Entity: &bfrtpb.Entity_TableOperation{TableOperation: sync}}})
	}
	return explain(c.write(ctx, schema.name, syncs))
}

func (c *Client) readCounter(ctx context.Context, p4Name string, ids counter, size int, fromChip bool) ([]uint64, error) {
	found, err := c.read(ctx, p4Name, entityOf(&bfrtpb.TableEntry{TableId: ids.id, TableFlags: &bfrtpb.TableFlags{FromHw: fromChip}}))
	if err != nil {
		return nil, err
	}
	cells, missing := make([]uint64, size), size
	for _, entity := range found {
		key, packets := entity.GetTableEntry().GetKey().GetFields(), dataField(entity.GetTableEntry().GetData(), ids.packetsID)
		if len(key) == 1 && packets != nil && exactValue(key[0]) < uint64(size) {
			cells[exactValue(key[0])] = number(packets.GetStream())
			missing--
		}
	}
	if missing > 0 { // a zero in their place would look like a wrapped counter
		return nil, fmt.Errorf("the device left out %d cells", missing)
	}
	return cells, nil
}

// Usage implements device.UsageReporter, without reading the entries.
func (c *Client) Usage(ctx context.Context) ([]device.Usage, error) {
	schema, err := c.binder.Schema(ctx)
	if err != nil {
		return nil, err
	}
	usage := make([]device.Usage, len(schema.tables))
	var wanted []*bfrtpb.Entity
	for i, table := range schema.tables {
		if usage[i].Size = 1; len(table.keys) > 0 {
			usage[i].Size = table.size
			wanted = append(wanted, &bfrtpb.Entity{Entity: &bfrtpb.Entity_TableUsage{TableUsage: &bfrtpb.TableUsage{TableId: table.id}}})
		}
	}
	found, err := c.read(ctx, schema.name, wanted...)
	if err != nil {
		return nil, err
	}
	for _, entity := range found {
		if i := slices.IndexFunc(schema.tables, func(t table) bool { return t.id == entity.GetTableUsage().GetTableId() }); i >= 0 {
			usage[i].Used = int(entity.GetTableUsage().GetUsage())
		}
	}
	return usage, nil
}
