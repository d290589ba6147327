package simulator_test

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"

	"coppice/compiler"
	"coppice/compiler/levels"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/traffic/packet"
)

// byTTL is a plan of two rounds that calls a TTL over 100 "far", and any other "near".
func byTTL(parts ...compiler.Part) *compiler.Plan {
	m := &model.Model{
		Packets: model.Packets{IPv4: true, IPv6: true, TCP: true}, Tasks: []model.Task{{Classes: []string{"near", "far"}}},
		Features: []model.Feature{{Name: "ttl", Bits: 8, Header: model.TTL}},
		Tree: &model.Tree{
			Classes: 2, Counts: []float64{1, 1, 1, 0, 0, 1},
			Nodes: []model.Node{{Threshold: 100, Left: 1, Right: 2}, {Feature: model.Leaf}, {Feature: model.Leaf}},
		},
	}
	tree := levels.Encoding{Tables: 1, Size: 8, Rounds: 2, Tree: m.Tree}
	return compiler.Assemble(m, compiler.Frame{}, append([]compiler.Part{tree}, parts...)...)
}

func frameWith(changes map[int]uint32, headers ...packet.Header) []byte {
	values := packet.Plain(model.AllIP)
	for place, value := range changes {
		values[place] = value
	}
	return packet.Append(nil, &values, headers...)
}

func process(t *testing.T, sw *simulator.Switch, frame []byte) (out simulator.Output) {
	t.Helper()
	original := slices.Clone(frame)
	if err := sw.Process(simulator.Input{Frame: frame, Port: simtest.InPort}, &out); err != nil || !bytes.Equal(frame, original) {
		t.Fatalf("the input was changed, or failed: %v", err)
	}
	return out
}

func TestPolicies(t *testing.T) {
	far, exempt := frameWith(map[int]uint32{packet.TTL: 200}), frameWith(map[int]uint32{packet.TTL: 200, packet.DstAddr3: 0x0a000001})
	near, other := frameWith(nil), frameWith(map[int]uint32{packet.TTL: 200, packet.Protocol: 1})
	for _, test := range []struct {
		policy   compiler.Policy
		in, want []byte
		port     uint32
	}{
		{"drop", far, nil, simtest.OutPort},
		{"drop", near, near, simtest.OutPort},
		{"drop", exempt, exempt, simtest.OutPort},
		{"drop", other, other, simtest.OutPort},
		{"drop", far[:50], far[:50], simtest.OutPort},
		{"port=9", far, far, 9},
		{"dscp=46", far, frameWith(map[int]uint32{packet.TTL: 200, packet.DSCP: 46}), simtest.OutPort},
		{
			"dscp=46", frameWith(map[int]uint32{packet.TTL: 200, packet.IsIPv6: 1}),
			frameWith(map[int]uint32{packet.TTL: 200, packet.IsIPv6: 1, packet.DSCP: 46}), simtest.OutPort,
		},
	} {
		settings := simtest.Settings()
		settings.Policies, settings.Exempt = map[string]compiler.Policy{"far": test.policy}, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
		out := process(t, simtest.Start(t, byTTL(), settings), test.in)
		if !bytes.Equal(out.Frame, test.want) || out.Dropped != (test.want == nil) || out.Port != test.port {
			t.Errorf("%s on %x: left port %d as %x", test.policy, test.in, out.Port, out.Frame)
		}
	}
}

func TestEchoComesBackWithoutPolicy(t *testing.T) {
	settings := compiler.Settings{EchoPorts: []uint32{simtest.InPort}, Policies: map[string]compiler.Policy{"far": "drop"}}
	far := frameWith(map[int]uint32{packet.TTL: 200})
	out := process(t, simtest.Start(t, byTTL(), settings), far)
	if !bytes.Equal(out.Frame, append([]byte{0, 2}, far...)) || out.Port != simtest.InPort || out.Rounds != 2 {
		t.Errorf("left port %d as %x after %d rounds", out.Port, out.Frame, out.Rounds)
	}
	if out := process(t, simtest.Start(t, byTTL(), compiler.Settings{}), far); !out.Dropped {
		t.Error("a packet left although its port is in no map")
	}
}

// toggle puts a shim with the class on packets that lack it, and takes it off the others.
type toggle struct{}

func (toggle) Declare(b *compiler.Builder) {
	shim := program.Shim{Name: "note", EtherType: 0x88b6, Fields: []string{b.Field("noted", 16)}, Present: b.Field("has_note", 1), Emit: b.Field("add_note", 1)}
	b.Program.Shims = append(b.Program.Shims, shim)
	b.Run(program.Action{Name: "write_note", Ops: []program.Op{
		program.Do(program.Set, shim.Emit, program.Const(1)), program.Do(program.Set, "noted", program.FieldOf(program.Class(0))),
	}}, program.Is(shim.Present, 0))
}

func (toggle) Fill(*compiler.Filler) {}

func TestShimsArePutOnAndTakenOff(t *testing.T) {
	plan := byTTL(toggle{})
	sw, values := simtest.Start(t, plan, simtest.Settings()), map[int]uint32{packet.TTL: 200, packet.IPHeaderLength: 8}
	bare, noted := frameWith(values), frameWith(values, packet.Header{Shim: packet.ShimsOf(plan.Program)[0], Values: []uint32{2}})
	if on, off := process(t, sw, bare), process(t, sw, noted); !bytes.Equal(on.Frame, noted) || !bytes.Equal(off.Frame, bare) {
		t.Errorf("got %x and %x", on.Frame, off.Frame)
	}
}

func TestPosingAsAChipRefusesWhatItCannotDo(t *testing.T) {
	p := byTTL().Program
	p.Actions = append(p.Actions, program.Action{Name: "square", Ops: []program.Op{
		program.Do(program.Mul, program.PolicyArg, program.FieldOf(program.Class(0)), program.FieldOf(program.Class(0))),
	}})
	p.Steps = append(p.Steps, program.Step{Action: "square"})
	if _, err := simulator.NewEngine(p, simulator.Options{Chip: "bmv2"}); err != nil {
		t.Error(err)
	}
	if _, err := simulator.NewEngine(p, simulator.Options{Chip: "tofino1"}); err == nil {
		t.Error("a Tofino multiplied")
	}
}
