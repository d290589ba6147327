package rawproto

import (
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec is gRPC's own, except that it fills a Message with one copy rather than field by field.
var Codec encoding.CodecV2 = rawCodec{encoding.GetCodecV2(proto.Name)}

type rawCodec struct{ encoding.CodecV2 }

// Name is empty so that calls keep gRPC's plain content type.
func (rawCodec) Name() string { return "" }

func (c rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	raw, isRaw := message.(*Message)
	if !isRaw {
		return c.CodecV2.Unmarshal(data, message)
	}
	// A message that is received into again keeps its memory.
	encoded := slices.Grow(Encoded(raw)[:0], data.Len())[:data.Len()]
	data.CopyTo(encoded)
	raw.ProtoReflect().SetUnknown(encoded)
	return nil
}
