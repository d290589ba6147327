package wire

import "coppice/transport/rawproto"

// Field numbers of CounterEntry and the messages inside it.
const (
	cellCounterID = 1
	cellIndex     = 2
	cellData      = 3
	indexValue    = 1
	dataPackets   = 2
)

// Cell is a CounterEntry's packet count.
type Cell struct {
	CounterID      uint32
	Index, Packets uint64
}

// Append adds the cell as the content of an Entity.
func (c Cell) Append(b []byte) []byte {
	b, entry := rawproto.Open(b, EntityCounterEntry)
	b, index := rawproto.Open(rawproto.AppendUint(b, cellCounterID, uint64(c.CounterID)), cellIndex)
	b, data := rawproto.Open(rawproto.Close(rawproto.AppendUint(b, indexValue, c.Index), index), cellData)
	return rawproto.Close(rawproto.Close(rawproto.AppendUint(b, dataPackets, c.Packets), data), entry)
}

// DecodeCell reads a CounterEntry.
func DecodeCell(encoded []byte) (cell Cell) {
	for fields := (rawproto.Fields{Rest: encoded}); fields.Next(); {
		switch fields.Number {
		case cellCounterID:
			cell.CounterID = uint32(fields.Uint)
		case cellIndex:
			cell.Index = uintField(fields.Bytes, indexValue)
		case cellData:
			cell.Packets = uintField(fields.Bytes, dataPackets)
		}
	}
	return cell
}
