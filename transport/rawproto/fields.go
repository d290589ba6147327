// Package rawproto reads and writes encoded protocol buffers field by field. It is for
// table entries, of which the generated types take dozens of allocations for each.
package rawproto

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Message is sent and received by gRPC without being decoded.
type Message = emptypb.Empty

// New wraps an encoded message.
func New(encoded []byte) *Message {
	message := new(Message)
	message.ProtoReflect().SetUnknown(encoded)
	return message
}

// Encoded returns the bytes of a received message.
func Encoded(message *Message) []byte { return message.ProtoReflect().GetUnknown() }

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
