package simulator

import (
	"hash/crc32"
	"math/bits"

	"coppice/compiler/program"
	"coppice/model"
)

// place is some bits of a slot.
type place struct {
	slot, mask uint32
	shift      uint8
}

func (p place) get(slots []uint32) uint32 { return slots[p.slot] >> (p.shift & 31) & p.mask }

func (p place) set(slots []uint32, value uint32) {
	slots[p.slot] = slots[p.slot]&^(p.mask<<(p.shift&31)) | value&p.mask<<(p.shift&31)
}

type action struct {
	params []program.Param
	ops    []op
}

// op computes dst by its extern if it has one, and else by its alu.
type op struct {
	dst, a, b place
	alu       alu
	extern    func(slots []uint32) uint32
}

// run may take the operations in order, since none reads what another writes.
func (a *action) run(slots []uint32) {
	for i := range a.ops {
		o := &a.ops[i]
		switch {
		case o.extern != nil:
			o.dst.set(slots, o.extern(slots))
		case o.alu.code == opSet:
			o.dst.set(slots, o.a.get(slots))
		default:
			o.dst.set(slots, o.alu.compute(o.a.get(slots), o.b.get(slots)))
		}
	}
}

type opcode uint8

const (
	opSet opcode = iota
	opAdd
	opSub
	opSatAdd
	opSatSub
	opAnd
	opOr
	opXor
	opMin
	opMax
	opShiftLeft
	opShiftRight
	opMul
)

var opcodes = map[program.OpKind]opcode{
	program.Set: opSet, program.Add: opAdd, program.Sub: opSub, program.SatAdd: opSatAdd, program.SatSub: opSatSub,
	program.And: opAnd, program.Or: opOr, program.Xor: opXor, program.Min: opMin, program.Max: opMax,
	program.ShiftLeft: opShiftLeft, program.ShiftRight: opShiftRight, program.Mul: opMul,
}

// alu is one operation at one width. Its sign is the sign bit, or zero if unsigned.
type alu struct {
	code       opcode
	mask, sign uint32
}

func newALU(kind program.OpKind, width int, signed bool) alu {
	u := alu{code: opcodes[kind], mask: model.MaxOf(width)}
	if signed {
		u.sign = 1 << (width - 1)
	}
	return u
}

// number is the value that the low bits stand for.
func (u alu) number(bits uint32) int64 { return int64(bits&u.mask^u.sign) - int64(u.sign) }

func (u alu) saturate(n int64) int64 { return min(max(n, -int64(u.sign)), int64(u.mask-u.sign)) }

func (u alu) compute(a, b uint32) uint32 {
	x, y := u.number(a), u.number(b)
	switch u.code {
	case opAdd:
		x += y
	case opSub:
		x -= y
	case opSatAdd:
		x = u.saturate(x + y)
	case opSatSub:
		x = u.saturate(x - y)
	case opAnd:
		x &= y
	case opOr:
		x |= y
	case opXor:
		x ^= y
	case opMin:
		x = min(x, y)
	case opMax:
		x = max(x, y)
	case opShiftLeft:
		x <<= b
	case opShiftRight:
		x >>= b
	case opMul:
		x *= y
	}
	return uint32(x) & u.mask
}

func countIn(cells []uint64, cell place) func([]uint32) uint32 {
	return func(slots []uint32) uint32 {
		if i := cell.get(slots); uint64(i) < uint64(len(cells)) {
			cells[i]++
		}
		return 0
	}
}

// arcTable serves CRC-16/ARC, whose reflected polynomial works in a 32-bit table too.
var arcTable = crc32.MakeTable(0xa001)

// hashOf hashes the operands' bits, end to end.
func hashOf(kind program.OpKind, args []place) func([]uint32) uint32 {
	table, invert := crc32.IEEETable, ^uint32(0)
	if kind == program.CRC16 {
		table, invert = arcTable, 0
	}
	return func(slots []uint32) uint32 {
		sum, pending, held := invert, uint64(0), 0
		for _, arg := range args {
			width := bits.Len32(arg.mask)
			pending, held = pending<<width|uint64(arg.get(slots)), held+width
			for ; held >= 8; held -= 8 {
				sum = table[byte(sum)^byte(pending>>(held-8))] ^ sum>>8
			}
		}
		return sum ^ invert
	}
}
