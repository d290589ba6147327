package bfrt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
)

// fixedTables are those that the driver has whatever its program.
type fixedTables struct {
	// p4Name is a program through which to reach them.
	p4Name      string
	chip, ports tableInfo
	epoch       uint64
}

// portSettings are the fields of the port table that bring a link up.
var portSettings = []string{"$SPEED", "$FEC", "$N_LANES", "$AUTO_NEGOTIATION", "$LOOPBACK_MODE", "$TX_MTU", "$RX_MTU", "$PORT_ENABLE"}

func (c *Client) noteFixed(text []byte, programs []*bfrtpb.ForwardingPipelineConfig, epoch uint64) error {
	declared, err := parseInfo(text)
	if err != nil {
		return err
	}
	fixed := &fixedTables{noProgram, find(declared.Tables, "device_configuration"), find(declared.Tables, "$PORT"), epoch}
	if len(programs) > 0 {
		fixed.p4Name = programs[0].P4Name
	}
	c.fixed.Store(fixed)
	return nil
}

func (c *Client) fixedTables(ctx context.Context) (*fixedTables, error) {
	for {
		if fixed := c.fixed.Load(); fixed != nil && fixed.epoch == c.session.Epoch() {
			return fixed, nil
		}
		if _, err := c.programs(ctx); err != nil {
			return nil, err
		}
	}
}

// Hardware implements device.Inspector.
func (c *Client) Hardware(ctx context.Context) (device.Hardware, error) {
	fixed, err := c.fixedTables(ctx)
	if err != nil {
		return device.Hardware{}, err
	}
	found, err := c.read(ctx, fixed.p4Name, entityOf(&bfrtpb.TableEntry{TableId: fixed.chip.ID, IsDefaultEntry: true}))
	if len(found) == 0 {
		return device.Hardware{}, fmt.Errorf("reading the device configuration: %w", cmp.Or(err, errors.New("it is empty")))
	}
	field := fixed.chip.fieldsOf(found[0].GetTableEntry())
	return device.Hardware{
		SKU:    field("sku").GetStrVal(),
		Pipes:  int(number(field("num_pipes").GetStream())),
		Stages: int(number(field("num_stages").GetStream())),
	}, nil
}

// fieldsOf looks up an entry's data by name.
func (t *tableInfo) fieldsOf(entry *bfrtpb.TableEntry) func(name string) *bfrtpb.DataField {
	return func(name string) *bfrtpb.DataField { return dataField(entry.GetData(), t.dataID(name)) }
}

// port is an entry of the port table.
type port struct {
	key   *bfrtpb.TableKey
	field func(name string) *bfrtpb.DataField
}

// portEntries returns the configured ports that face outwards, with the named fields.
// A read that names none would have the driver ask the SerDes of every port for its settings.
func (c *Client) portEntries(ctx context.Context, names ...string) (ports []port, _ error) {
	fixed, err := c.fixedTables(ctx)
	if err != nil {
		return nil, err
	}
	wanted := new(bfrtpb.TableData)
	for _, name := range append([]string{"$IS_INTERNAL"}, names...) {
		if id := fixed.ports.dataID(name); id != 0 {
			wanted.Fields = append(wanted.Fields, &bfrtpb.DataField{FieldId: id})
		}
	}
	found, err := c.read(ctx, fixed.p4Name, entityOf(&bfrtpb.TableEntry{TableId: fixed.ports.ID, Data: wanted}))
	if err != nil {
		return nil, fmt.Errorf("reading the port table: %w", err)
	}
	for _, entity := range found {
		entry := entity.GetTableEntry()
		if field := fixed.ports.fieldsOf(entry); len(entry.GetKey().GetFields()) == 1 && !field("$IS_INTERNAL").GetBoolVal() {
			ports = append(ports, port{entry.Key, field})
		}
	}
	return ports, nil
}

// Ports implements device.Inspector.
func (c *Client) Ports(ctx context.Context) ([]device.Port, error) {
	entries, err := c.portEntries(ctx, "$PORT_NAME", "$PORT_UP", "$SPEED")
	ports := make([]device.Port, len(entries))
	for i, entry := range entries {
		var gigabits int
		_, _ = fmt.Sscanf(entry.field("$SPEED").GetStrVal(), "BF_SPEED_%dG", &gigabits) // BF_SPEED_NONE leaves zero
		ports[i] = device.Port{
			Number: uint32(exactValue(entry.key.Fields[0])), Name: entry.field("$PORT_NAME").GetStrVal(),
			Up: entry.field("$PORT_UP").GetBoolVal(), Mbps: 1000 * gigabits,
		}
	}
	return ports, err
}

// restorePorts adds those of the ports that the device no longer has.
func (c *Client) restorePorts(ctx context.Context, before []port) error {
	now, err := c.portEntries(ctx)
	if err != nil {
		return err
	}
	fixed, err := c.fixedTables(ctx)
	if err != nil {
		return err
	}
	var updates []*bfrtpb.Update
	for _, lost := range before {
		if slices.ContainsFunc(now, func(kept port) bool { return proto.Equal(kept.key, lost.key) }) {
			continue
		}
		entry := &bfrtpb.TableEntry{TableId: fixed.ports.ID, Key: lost.key, Data: new(bfrtpb.TableData)}
		for _, name := range portSettings {
			if field := lost.field(name); field != nil {
				entry.Data.Fields = append(entry.Data.Fields, field)
			}
		}
		updates = append(updates, &bfrtpb.Update{Type: bfrtpb.Update_INSERT, Entity: entityOf(entry)})
	}
	if len(updates) == 0 {
		return nil
	}
	if err := c.write(ctx, fixed.p4Name, updates); err != nil {
		return fmt.Errorf("the program is loaded, but its ports could not be set up again: %w", explain(err))
	}
	return nil
}
