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
	// storedBytes is what an exact entry holds of them.
	storedBytes int
	// nibbles counts the bytes that are matched in only one of their halves.
	nibbles int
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
	seen, matched := make([]fieldByte, 0, 64), make([]int, 0, 64)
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
		home := field.Name
		if field.Bits == 1 && strings.HasPrefix(string(field.Source), "tcp_") {
			home = "TCP flags"
		}
		for low, end := key.Field.Low, key.Field.Low+width; low < end; low += 8 - low%8 {
			at := slices.Index(seen, fieldByte{home, low / 8})
			if at < 0 {
				at, seen, matched = len(seen), append(seen, fieldByte{home, low / 8}), append(matched, 0)
			}
			matched[at] += min(end-low, 8-low%8)
		}
	}
	for _, bits := range matched {
		if bits <= 4 {
			shape.nibbles++
		}
	}
	shape.bytes, shape.storedBytes = len(seen), storedBytes(matched)
	expanding := table.RangeEntries
	if expanding == 0 {
		expanding = table.Size / 4 // the P4 compiler's guess
	}
	shape.entries += expanding * (worstRows - 1)
	return shape
}

// storedBytes takes the number of bits matched in each byte of an exact key. The row's address
// stands for the emptiest bytes, and each other one is stored whole, however few of its bits count.
func storedBytes(matched []int) int {
	slices.Sort(matched)
	for ghost := ghostBits; len(matched) > 0 && matched[0] <= ghost; matched = matched[1:] {
		ghost -= matched[0]
	}
	return len(matched)
}

// tcamWidth is the number of TCAM blocks side by side. A block takes five bytes,
// and half of a sixth that it shares with its neighbour. One such half holds the row's version.
// Each range takes a block of its own.
func (k keyShape) tcamWidth() int {
	// Of a key with very many flags, the P4 compiler packs the last ones loosely.
	const closelyPacked = 24
	bytes := k.bytes + k.rangeBytes + max(0, k.nibbles-closelyPacked)
	width := max(1, k.rangeFields)
	for ; ; width++ {
		room := 5*width + (width-1)/2
		// One more shared byte serves keys that need only a half, but beside ranges the P4 compiler does not find it.
		if width > 1 && k.nibbles > width%2 && k.rangeFields == 0 {
			room++
		}
		if room >= bytes {
			return width
		}
	}
}
