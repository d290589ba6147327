package simulator

import (
	"slices"
	"testing"

	"coppice/compiler/program"
	"coppice/model"
	"coppice/traffic/packet"
)

// computing returns an engine that runs actions on fields a and b, which a shim supplies, and out.
func computing(t *testing.T, bits int, signed bool, registers []program.Register, ops ...program.Op) func(a, b uint32) uint32 {
	p := &program.Program{
		Packets: model.AllIP, Registers: registers,
		Fields: []program.Field{
			{Name: "a", Bits: bits, Signed: signed}, {Name: "b", Bits: bits, Signed: signed},
			{Name: "answer", Bits: bits, Signed: signed}, {Name: "present", Bits: 1},
		},
		Shims:   []program.Shim{{Name: "operands", EtherType: 0x88b5, Fields: []string{"a", "b"}, Present: "present"}},
		Actions: []program.Action{{Name: "compute", Ops: ops}},
		Steps:   []program.Step{{Action: "compute"}},
	}
	engine, err := NewEngine(p, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return func(a, b uint32) uint32 {
		values, out := packet.Plain(model.AllIP), Output{}
		frame := packet.Append(nil, &values, packet.Header{Shim: packet.ShimsOf(p)[0], Values: []uint32{a, b}})
		if err := engine.Process(Input{Frame: frame}, &out); err != nil {
			t.Fatal(err)
		}
		return out.Field("answer")
	}
}

var fieldA, fieldB = program.FieldOf("a"), program.FieldOf("b")

func TestArithmetic(t *testing.T) {
	for _, test := range []struct {
		kind             program.OpKind
		bits             int
		a, b             uint32
		unsigned, signed uint32
	}{
		{program.Add, 8, 200, 100, 44, 44},
		{program.Sub, 16, 1, 2, 0xffff, 0xffff},
		{program.SatAdd, 8, 100, 100, 200, 127},
		{program.SatAdd, 8, 0x80, 0xff, 255, 0x80},
		{program.SatAdd, 32, 0xffffffff, 2, 0xffffffff, 1},
		{program.SatSub, 8, 1, 2, 0, 0xff},
		{program.SatSub, 16, 0x8000, 1, 0x7fff, 0x8000},
		{program.Min, 8, 0xff, 1, 1, 0xff},
		{program.Max, 32, 0xffffffff, 1, 0xffffffff, 1},
		{program.And, 8, 0xcc, 0xaa, 0x88, 0x88},
		{program.Or, 8, 0xcc, 0xaa, 0xee, 0xee},
		{program.Xor, 8, 0xcc, 0xaa, 0x66, 0x66},
		{program.ShiftLeft, 8, 0x81, 1, 2, 2},
		{program.ShiftRight, 8, 0x80, 2, 0x20, 0xe0},
		{program.ShiftRight, 8, 0x80, 200, 0, 0xff},
		{program.Mul, 16, 0xffff, 3, 0xfffd, 0xfffd},
	} {
		for signed, want := range map[bool]uint32{false: test.unsigned, true: test.signed} {
			if got := computing(t, test.bits, signed, nil, program.Do(test.kind, "answer", fieldA, fieldB))(test.a, test.b); got != want {
				t.Errorf("%+v, signed %v: got %#x", test, signed, got)
			}
		}
	}
}

func TestSlicesLeaveTheOtherBits(t *testing.T) {
	move := program.Op{Kind: program.Set, Dst: program.Slice("answer", 4, 4), Args: []program.Operand{{Field: program.Slice("a", 8, 8)}}}
	if got := computing(t, 16, false, nil, move)(0xabcd, 0); got != 0xb0 {
		t.Errorf("got %#x", got)
	}
}

func TestHashesEqualOtherImplementations(t *testing.T) {
	nine := program.Operand{Field: program.Slice("a", 24, 8)} // "1234", "5678", then '1' again
	for kind, want := range map[program.OpKind]uint32{program.CRC32: 0xc52fb114, program.CRC16: 0x7d3c} {
		if got := computing(t, 32, false, nil, program.Do(kind, "answer", fieldA, fieldB, nine))(0x31323334, 0x35363738); got != want {
			t.Errorf("%s: got %#x, want %#x", kind, got, want)
		}
	}
}

// The register keeps, per cell, the largest value and how often it was raised.
func TestRegisterTestsAndUpdatesReadTheOldCell(t *testing.T) {
	low, high := program.Operand{Word: program.Low}, program.Operand{Word: program.High}
	register := program.Register{Name: "peak", Size: 1000, Bits: 16, Pair: true, Accesses: []program.RegisterAccess{{
		Name: "raise", Tests: []program.Test{{Left: fieldB, Compare: ">", Right: low}},
		Updates: []program.Update{
			{When: program.First, Word: program.Low, Kind: program.Set, Args: []program.Operand{fieldB}},
			{When: program.First, Word: program.High, Kind: program.Add, Args: []program.Operand{high, program.Const(1)}},
		},
		Result: high, ResultIsNew: true, ResultWhen: program.First,
	}}}
	access := program.Op{Kind: program.Access, Object: "raise", Dst: program.Whole("answer"), Args: []program.Operand{fieldA}}
	raise := computing(t, 16, false, []program.Register{register}, access)
	got := []uint32{raise(999, 5), raise(999, 5), raise(999, 9), raise(3, 1), raise(1000, 1)}
	if want := []uint32{1, 0, 2, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
