package neural

import (
	"cmp"
	"slices"

	"coppice/compiler"
	"coppice/compiler/prefix"
	"coppice/compiler/program"
	"coppice/model"
)

const (
	defaultMTU      = 1500
	ipv6HeaderBytes = 40
)

// declarePorts finds out, from the ingress port and the port map, whether a packet
// comes from the fabric and goes to it, and whether the header fits.
func (f *fabric) declarePorts() {
	b, ports := f.b, 1<<model.IngressPort.Bits()
	classify := program.Action{Name: "note_fabric_ports", Params: []program.Param{{Name: "trust", Bits: 1}, {Name: "onward", Bits: 1}}, Ops: []program.Op{
		program.Do(program.Set, b.Field(trusted, 1), program.ParamOf("trust")),
		program.Do(program.Set, b.Field(toFabric, 1), program.ParamOf("onward")),
	}}
	f.applyShared(program.Table{
		Name: "fabric_ports", Size: 2 * ports, Actions: []string{b.Action(classify)},
		Keys: []program.Key{compiler.ExactKey(b.Source(model.IngressPort)), compiler.ExactKey(f.shim.Present)},
	}, func(fill *compiler.Filler) []program.Entry { return portRows(fill.Settings, uint32(ports)) })

	room := program.Action{Name: "note_room", Ops: []program.Op{set(b.Field(hasRoom, 1), 1)}}
	table := program.Table{Name: "fabric_room", Size: 128, Actions: []string{b.Action(room)}}
	for _, field := range []string{trusted, b.Source(model.IsIPv6), b.Source(model.IPLength)} {
		table.Keys = append(table.Keys, program.Key{Field: program.Whole(field), Kind: program.Ternary})
	}
	f.applyShared(table, roomRows)
}

func (p *Part) applyShared(table program.Table, rows func(*compiler.Filler) []program.Entry) {
	p.b.Apply(table)
	p.tables = append(p.tables, filledTable{name: table.Name, rows: rows})
}

func portRows(settings compiler.Settings, ports uint32) (rows []program.Entry) {
	inFabric := func(port uint32) uint32 {
		if slices.Contains(settings.FabricPorts, port) {
			return 1
		}
		return 0
	}
	for port := range ports {
		var onward uint32
		if slices.Contains(settings.EchoPorts, port) {
			onward = inFabric(port)
		} else if egress, mapped := settings.PortMap[port]; mapped {
			onward = inFabric(egress)
		}
		for present := range uint32(2) {
			if trust := present & inFabric(port); trust|onward != 0 {
				rows = append(rows, program.Entry{Match: []program.Match{{Value: port}, {Value: present}}, Args: []uint32{trust, onward}})
			}
		}
	}
	return rows
}

// roomRows matches packets that have the header already, or stay within the MTU with all shims.
func roomRows(f *compiler.Filler) []program.Entry {
	rows := []program.Entry{{Match: []program.Match{isSet, {}, {}}, Priority: 1}}
	room := cmp.Or(f.Settings.MTU, defaultMTU)
	for _, shim := range f.Program.Shims {
		room -= 2 // its EtherType
		for _, field := range shim.Fields {
			room -= f.Program.Width(program.Whole(field)) / 8
		}
	}
	for isIPv6, longest := range []int{room, room - ipv6HeaderBytes} {
		if longest < 0 {
			continue
		}
		for span := range (prefix.Span{High: uint32(min(longest, 1<<16-1))}).Expand() {
			rows = append(rows, program.Entry{Match: []program.Match{isClear, {Value: uint32(isIPv6), Aux: 1}, span.Ternary(16)}, Priority: 1})
		}
	}
	return rows
}

// declareDeparture keeps the header only towards the fabric, and counts the packets
// that lose it before their last layer. A policy may redirect anywhere, so that removes it too.
func (f *fabric) declareDeparture() {
	const keep, remove, abandon = 0, 1, 2
	table := program.Table{Name: "fabric_departure", Size: 16, Actions: []string{
		keep:    f.b.Action(program.Action{Name: "keep_sums", Ops: []program.Op{set(f.shim.Emit, 1)}}),
		remove:  f.b.Action(program.Action{Name: "remove_sums", Ops: []program.Op{set(f.shim.Emit, 0)}}),
		abandon: f.b.Action(f.b.CountUnclassified("unfinished")),
	}}
	for _, field := range []string{nextField, f.b.Field(program.Policy, 8), toFabric, hasRoom} {
		table.Keys = append(table.Keys, program.Key{Field: program.Whole(field), Kind: program.Ternary})
	}
	var wild program.Match
	unstarted, finished := program.Match{Aux: 0xffff}, program.Match{Value: uint32(f.net.Depth()), Aux: 0xffff}
	redirected := program.Match{Value: program.PolicyPort, Aux: 0xff}
	f.applyShared(table, func(*compiler.Filler) []program.Entry {
		return []program.Entry{
			{Priority: 4, Action: remove, Match: []program.Match{unstarted, wild, wild, wild}},
			{Priority: 4, Action: remove, Match: []program.Match{wild, redirected, wild, wild}},
			{Priority: 3, Action: keep, Match: []program.Match{wild, wild, isSet, isSet}},
			{Priority: 2, Action: remove, Match: []program.Match{finished, wild, wild, wild}},
			{Priority: 1, Action: abandon, Match: []program.Match{wild, wild, wild, wild}},
		}
	})
}
