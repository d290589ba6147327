package bfrt

import (
	"encoding/binary"
	"fmt"

	"coppice/compiler/program"
	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
)

var updateTypes = [...]bfrtpb.Update_Type{
	device.Insert: bfrtpb.Update_INSERT, device.Modify: bfrtpb.Update_MODIFY, device.Delete: bfrtpb.Update_DELETE,
}

// padded is a value in as many bytes as its field takes.
func padded(value uint32, bits int) []byte {
	return binary.BigEndian.AppendUint32(nil, value)[4-(bits+7)/8:]
}

func number(bigEndian []byte) (value uint64) {
	for _, digit := range bigEndian {
		value = value<<8 | uint64(digit)
	}
	return value
}

func exact(id uint32, value []byte) *bfrtpb.KeyField {
	return &bfrtpb.KeyField{FieldId: id, MatchType: &bfrtpb.KeyField_Exact_{Exact: &bfrtpb.KeyField_Exact{Value: value}}}
}

// check refuses what padding would cut off, and so no device could notice.
func (t *table) check(write *device.Write) error {
	for i, match := range write.Entry.Match {
		if uint64(match.Value|match.Aux)>>t.keys[i].Type.Width != 0 {
			return fmt.Errorf("a value is too wide for key %s", t.keys[i].Name)
		}
	}
	if priority := write.Entry.Priority; t.priorityID != 0 && (priority < 1 || priority > device.MaxPriority) {
		return fmt.Errorf("priority %d is not from 1 to %d", priority, device.MaxPriority)
	}
	if write.Change == device.Delete {
		return nil
	}
	for i, param := range t.actions[write.Entry.Action].Data {
		if uint64(write.Entry.Args[i])>>param.Type.Width != 0 {
			return fmt.Errorf("a value is too wide for parameter %s", param.Name)
		}
	}
	return nil
}

func (t *table) update(write *device.Write) *bfrtpb.Update {
	entry, kind := &bfrtpb.TableEntry{TableId: t.id, IsDefaultEntry: len(t.keys) == 0}, updateTypes[write.Change]
	if !entry.IsDefaultEntry {
		entry.Key = t.key(&write.Entry)
	} else if write.Change == device.Insert {
		kind = bfrtpb.Update_MODIFY
	}
	if write.Change != device.Delete {
		action := &t.actions[write.Entry.Action]
		entry.Data = &bfrtpb.TableData{ActionId: action.ID}
		for i, param := range action.Data {
			value := &bfrtpb.DataField_Stream{Stream: padded(write.Entry.Args[i], param.Type.Width)}
			entry.Data.Fields = append(entry.Data.Fields, &bfrtpb.DataField{FieldId: param.ID, Value: value})
		}
	}
	return &bfrtpb.Update{Type: kind, Entity: entityOf(entry)}
}

func (t *table) key(entry *program.Entry) *bfrtpb.TableKey {
	fields := make([]*bfrtpb.KeyField, len(t.keys), len(t.keys)+1)
	for i, key := range t.keys {
		value, aux := padded(entry.Match[i].Value, key.Type.Width), padded(entry.Match[i].Aux, key.Type.Width)
		switch key.MatchType {
		case "Ternary":
			fields[i] = &bfrtpb.KeyField{FieldId: key.ID, MatchType: &bfrtpb.KeyField_Ternary_{Ternary: &bfrtpb.KeyField_Ternary{Value: value, Mask: aux}}}
		case "Range":
			fields[i] = &bfrtpb.KeyField{FieldId: key.ID, MatchType: &bfrtpb.KeyField_Range_{Range: &bfrtpb.KeyField_Range{Low: value, High: aux}}}
		default:
			fields[i] = exact(key.ID, value)
		}
	}
	if t.priorityID != 0 {
		fields = append(fields, exact(t.priorityID, padded(uint32(device.InvertPriority(entry.Priority)), 32)))
	}
	return &bfrtpb.TableKey{Fields: fields}
}

func exactValue(field *bfrtpb.KeyField) uint64 { return number(field.GetExact().GetValue()) }

// dataField returns the field with that id, or nil.
func dataField(data *bfrtpb.TableData, id uint32) *bfrtpb.DataField {
	for _, field := range data.GetFields() {
		if field.FieldId == id {
			return field
		}
	}
	return nil
}

// valuesOf reports false if a field is missing.
func valuesOf(data *bfrtpb.TableData, fields []fieldInfo) (values []uint32, whole bool) {
	for _, wanted := range fields {
		field := dataField(data, wanted.ID)
		if field == nil {
			return nil, false
		}
		values = append(values, uint32(number(field.GetStream())))
	}
	return values, true
}
