package resources

import "coppice/compiler/program"

// MaxRangeBits is the widest key that Tofino matches by range.
const MaxRangeBits = 20

// rowsPerEntry is the most rows that the ranges of one entry share.
const rowsPerEntry = 8

// RangeRows is the number of TCAM rows that one range takes on Tofino, where a
// row can ask for any set of values of each nibble.
func RangeRows(low, high uint32) int {
	rows := 0
	for next := uint64(low); next <= uint64(high); rows++ {
		// A row fixes the nibbles above one, spans some values of that one, and leaves those below free.
		step := uint64(1)
		for next%(step*16) == 0 && next+step*16-1 <= uint64(high) {
			step *= 16
		}
		next += step * min(16-next/step%16, (uint64(high)+1-next)/step)
	}
	return rows
}

// WorstRangeRows is what the P4 compiler reserves for an entry with a range over a key of that width.
func WorstRangeRows(bits int) int { return min(2*ceilDiv(bits, 4)-1, rowsPerEntry) }

// EntryRows is the number of TCAM rows that Tofino's driver writes for an entry.
func EntryRows(table *program.Table, entry program.Entry) int {
	most, copies := 1, 1
	for i, key := range table.Keys {
		if key.Kind == program.Range {
			rows := RangeRows(entry.Match[i].Value, entry.Match[i].Aux)
			most = max(most, min(rows, rowsPerEntry))
			copies *= ceilDiv(rows, rowsPerEntry)
		}
	}
	return most * copies
}
