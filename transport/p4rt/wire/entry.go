package wire

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"coppice/compiler/program"
	"coppice/transport/rawproto"
)

// Field numbers of TableEntry and the messages inside it.
const (
	entryTableID   = 1
	entryMatch     = 2
	entryAction    = 3
	entryPriority  = 4
	entryIsDefault = 8

	matchFieldID = 1
	matchExact   = 2
	matchTernary = 3
	matchRange   = 6
	matchValue   = 1 // a range's low end
	matchAux     = 2 // a mask, or a range's high end

	directAction = 1
	actionID     = 1
	actionParams = 4
	paramID      = 2
	paramValue   = 3
)

// NoAction is the Action of an entry that has none, or none of its table's Actions:
// one to delete, or the default entry as the program declared it.
const NoAction = -1

// Form is how values are spelled.
type Form bool

const (
	// Canonical is the shortest form, in which a server answers.
	Canonical Form = false
	// Portable pads the zero of the range 0 to 255. PI takes a field's width from the
	// length of that value, and so would refuse the range as one that matches everything.
	Portable Form = true
)

// AppendEntry adds an entry of the table, as the content of an Entity.
// The entry of a table without keys is its default entry.
func (t *Table) AppendEntry(b []byte, entry *program.Entry, form Form) []byte {
	b, start := rawproto.Open(b, EntityTableEntry)
	b = rawproto.AppendUint(b, entryTableID, uint64(t.ID))
	for i := range t.keys {
		if key := &t.keys[i]; !key.joined {
			b = key.append(b, t.fieldMatch(i, entry.Match), form)
		}
	}
	if entry.Action != NoAction {
		b = t.actions[entry.Action].append(b, entry.Args)
	}
	b = rawproto.AppendUint(b, entryPriority, uint64(entry.Priority))
	if t.Keyless() {
		b = rawproto.AppendUint(b, entryIsDefault, 1)
	}
	return rawproto.Close(b, start)
}

// wildcard is the match that P4Runtime expresses by leaving the field out.
func (k *key) wildcard() program.Match {
	if k.kind == matchRange {
		return program.Match{Aux: k.limit << k.shift}
	}
	return program.Match{}
}

var byteRange = program.Match{Aux: 0xff}

func (k *key) append(b []byte, match program.Match, form Form) []byte {
	if k.kind != matchExact && match == k.wildcard() {
		return b
	}
	b, outer := rawproto.Open(b, entryMatch)
	b, inner := rawproto.Open(rawproto.AppendUint(b, matchFieldID, uint64(k.id)), byte(k.kind))
	if form == Portable && k.kind == matchRange && match == byteRange {
		b = append(b, matchValue<<3|byte(protowire.BytesType), 2, 0, 0)
	} else {
		b = appendBitstring(b, matchValue, match.Value)
	}
	if k.kind != matchExact {
		b = appendBitstring(b, matchAux, match.Aux)
	}
	return rawproto.Close(rawproto.Close(b, inner), outer)
}

func (a *action) append(b []byte, args []uint32) []byte {
	b, outer := rawproto.Open(b, entryAction)
	b, inner := rawproto.Open(b, directAction)
	b = rawproto.AppendUint(b, actionID, uint64(a.id))
	for i, param := range a.params {
		var start int
		b, start = rawproto.Open(b, actionParams)
		b = rawproto.Close(appendBitstring(rawproto.AppendUint(b, paramID, uint64(param.id)), paramValue, args[i]), start)
	}
	return rawproto.Close(rawproto.Close(b, inner), outer)
}

// Row is a decoded TableEntry.
type Row struct {
	Table     int
	Entry     program.Entry
	IsDefault bool
}

// Decoder reads table entries as strictly as the specification asks a server to.
// Its errors are gRPC statuses with the specification's codes.
type Decoder struct {
	Schema *Schema
	// SpelledWildcards accepts a field that matches everything and is not left out.
	// PI answers with such ranges, on fields that are not whole bytes.
	SpelledWildcards bool
	// TableOnly skips the matches and actions of entries that have keys, for a reader that only counts them.
	TableOnly bool
	// RefusesByteRange makes the mistake for which Portable exists.
	RefusesByteRange bool

	// Entries take their slices from shared blocks.
	matches []program.Match
	args    []uint32

	encodedMatches [][]byte
}

var errDamaged = invalid("the entry is not a valid protocol buffer")

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// Entry decodes a TableEntry.
func (d *Decoder) Entry(encoded []byte) (row Row, err error) {
	var tableID uint64
	var encodedAction []byte
	d.encodedMatches = d.encodedMatches[:0]
	fields := rawproto.Fields{Rest: encoded}
	for fields.Next() {
		switch fields.Number {
		case entryTableID:
			tableID = fields.Uint
		case entryMatch:
			d.encodedMatches = append(d.encodedMatches, fields.Bytes)
		case entryAction:
			encodedAction = fields.Bytes
		case entryPriority:
			row.Entry.Priority = int32(fields.Uint)
		case entryIsDefault:
			row.IsDefault = fields.Uint != 0
		}
	}
	if len(fields.Rest) > 0 {
		return row, errDamaged
	}
	if row.Table, err = d.Schema.TableIndex(uint32(tableID)); err != nil {
		return row, err
	}
	table := &d.Schema.Tables[row.Table]
	if d.TableOnly && !table.Keyless() {
		return row, nil
	}
	if err := d.key(table, &row); err != nil {
		return row, err
	}
	return row, d.action(table, encodedAction, &row)
}

func (d *Decoder) key(table *Table, row *Row) error {
	switch priority := row.Entry.Priority; {
	case row.IsDefault && (priority != 0 || len(d.encodedMatches) > 0):
		return invalid("a default entry has no match and no priority")
	case row.IsDefault:
		return nil
	case table.Keyless():
		return invalid("a table without keys has only a default entry")
	case table.prioritised && priority <= 0:
		return invalid("the table needs a positive priority")
	case !table.prioritised && priority != 0:
		return invalid("a table of exact keys takes no priority")
	}
	match := carve(&d.matches, len(table.keys))
	row.Entry.Match = match
	var seen seenSet
	for _, encoded := range d.encodedMatches {
		if err := d.match(table, encoded, match, &seen); err != nil {
			return err
		}
	}
	for i := range table.keys {
		switch key := &table.keys[i]; {
		case seen.has(i):
		case key.kind == matchExact:
			return invalid("exact field %d is missing", key.id)
		default:
			match[i] = key.within(key.wildcard())
		}
	}
	return nil
}

func (d *Decoder) match(t *Table, encoded []byte, into []program.Match, seen *seenSet) error {
	var id uint64
	var kind protowire.Number
	var body []byte
	fields := rawproto.Fields{Rest: encoded}
	for fields.Next() {
		if fields.Number == matchFieldID {
			id = fields.Uint
		} else {
			kind, body = fields.Number, fields.Bytes
		}
	}
	if len(fields.Rest) > 0 {
		return errDamaged
	}
	i := position(t.keys, id)
	if i < 0 || !seen.add(i) {
		return invalid("field %d is unknown or repeated", id)
	}
	if kind != t.keys[i].kind {
		return invalid("field %d has another match type", id)
	}
	match, err := d.values(&t.keys[i], body)
	into[i] = t.keys[i].within(match)
	for _, other := range t.keys[i].others {
		into[other] = t.keys[other].within(match)
		seen.add(other)
	}
	return err
}

func (d *Decoder) values(k *key, encoded []byte) (match program.Match, err error) {
	var hasValue, hasAux, oneByte bool
	fields := rawproto.Fields{Rest: encoded}
	for fields.Next() {
		switch {
		case fields.Number == matchValue:
			match.Value, hasValue = Bitstring(fields.Bytes, k.fieldLimit)
			oneByte = len(fields.Bytes) == 1
		case fields.Number == matchAux && k.kind != matchExact:
			match.Aux, hasAux = Bitstring(fields.Bytes, k.fieldLimit)
		}
	}
	switch {
	case len(fields.Rest) > 0:
		err = errDamaged
	case !hasValue || k.kind != matchExact && !hasAux:
		err = status.Errorf(codes.OutOfRange, "a value of field %d is empty or too wide", k.id)
	case k.kind == matchExact:
	case match == k.wildcard() && !d.SpelledWildcards, d.RefusesByteRange && k.kind == matchRange && match == byteRange && oneByte:
		err = invalid("field %d matches everything, and so must be left out", k.id)
	case k.kind == matchTernary && match.Value&^match.Aux != 0:
		err = invalid("field %d has value bits outside its mask", k.id)
	case k.kind == matchRange && match.Value > match.Aux:
		err = invalid("the range of field %d runs backwards", k.id)
	}
	return match, err
}

func (d *Decoder) action(table *Table, encoded []byte, row *Row) error {
	row.Entry.Action = NoAction
	outer := rawproto.Fields{Rest: encoded}
	if !outer.Next() {
		return nil
	}
	if outer.Number != directAction {
		return invalid("the table has no action profile")
	}
	id := uint32(uintField(outer.Bytes, actionID))
	for i := range table.actions {
		if action := &table.actions[i]; action.id == id {
			row.Entry.Action, row.Entry.Args = int32(i), carve(&d.args, len(action.params))
			return action.decodeArgs(outer.Bytes, row.Entry.Args)
		}
	}
	if row.IsDefault && table.defaultOnly[id] {
		return nil
	}
	return invalid("action %d is not one for the table's entries", id)
}

func (a *action) decodeArgs(encoded []byte, args []uint32) error {
	var seen seenSet
	given := 0
	fields := rawproto.Fields{Rest: encoded}
	for fields.Next() {
		if fields.Number != actionParams {
			continue
		}
		var id uint64
		var value []byte
		for param := (rawproto.Fields{Rest: fields.Bytes}); param.Next(); {
			switch param.Number {
			case paramID:
				id = param.Uint
			case paramValue:
				value = param.Bytes
			}
		}
		i := position(a.params, id)
		if i < 0 || !seen.add(i) {
			return invalid("parameter %d is unknown or repeated", id)
		}
		var fits bool
		if args[i], fits = Bitstring(value, a.params[i].limit); !fits {
			return status.Errorf(codes.OutOfRange, "parameter %d is empty or too wide", id)
		}
		given++
	}
	if len(fields.Rest) > 0 {
		return errDamaged
	}
	if given != len(args) {
		return invalid("action %d takes %d parameters, not %d", a.id, len(args), given)
	}
	return nil
}

// position finds a key or a parameter by id. Compilers number them from 1, so the first guess is nearly always right.
func position(list []key, id uint64) int {
	if guess := id - 1; guess < uint64(len(list)) && uint64(list[guess].id) == id {
		return int(guess)
	}
	for i := range list {
		if uint64(list[i].id) == id {
			return i
		}
	}
	return -1
}

func uintField(encoded []byte, number protowire.Number) uint64 {
	for fields := (rawproto.Fields{Rest: encoded}); fields.Next(); {
		if fields.Number == number {
			return fields.Uint
		}
	}
	return 0
}

// carve takes size elements off a block, or nil for none.
func carve[T any](block *[]T, size int) []T {
	if size == 0 {
		return nil
	}
	if cap(*block)-len(*block) < size {
		*block = make([]T, 0, max(size, min(2*cap(*block), 4096)))
	}
	start := len(*block)
	*block = (*block)[:start+size]
	return (*block)[start : start+size : start+size]
}

// seenSet holds positions among a table's keys or an action's parameters.
type seenSet [(program.MaxParts + 63) / 64]uint64

func (s *seenSet) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// add reports whether i is new.
func (s *seenSet) add(i int) bool {
	had := s.has(i)
	s[i/64] |= 1 << (i % 64)
	return !had
}
