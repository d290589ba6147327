// Package programtest has small programs that between them use all that a Program can say.
package programtest

import (
	"fmt"
	"slices"

	"coppice/compiler/program"
	"coppice/model"
)

var (
	field = program.FieldOf
	param = program.ParamOf
	do    = program.Do
)

func sources(names ...model.Source) []program.Field {
	fields := make([]program.Field, len(names))
	for i, source := range names {
		fields[i] = program.Field{Name: string(source), Bits: source.Bits(), Source: source}
	}
	return fields
}

func key(name string, kind program.MatchKind) program.Key {
	return program.Key{Field: program.Whole(name), Kind: kind}
}

func params(bits int, names ...string) []program.Param {
	list := make([]program.Param, len(names))
	for i, name := range names {
		list[i] = program.Param{Name: name, Bits: bits}
	}
	return list
}

// WithPortMap puts the built-in host's port map before a program's steps, and returns the program.
func WithPortMap(p *program.Program) *program.Program {
	p.Fields = append(append(p.Fields, sources(model.IngressPort)...),
		program.Field{Name: program.Forward, Bits: 1}, program.Field{Name: program.EgressPort, Bits: 9}, program.Field{Name: program.Echo, Bits: 1})
	p.Actions = append(p.Actions,
		program.Action{Name: "forward_to", Params: params(9, "port"), Ops: []program.Op{
			do(program.Set, program.Forward, program.Const(1)), do(program.Set, program.EgressPort, param("port")),
		}},
		program.Action{Name: "echo_back", Ops: []program.Op{do(program.Set, program.Echo, program.Const(1))}})
	p.Tables = append(p.Tables, program.Table{
		Name: "port_map", Keys: []program.Key{key(string(model.IngressPort), program.Exact)}, Actions: []string{"forward_to", "echo_back"}, Size: 512,
	})
	p.Steps = slices.Insert(p.Steps, 0, program.Step{Table: "port_map", Host: true})
	return p
}

// Chain is a run of tables, each keyed on the result of the one before and on a range. With
// more than one round it loops, and with policy its verdicts carry one.
func Chain(tables, rounds int, policy bool) *program.Program {
	class := program.Class(0)
	p := &program.Program{
		Packets: model.Packets{IPv4: true, TCP: true, UDP: true},
		Fields: append(sources(model.SrcPort, model.TTL, model.TCPSyn),
			program.Field{Name: program.Valid, Bits: 1}, program.Field{Name: "node", Bits: 16}, program.Field{Name: class, Bits: 16}),
		Actions: []program.Action{{Name: "descend", Params: params(16, "child"), Ops: []program.Op{do(program.Set, "node", param("child"))}}},
		Echo:    []string{class},
	}
	valid := []program.Condition{program.Is(program.Valid, 1)}
	for i := range tables {
		name := fmt.Sprint("level_", i)
		verdict := program.Action{Name: name + "_verdict", Params: append(params(16, "class"), params(8, "cell")...), Ops: []program.Op{
			do(program.Set, class, param("class")), program.CountIn(name, param("cell")),
		}}
		if policy {
			verdict.Params = slices.Concat(verdict.Params, params(8, "kind"), params(16, "argument"))
			verdict.Ops = append(verdict.Ops, do(program.Set, program.Policy, param("kind")), do(program.Set, program.PolicyArg, param("argument")))
		}
		p.Actions, p.Counters = append(p.Actions, verdict), append(p.Counters, program.Counter{Name: name, Size: 256})
		p.Tables = append(p.Tables, program.Table{Name: name, Actions: []string{"descend", verdict.Name}, Size: 512, RangeEntries: 64, Keys: []program.Key{
			key("node", program.Exact), key("src_port", program.Range), key("ttl", program.Ternary), key("tcp_syn", program.Ternary),
		}})
		p.Steps = append(p.Steps, program.Step{When: valid, Table: name})
	}
	if policy {
		p.Fields = append(p.Fields, program.Field{Name: program.Policy, Bits: 8}, program.Field{Name: program.PolicyArg, Bits: 16})
	}
	if rounds > 1 {
		p.Fields = append(p.Fields, program.Field{Name: program.Again, Bits: 1})
		p.Actions = append(p.Actions, program.Action{Name: "loop", Ops: []program.Op{do(program.Set, program.Again, program.Const(1))}})
		p.Steps = append(p.Steps, program.Step{When: append(valid, program.Is(class, 0)), Action: "loop"})
		p.Loop = program.Loop{Rounds: rounds, Keep: []string{"node"}}
	}
	return p
}

// Arithmetic has a selector, every ALU operation that Tofino can do, a key of
// sign bits, and a shim that it reads and rewrites.
func Arithmetic() *program.Program {
	p := &program.Program{
		Packets: model.AllIP,
		Fields: append(sources(model.SrcPort, model.DSCP),
			program.Field{Name: "bank", Bits: 1}, program.Field{Name: "carried", Bits: 16}, program.Field{Name: "flags", Bits: 3},
			program.Field{Name: "present", Bits: 1}, program.Field{Name: "emit", Bits: 1}, program.Field{Name: program.Class(0), Bits: 16}),
		Shims: []program.Shim{{Name: "extra", EtherType: 0x88b6, Fields: []string{"carried", "flags"}, Present: "present", Emit: "emit"}},
		Echo:  []string{program.Class(0), "flags"},
		Steps: []program.Step{{Table: "selector"}, {Table: "compute"}, {When: []program.Condition{program.IsNot("present", 0)}, Table: "decide"}},
	}
	compute := program.Action{Name: "compute", Params: params(16, "amount")}
	signs := []program.Key{key("bank", program.Exact)}
	for i, kind := range []program.OpKind{program.Add, program.SatAdd, program.And, program.Min, program.Max, program.SatSub, program.Sub, program.Xor, program.ShiftLeft, program.ShiftRight} {
		name, operand := "by_"+string(kind), param("amount")
		if i >= 5 {
			operand = program.Const(3)
		}
		p.Fields = append(p.Fields, program.Field{Name: name, Bits: 16, Signed: i%2 == 1})
		compute.Ops = append(compute.Ops, do(kind, name, field("src_port"), operand))
		signs = append(signs, program.Key{Field: program.Slice(name, 15, 1), Kind: program.Exact})
	}
	p.Actions = []program.Action{
		{Name: "select_bank", Params: params(1, "live"), Ops: []program.Op{do(program.Set, "bank", param("live"))}},
		compute,
		{Name: "decide", Params: params(16, "class"), Ops: []program.Op{
			do(program.Set, program.Class(0), param("class")), do(program.Set, "emit", program.Const(1)), do(program.Add, "carried", field("carried"), program.Const(1)),
		}},
	}
	p.Tables = []program.Table{
		{Name: "selector", Actions: []string{"select_bank"}, Size: 1, Banking: program.Selector},
		{Name: "compute", Keys: []program.Key{signs[0], key("dscp", program.Ternary)}, Actions: []string{"compute"}, Size: 128, Banking: program.Keyed},
		{Name: "decide", Keys: signs, Actions: []string{"decide"}, Size: 2048, Banking: program.Keyed},
	}
	return p
}

// Stateful has hashes, a register that two steps share, a register of pairs, and a digest.
func Stateful() *program.Program {
	low, high := program.Operand{Word: program.Low}, program.Operand{Word: program.High}
	access := func(name, dst string) program.Action {
		return program.Action{Name: name, Ops: []program.Op{{Kind: program.Access, Object: name, Dst: program.Whole(dst), Args: []program.Operand{field("slot")}}}}
	}
	flow := []program.Operand{field("src_addr3"), field("src_port")}
	stale := program.First
	return &program.Program{
		Packets: model.AllIP,
		Fields: append(sources(model.SrcAddr3, model.SrcPort, model.IPLength, model.Time),
			program.Field{Name: "slot", Bits: 10}, program.Field{Name: "mark", Bits: 32}, program.Field{Name: "owner", Bits: 32},
			program.Field{Name: "longest", Bits: 16}, program.Field{Name: program.SendDigest, Bits: 1}),
		Registers: []program.Register{
			{Name: "owners", Size: 1024, Bits: 32, Pair: true, Accesses: []program.RegisterAccess{{
				Name: "claim",
				Tests: []program.Test{
					{Left: field("time"), Minus: high, Compare: ">", Right: program.Const(1 << 20)},
					{Left: low, Compare: "==", Right: field("mark")},
				},
				Updates: []program.Update{
					{When: stale, Word: program.Low, Kind: program.Set, Args: []program.Operand{field("mark")}},
					{When: stale | program.Second, Word: program.High, Kind: program.Set, Args: []program.Operand{field("time")}},
				},
				Result: low, ResultWhen: program.Second &^ stale,
			}}},
			{Name: "lengths", Size: 1024, Bits: 16, Accesses: []program.RegisterAccess{
				{Name: "restart", Updates: []program.Update{{Word: program.Low, Kind: program.Set, Args: []program.Operand{field("ip_length")}}}, Result: low},
				{Name: "extend", Updates: []program.Update{{Word: program.Low, Kind: program.Max, Args: []program.Operand{low, field("ip_length")}}}, Result: low, ResultIsNew: true},
			}},
		},
		Counters: []program.Counter{{Name: "slots", Size: 1024}},
		Actions: []program.Action{
			{Name: "find_slot", Ops: []program.Op{do(program.CRC16, "slot", flow...)}},
			{Name: "find_mark", Ops: []program.Op{do(program.CRC32, "mark", flow...)}},
			access("claim", "owner"), access("restart", "longest"), access("extend", "longest"),
			{Name: "report", Ops: []program.Op{do(program.Set, program.SendDigest, program.Const(1)), program.CountIn("slots", field("slot"))}},
		},
		Tables: []program.Table{{Name: "long_packets", Keys: []program.Key{key("longest", program.Ternary)}, Actions: []string{"report"}, Size: 16}},
		Steps: []program.Step{
			{Action: "find_slot"}, {Action: "find_mark"}, {Action: "claim"},
			{When: []program.Condition{program.Is("owner", 0)}, Action: "restart"},
			{When: []program.Condition{program.IsNot("owner", 0)}, Action: "extend"},
			{Table: "long_packets"},
		},
		Digest: []string{"src_addr3", "slot", "longest"},
	}
}

// All returns each kind of program by name, for an operator's host.
func All() map[string]*program.Program {
	return map[string]*program.Program{
		"plain": Chain(2, 1, true), "resubmit": Chain(2, 2, false), "recirculate": Chain(2, 4, true),
		"arithmetic": Arithmetic(), "stateful": Stateful(),
	}
}
