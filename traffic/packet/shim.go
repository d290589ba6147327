package packet

import (
	"coppice/compiler/program"
	"coppice/model"
)

// MaxShims is the most shims that a program may declare.
const MaxShims = 8

// Layout holds the sizes, in bytes, of big-endian fields that follow one another.
type Layout []uint8

// LayoutOf returns the layout of a program's fields in a shim or an echo.
func LayoutOf(p *program.Program, fields []string) Layout {
	layout := make(Layout, len(fields))
	for i, name := range fields {
		layout[i] = uint8(model.WordBits(p.Width(program.Whole(name))) / 8)
	}
	return layout
}

// Bytes is the size of all the fields.
func (l Layout) Bytes() int {
	total := 0
	for _, size := range l {
		total += int(size)
	}
	return total
}

// Append appends a value for each field.
func (l Layout) Append(dst []byte, values []uint32) []byte {
	for i, size := range l {
		for shift := 8 * (int(size) - 1); shift >= 0; shift -= 8 {
			dst = append(dst, byte(values[i]>>shift))
		}
	}
	return dst
}

// Read fills values from the first Bytes of data.
func (l Layout) Read(data []byte, values []uint32) {
	for i, size := range l {
		values[i] = 0
		for _, b := range data[:size] {
			values[i] = values[i]<<8 | uint32(b)
		}
		data = data[size:]
	}
}

// Shim is a program.Shim as it lies in a frame.
type Shim struct {
	EtherType uint16
	Layout    Layout
}

// ShimsOf returns a program's shims.
func ShimsOf(p *program.Program) []Shim {
	shims := make([]Shim, len(p.Shims))
	for i, shim := range p.Shims {
		shims[i] = Shim{EtherType: shim.EtherType, Layout: LayoutOf(p, shim.Fields)}
	}
	return shims
}

// Header is a shim with a value for each field.
type Header struct {
	Shim
	Values []uint32
}

// appendHeaders appends each header's EtherType and fields.
func appendHeaders(dst []byte, headers []Header) []byte {
	for _, header := range headers {
		dst = header.Layout.Append(be.AppendUint16(dst, header.EtherType), header.Values)
	}
	return dst
}
