// Package wire translates between a Program's entries and P4Runtime's bytes, for
// the client and the simulator's server alike.
//
// Table entries and counter cells skip the generated types, which take some thirty
// allocations for each. Tests hold both routes to the same bytes.
package wire

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Field numbers of the messages that hold entities.
const (
	WriteRequestUpdates  = 4
	ReadResponseEntities = 1

	UpdateType   = 1
	UpdateEntity = 2

	EntityTableEntry   = 2
	EntityCounterEntry = 7
)

// Raw is a message that gRPC sends and receives without decoding it.
type Raw = emptypb.Empty

// NewRaw wraps an encoded message.
func NewRaw(encoded []byte) *Raw {
	raw := new(Raw)
	raw.ProtoReflect().SetUnknown(encoded)
	return raw
}

// Encoded returns the bytes of a received message.
func Encoded(raw *Raw) []byte { return raw.ProtoReflect().GetUnknown() }

// Fields walks over the fields of an encoded message.
type Fields struct {
	Rest []byte
	// Number is the present field's. Its value is in Uint or Bytes, and the other is zero.
	Number protowire.Number
	Uint   uint64
	Bytes  []byte
}

// Next moves to the next field. It returns false at the end, or with Rest not empty at a damaged field.
func (f *Fields) Next() bool {
	rest := f.Rest
	if len(rest) < 2 {
		return false
	}
	// Nearly every tag, length and number is one byte.
	if tag, first := rest[0], int(rest[1]); tag < 0x80 && first < 0x80 {
		f.Number = protowire.Number(tag >> 3)
		switch kind := protowire.Type(tag & 7); {
		case kind == protowire.VarintType:
			f.Uint, f.Bytes, f.Rest = uint64(first), nil, rest[2:]
			return true
		case kind == protowire.BytesType && 2+first <= len(rest):
			f.Uint, f.Bytes, f.Rest = 0, rest[2:2+first], rest[2+first:]
			return true
		}
	}
	return f.nextLong()
}

func (f *Fields) nextLong() bool {
	number, kind, tagSize := protowire.ConsumeTag(f.Rest)
	if tagSize < 0 {
		return false
	}
	f.Number, f.Uint, f.Bytes = number, 0, nil
	var size int
	switch value := f.Rest[tagSize:]; kind {
	case protowire.VarintType:
		f.Uint, size = protowire.ConsumeVarint(value)
	case protowire.BytesType:
		f.Bytes, size = protowire.ConsumeBytes(value)
	default:
		size = protowire.ConsumeFieldValue(number, kind, value)
	}
	if size < 0 {
		return false
	}
	f.Rest = f.Rest[tagSize+size:]
	return true
}

// Open starts a nested message. Close ends it, given the start that Open returned.
func Open(b []byte, field byte) (_ []byte, start int) {
	return append(b, field<<3|byte(protowire.BytesType), 0), len(b) + 2
}

// Close writes the length of the nested message that began at start.
func Close(b []byte, start int) []byte {
	size := len(b) - start
	if size < 0x80 {
		b[start-1] = byte(size)
		return b
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Replace(b, start-1, start, protowire.AppendVarint(length[:0], uint64(size))...)
}

// AppendUint adds a number, or nothing for zero.
func AppendUint(b []byte, field byte, value uint64) []byte {
	if value == 0 {
		return b
	}
	return protowire.AppendVarint(append(b, field<<3), value)
}

// appendBitstring adds a value in P4Runtime's canonical form: big-endian, shortest, zero as one byte.
func appendBitstring(b []byte, field byte, value uint32) []byte {
	size := (bits.Len32(value|1) + 7) / 8
	b = binary.BigEndian.AppendUint32(append(b, field<<3|byte(protowire.BytesType), byte(size)), value<<(32-8*size))
	return b[:len(b)-4+size]
}

// Bitstring reads a value with any padding. It fails if that is empty or above limit.
func Bitstring(b []byte, limit uint32) (uint32, bool) {
	var value uint64
	for _, digit := range b {
		if value = value<<8 | uint64(digit); value > uint64(limit) {
			return 0, false
		}
	}
	return uint32(value), len(b) > 0
}

// Shortest returns a value's canonical bytes.
func Shortest(value uint32) []byte { return appendBitstring(nil, 1, value)[2:] }
