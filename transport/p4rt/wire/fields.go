// Package wire translates between a Program's entries and P4Runtime's bytes, for
// the client and the simulator's server alike.
//
// Table entries and counter cells skip the generated types. Tests hold both routes to the same bytes.
package wire

import (
	"encoding/binary"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"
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
