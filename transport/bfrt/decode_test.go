package bfrt

import (
	"errors"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	"coppice/compiler/program"
	"coppice/transport/bfrt/bfrtpb"
	"coppice/transport/device"
)

func TestDecoderReadsWhatTheGeneratedTypesWrite(t *testing.T) {
	field := func(id uint32, kind string) fieldInfo {
		info := fieldInfo{ID: id, MatchType: kind}
		info.Type.Width = 16
		return info
	}
	known := &table{
		id: 1 << 25, priorityID: 65537, keys: []fieldInfo{field(1, "Exact"), field(2, "Ternary"), field(3, "Range")},
		actions: []actionInfo{{ID: 7}, {ID: 300, Data: []fieldInfo{field(1, ""), field(2, "")}}},
	}
	want := program.Entry{Match: []program.Match{{Value: 1}, {Value: 0x100, Aux: 0xff00}, {Value: 0, Aux: 999}}, Priority: 3, Action: 1, Args: []uint32{0, 65535}}
	encode := func(change func(*bfrtpb.TableEntry)) []byte {
		entity := known.update(&device.Write{Entry: want}).Entity
		change(entity.GetTableEntry())
		encoded, err := proto.Marshal(&bfrtpb.ReadResponse{Entities: []*bfrtpb.Entity{entity}})
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	whole := encode(func(*bfrtpb.TableEntry) {})
	if got, err := known.decodeAll(whole); err != nil || !reflect.DeepEqual(got, []program.Entry{want}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, strange := range map[string][]byte{
		"cut off":             whole[:len(whole)-1],
		"of another table":    encode(func(e *bfrtpb.TableEntry) { e.TableId++ }),
		"with another action": encode(func(e *bfrtpb.TableEntry) { e.Data.ActionId++ }),
		"with another key":    encode(func(e *bfrtpb.TableEntry) { e.Key.Fields[0].FieldId = 9 }),
		"without an argument": encode(func(e *bfrtpb.TableEntry) { e.Data.Fields[0] = e.Data.Fields[1] }),
	} {
		if _, err := known.decodeAll(strange); !errors.Is(err, errStrangeEntry) {
			t.Errorf("an entry %s gave %v", name, err)
		}
	}
}
