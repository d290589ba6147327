package resources

import (
	"slices"
	"strings"

	"coppice/compiler/program"
)

// keyShape is a table's key as the crossbar sees it.
type keyShape struct {
	ternary bool
	// bits and bytes leave out the keys matched by range.
	bits, bytes int
	// hasNibble is set if one of those bytes is matched in only one of its halves.
	hasNibble bool
	// rangeFields counts those keys, and rangeBytes the TCAM bytes that they take: one for each nibble.
	rangeFields, rangeBytes int
	// entries is the table's size or, in TCAM, the rows that it expands to.
	entries int
}

type fieldByte struct {
	field string
	place int
}

func (x *index) keyShapeOf(table *program.Table) keyShape {
	shape := keyShape{ternary: table.Prioritised(), entries: table.Size}
	worstRows := 1
	seen := make([]fieldByte, 0, 64)
	for _, key := range table.Keys {
		field := x.field(key.Field.Name)
		width := x.width(key.Field)
		if key.Kind == program.Range {
			shape.rangeFields++
			shape.rangeBytes += ceilDiv(width, 4)
			worstRows = max(worstRows, WorstRangeRows(width))
			continue
		}
		shape.bits += width
		shape.hasNibble = shape.hasNibble || width <= 4
		home := field.Name
		if field.Bits == 1 && strings.HasPrefix(string(field.Source), "tcp_") {
			home = "TCP flags"
		}
		for place := key.Field.Low / 8; place <= (key.Field.Low+width-1)/8; place++ {
			if !slices.Contains(seen, fieldByte{home, place}) {
				seen = append(seen, fieldByte{home, place})
			}
		}
	}
	shape.bytes = len(seen)
	expanding := table.RangeEntries
	if expanding == 0 {
		expanding = table.Size / 4 // the P4 compiler's guess
	}
	shape.entries += expanding * (worstRows - 1)
	return shape
}

// tcamWidth is the number of TCAM blocks side by side. A block takes five bytes,
// and half of a sixth that it shares with its neighbour. One such half holds the row's version.
// Each range takes a block of its own.
func (k keyShape) tcamWidth() int {
	width := max(1, k.rangeFields)
	for ; ; width++ {
		room := 5*width + (width-1)/2
		if width%2 == 0 && k.hasNibble {
			room++
		}
		if room >= k.bytes+k.rangeBytes {
			return width
		}
	}
}
