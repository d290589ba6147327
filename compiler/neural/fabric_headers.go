package neural

import (
	"slices"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
)

// SameHeaders reports whether a switch with a share of one model can parse the packets of another.
func SameHeaders(a, b *model.Model) bool {
	return a.Network != nil && b.Network != nil && slices.EqualFunc(headerWidths(a), headerWidths(b), slices.Equal)
}

// headerWidths gives each header's EtherType, and then the widths of its fields.
func headerWidths(m *model.Model) (headers [][]int) {
	p := compiler.Assemble(m.Share(), compiler.Frame{}, New(Mapping{Lanes: 1})).Program
	for _, shim := range p.Shims {
		widths := []int{int(shim.EtherType)}
		for _, field := range shim.Fields {
			widths = append(widths, p.Width(program.Whole(field)))
		}
		headers = append(headers, widths)
	}
	return headers
}
