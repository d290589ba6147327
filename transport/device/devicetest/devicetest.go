// Package devicetest holds a small program, and the checks that every device.Device must pass with it.
package devicetest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/traffic/packet"
	"coppice/transport/device"
)

// The tables of Program.
const (
	Selector = iota
	Rules
	Hosts
	PortMap
)

// Program has every kind of key, a table without keys, a counter and a digest.
// Nothing reads the argument of Hosts. Rules and Hosts hold size entries each.
func Program(size int) *program.Program {
	key := func(field string, kind program.MatchKind) program.Key {
		return program.Key{Field: program.Whole(field), Kind: kind}
	}
	set := func(field string, to program.Operand) program.Op { return program.Do(program.Set, field, to) }
	return &program.Program{
		Packets: model.DryadPackets,
		Fields: []program.Field{
			{Name: "address", Bits: 32, Source: model.SrcAddr3},
			{Name: "length", Bits: 16, Source: model.IPLength},
			{Name: "ttl", Bits: 8, Source: model.TTL},
			{Name: "port", Bits: 9, Source: model.IngressPort},
			{Name: "bank", Bits: 1},
			{Name: "tag", Bits: 32},
			{Name: program.Class(0), Bits: 16},
			{Name: program.SendDigest, Bits: 1},
			{Name: program.Echo, Bits: 1},
		},
		Actions: []program.Action{
			{Name: "select", Params: []program.Param{{Name: "live", Bits: 1}}, Ops: []program.Op{set("bank", program.ParamOf("live"))}},
			{Name: "report", Ops: []program.Op{set(program.SendDigest, program.Const(1))}},
			{Name: "decide", Params: []program.Param{{Name: "verdict", Bits: 16}, {Name: "cell", Bits: 3}}, Ops: []program.Op{
				set(program.Class(0), program.ParamOf("verdict")), program.CountIn("hits", program.ParamOf("cell")),
			}},
			{Name: "mark", Params: []program.Param{{Name: "value", Bits: 32}}, Ops: []program.Op{set("tag", program.ParamOf("value"))}},
			{Name: "answer", Ops: []program.Op{set(program.Echo, program.Const(1))}},
		},
		Tables: []program.Table{
			Selector: {Name: "selector", Actions: []string{"select"}, Size: 1},
			Rules: {Name: "rules", Actions: []string{"report", "decide"}, Size: size, Keys: []program.Key{
				key("bank", program.Exact), key("ttl", program.Ternary), key("length", program.Range),
			}},
			Hosts:   {Name: "hosts", Actions: []string{"mark"}, Size: size, Keys: []program.Key{key("address", program.Exact)}},
			PortMap: {Name: "port_map", Actions: []string{"answer"}, Size: 4, Keys: []program.Key{key("port", program.Exact)}},
		},
		Counters: []program.Counter{{Name: "hits", Size: 8}},
		Steps:    []program.Step{{Table: "selector"}, {Table: "rules"}, {Table: "hosts"}, {Table: "port_map", Host: true}},
		Echo:     []string{program.Class(0)},
		Digest:   []string{"ttl", "length"},
	}
}

// Rule is an entry of Rules for the packets with one TTL. Class 0 sends a digest; any other counts in that cell.
func Rule(ttl, class uint32) device.Write {
	entry := program.Entry{Match: []program.Match{{}, {Value: ttl, Aux: 0xff}, {Aux: 0xffff}}, Priority: 1}
	if class > 0 {
		entry.Action, entry.Args = 1, []uint32{class, class}
	}
	return device.Write{Table: Rules, Entry: entry}
}

// EchoOn is the entry that sends a port's packets back, behind their class.
func EchoOn(port uint32) device.Write {
	return device.Write{Table: PortMap, Entry: program.Entry{Match: []program.Match{{Value: port}}}}
}

// Frame is a packet with that TTL and an IP length of 60.
func Frame(ttl uint32) []byte {
	values := packet.Plain(model.DryadPackets)
	values[packet.TTL], values[packet.IPLength] = ttl, 60
	return packet.Append(nil, &values)
}

// Inserts returns count distinct entries each for Rules and Hosts, of every length of value, wildcards among them.
func Inserts(count int) []device.Write {
	random := rand.New(rand.NewPCG(1, 2))
	var writes []device.Write
	for i := range uint32(count) {
		mask, low := uint32(0xff)<<(i%9)&0xff, i/2
		lengths := program.Match{Value: low, Aux: low | 15}
		if low == 0 {
			lengths.Aux = 0xffff >> (8 * i)
		}
		rule := program.Entry{Match: []program.Match{{Value: i % 2}, {Value: random.Uint32() & mask, Aux: mask}, lengths}, Priority: int32(i%3 + 1)}
		if i%4 != 0 {
			rule.Action, rule.Args = 1, []uint32{random.Uint32() >> (16 + i%17), i % 8}
		}
		host := program.Entry{Match: []program.Match{{Value: i * (i*i*2654435761*2 + 1)}}, Args: []uint32{random.Uint32() >> (i % 33)}}
		writes = append(writes, device.Write{Table: Rules, Entry: rule}, device.Write{Table: Hosts, Entry: host})
	}
	return writes
}

// As returns the writes with another kind of change.
func As(change device.Change, writes []device.Write) []device.Write {
	changed := slices.Clone(writes)
	for i := range changed {
		changed[i].Change = change
	}
	return changed
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Holds checks that a device reads back exactly the entries of the writes.
func Holds(t testing.TB, d device.Device, writes []device.Write) {
	t.Helper()
	got, err := d.Read(t.Context())
	Must(t, err)
	want := make(program.Entries, len(got))
	for _, write := range writes {
		want[write.Table] = append(want[write.Table], write.Entry)
	}
	want, err = device.AsHeld(t.Context(), d, want)
	Must(t, err)
	byKey := func(a, b program.Entry) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), slices.CompareFunc(a.Match, b.Match, func(a, b program.Match) int {
			return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Aux, b.Aux))
		}))
	}
	if diff := gocmp.Diff(want, got, cmpopts.SortSlices(byKey), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("entries (-written +read):\n%s", diff)
	}
}
