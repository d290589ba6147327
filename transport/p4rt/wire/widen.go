package wire

import (
	"encoding/json"
	"fmt"
	"strings"

	"coppice/compiler/program"
	"coppice/transport/device"
	"coppice/transport/p4rt/p4info"
)

// placesAnnotation lists the place of each key of a widened table, as field:shift.
const placesAnnotation = "@coppice_key_places("

// place is a key's match field, by its index, and the key's lowest bit in it.
type place struct {
	field int
	shift uint8
}

// keyLayout is a key in context.json. Slices of one field may have the same position.
type keyLayout struct {
	Position  int
	Shift     uint8 `json:"start_bit"`
	FieldBits int32 `json:"bit_width_full"`
}

// Widen prepares a P4Info for the SDE's server, given the compiler's context.json. That server
// lays keys out by their widths in the P4Info, while its driver expects the whole field of a key
// that is a slice. So the P4Info gets the driver's fields, and Bind learns where in them the keys lie.
func Widen(info *p4info.P4Info, contextJSON []byte) error {
	var context struct {
		Tables []struct {
			Name string
			Keys []keyLayout `json:"match_key_fields"`
		}
	}
	if err := json.Unmarshal(contextJSON, &context); err != nil {
		return fmt.Errorf("context.json: %w", err)
	}
	tables := byLocalName(info.GetTables())
	for _, laid := range context.Tables {
		name := device.LocalName(laid.Name)
		if strings.HasPrefix(name, program.P4Table("")) && len(tables[name].GetMatchFields()) > 0 && !widen(tables[name], laid.Keys) {
			return fmt.Errorf("context.json and the P4Info disagree on the keys of %s", name)
		}
	}
	return nil
}

func widen(table *p4info.Table, keys []keyLayout) (agree bool) {
	if len(keys) != len(table.MatchFields) {
		return false
	}
	var fields []*p4info.MatchField
	places := make([]string, len(keys))
	for i, key := range keys {
		if key.Position < 0 || key.Position > len(fields) {
			return false
		}
		if key.Position == len(fields) {
			table.MatchFields[i].Bitwidth = key.FieldBits
			fields = append(fields, table.MatchFields[i])
		}
		places[i] = fmt.Sprintf("%d:%d", key.Position, key.Shift)
	}
	table.MatchFields = fields
	table.Preamble.Annotations = append(table.Preamble.Annotations, placesAnnotation+strings.Join(places, ",")+")")
	return true
}

// placesOf returns the places of a table's keys, or none if their annotation is damaged.
func placesOf(table *p4info.Table) (places []place, widened bool) {
	for _, annotation := range table.GetPreamble().GetAnnotations() {
		list, found := strings.CutPrefix(annotation, placesAnnotation)
		if !found {
			continue
		}
		for text := range strings.SplitSeq(list, ",") {
			var at place
			if _, err := fmt.Sscanf(text, "%d:%d", &at.field, &at.shift); err != nil || at.field < 0 || at.field >= len(table.MatchFields) {
				return nil, true
			}
			places = append(places, at)
		}
		return places, true
	}
	for field := range table.GetMatchFields() {
		places = append(places, place{field: field})
	}
	return places, false
}

// fieldMatch is the match on the whole field in which a key is the first.
func (t *Table) fieldMatch(first int, matches []program.Match) program.Match {
	key := &t.keys[first]
	match := program.Match{Value: matches[first].Value << key.shift, Aux: matches[first].Aux << key.shift}
	for _, other := range key.others {
		match.Value |= matches[other].Value << t.keys[other].shift
		match.Aux |= matches[other].Aux << t.keys[other].shift
	}
	return match
}

// within is the key's part of a match on its field.
func (k *key) within(match program.Match) program.Match {
	return program.Match{Value: match.Value >> k.shift & k.limit, Aux: match.Aux >> k.shift & k.limit}
}

// CheckWidened refuses a P4Info with which the SDE's server would accept entries and match on other bits.
func (s *Schema) CheckWidened() error {
	for i, table := range s.Program.Tables {
		for _, key := range table.Keys {
			field := s.Program.Fields[s.Program.FieldIndex(key.Field.Name)]
			flag := field.Source != "" && field.Bits == 1 // the host keeps flags in their header's byte
			if !s.Tables[i].widened && (flag || s.Program.Width(key.Field) < field.Bits) {
				return fmt.Errorf("table %s matches on part of a field, which the SDE's P4Runtime server gets wrong "+
					"unless Coppice loads the program: let it, or use BF Runtime", table.Name)
			}
		}
	}
	return nil
}
