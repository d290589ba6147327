package bfrt

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"coppice/compiler/program"
	"coppice/transport/device"
	"coppice/transport/rawproto"
)

var errStrangeEntry = errors.New("the device sent an entry that its program cannot hold")

// Field numbers in bfruntime.proto.
const (
	responseEntities = 1
	entityTableEntry = 1

	entryTableID, entryKey, entryData, entryIsDefault = 1, 2, 3, 4

	keyFields                                  = 1
	keyFieldID, keyExact, keyTernary, keyRange = 1, 2, 3, 5
	matchValue, matchAux                       = 1, 2

	dataActionID, dataFields = 1, 2
	dataFieldID, dataStream  = 1, 2
)

// message holds the last value of each low-numbered field of an encoded message.
type message [keyRange + 1]struct {
	number uint64
	bytes  []byte
}

// decoder reads a table's entries from their bytes. As generated types, a large table would take tens of megabytes.
type decoder struct {
	*table
	strange bool
	// given marks the arguments that the present entry has.
	given []bool
}

func (t *table) decodeAll(response []byte) (entries []program.Entry, _ error) {
	d := decoder{table: t}
	d.each(response, responseEntities, func(entity message) {
		if entry, ours := d.entry(d.open(entity[entityTableEntry].bytes)); ours {
			entries = append(entries, entry)
		}
	})
	if d.strange {
		return nil, errStrangeEntry
	}
	return entries, nil
}

func (d *decoder) expect(holds bool) { d.strange = d.strange || !holds }

func (d *decoder) open(encoded []byte) (m message) {
	fields := rawproto.Fields{Rest: encoded}
	for fields.Next() {
		if int(fields.Number) < len(m) {
			m[fields.Number].number, m[fields.Number].bytes = fields.Uint, fields.Bytes
		}
	}
	d.expect(len(fields.Rest) == 0)
	return m
}

// each visits the messages of a repeated field.
func (d *decoder) each(encoded []byte, field protowire.Number, visit func(message)) {
	fields := rawproto.Fields{Rest: encoded}
	for fields.Next() {
		if fields.Number == field {
			visit(d.open(fields.Bytes))
		}
	}
	d.expect(len(fields.Rest) == 0)
}

// entry reports false for a default entry that is not one of the program's entries.
func (d *decoder) entry(found message) (entry program.Entry, ours bool) {
	d.expect(found[entryTableID].number == uint64(d.id))
	actionID := d.open(found[entryData].bytes)[dataActionID].number
	action := slices.IndexFunc(d.actions, func(a actionInfo) bool { return uint64(a.ID) == actionID })
	if found[entryIsDefault].number != 0 && (action < 0 || len(d.keys) > 0) {
		return entry, false
	}
	if d.expect(action >= 0); action < 0 {
		return entry, false
	}
	entry.Action, entry.Args = int32(action), d.args(found[entryData].bytes, d.actions[action].Data)
	if len(d.keys) > 0 {
		entry.Match = make([]program.Match, len(d.keys))
	}
	d.each(found[entryKey].bytes, keyFields, func(field message) {
		if i := placeOf(d.keys, field[keyFieldID].number); i >= 0 {
			entry.Match[i] = d.match(&field)
			return
		}
		d.expect(field[keyFieldID].number == uint64(d.priorityID))
		entry.Priority = device.InvertPriority(int32(d.match(&field).Value))
	})
	return entry, true
}

func (d *decoder) match(field *message) program.Match {
	kind := keyExact
	if field[keyTernary].bytes != nil {
		kind = keyTernary
	} else if field[keyRange].bytes != nil {
		kind = keyRange
	}
	match := d.open(field[kind].bytes)
	return program.Match{Value: uint32(number(match[matchValue].bytes)), Aux: uint32(number(match[matchAux].bytes))}
}

func (d *decoder) args(data []byte, params []fieldInfo) (args []uint32) {
	if len(params) == 0 {
		return nil
	}
	args, d.given = make([]uint32, len(params)), append(d.given[:0], make([]bool, len(params))...)
	d.each(data, dataFields, func(field message) {
		if i := placeOf(params, field[dataFieldID].number); i >= 0 {
			args[i], d.given[i] = uint32(number(field[dataStream].bytes)), true
		}
	})
	d.expect(!slices.Contains(d.given, false))
	return args
}

func placeOf(fields []fieldInfo, id uint64) int {
	for i := range fields {
		if uint64(fields[i].ID) == id {
			return i
		}
	}
	return -1
}
