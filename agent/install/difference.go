package install

import (
	"encoding/binary"
	"slices"

	"coppice/compiler/program"
	"coppice/transport/device"
)

// changes are the writes that turn what tables hold into what they should.
type changes struct {
	deletes, modifies, inserts []device.Write
}

func (c changes) len() int { return len(c.deletes) + len(c.modifies) + len(c.inserts) }

func (c changes) join(other changes) changes {
	return changes{
		append(c.deletes, other.deletes...), append(c.modifies, other.modifies...), append(c.inserts, other.inserts...),
	}
}

// tables lists each changed table once.
func (c changes) tables() (tables []int) {
	for _, writes := range [...][]device.Write{c.deletes, c.modifies, c.inserts} {
		for i := range writes {
			if !slices.Contains(tables, writes[i].Table) {
				tables = append(tables, writes[i].Table)
			}
		}
	}
	return tables
}

// difference matches entries by identity, in whatever order the device lists them.
func difference(table int, held, want []program.Entry) (c changes) {
	var identity []byte
	places := make(map[string]int, len(held))
	for i := range held {
		identity = appendIdentity(identity[:0], &held[i])
		places[string(identity)] = i
	}
	kept := make([]bool, len(held))
	for _, entry := range want {
		identity = appendIdentity(identity[:0], &entry)
		i, found := places[string(identity)]
		if found {
			kept[i] = true
		}
		switch keyless := len(entry.Match) == 0; {
		case !found && !keyless:
			c.inserts = append(c.inserts, device.Write{Change: device.Insert, Table: table, Entry: entry})
		case !found || held[i].Action != entry.Action || !slices.Equal(held[i].Args, entry.Args):
			c.modifies = append(c.modifies, device.Write{Change: device.Modify, Table: table, Entry: entry})
		}
	}
	for i, entry := range held {
		if !kept[i] && len(entry.Match) > 0 {
			c.deletes = append(c.deletes, device.Write{Change: device.Delete, Table: table, Entry: entry})
		}
	}
	return c
}

func appendIdentity(dst []byte, entry *program.Entry) []byte {
	dst = binary.AppendUvarint(dst, uint64(entry.Priority))
	for _, match := range entry.Match {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(match.Value)), uint64(match.Aux))
	}
	return dst
}
