package wire

import (
	"bytes"
	"reflect"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"coppice/compiler/program"
	"coppice/transport/device/devicetest"
	"coppice/transport/p4rt/p4info"
	"coppice/transport/p4rt/p4v1"
	"coppice/transport/rawproto"
)

func schemaOf(t testing.TB, p *program.Program) *Schema {
	info, err := Describe(p)
	devicetest.Must(t, err)
	schema, err := Bind(p, info)
	devicetest.Must(t, err)
	return schema
}

// sample is sampleEntry in the generated types.
func sample() *p4v1.TableEntry {
	return &p4v1.TableEntry{
		TableId: tablePrefix | 2, Priority: 300,
		Match: []*p4v1.FieldMatch{
			{FieldId: 1, FieldMatchType: &p4v1.FieldMatch_Exact_{Exact: &p4v1.FieldMatch_Exact{Value: []byte{0}}}},
			{FieldId: 2, FieldMatchType: &p4v1.FieldMatch_Ternary_{Ternary: &p4v1.FieldMatch_Ternary{Value: []byte{0x40}, Mask: []byte{0xf0}}}},
			{FieldId: 3, FieldMatchType: &p4v1.FieldMatch_Range_{Range: &p4v1.FieldMatch_Range{Low: []byte{0xff}, High: []byte{1, 0}}}},
		},
		Action: &p4v1.TableAction{Type: &p4v1.TableAction_Action{Action: &p4v1.Action{
			ActionId: actionPrefix | 3,
			Params:   []*p4v1.Action_Param{{ParamId: 1, Value: []byte{2, 1}}, {ParamId: 2, Value: []byte{7}}},
		}}},
	}
}

var sampleEntry = program.Entry{
	Match: []program.Match{{}, {Value: 0x40, Aux: 0xf0}, {Value: 255, Aux: 256}}, Priority: 300, Action: 1, Args: []uint32{513, 7},
}

func marshal(t testing.TB, message proto.Message) []byte {
	encoded, err := proto.Marshal(message)
	devicetest.Must(t, err)
	return encoded
}

func TestBytesAreThoseOfTheGeneratedTypes(t *testing.T) {
	table := schemaOf(t, devicetest.Program(8)).Tables[devicetest.Rules]
	entity := &p4v1.Entity{Entity: &p4v1.Entity_TableEntry{TableEntry: sample()}}
	if got, want := table.AppendEntry(nil, &sampleEntry, Canonical), marshal(t, entity); !bytes.Equal(got, want) {
		t.Errorf("entry: % x, want % x", got, want)
	}
	cell := Cell{CounterID: 9, Index: 0, Packets: 1 << 40}
	counter := &p4v1.CounterEntry{CounterId: 9, Index: &p4v1.Index{}, Data: &p4v1.CounterData{PacketCount: 1 << 40}}
	if got, want := cell.Append(nil), marshal(t, &p4v1.Entity{Entity: &p4v1.Entity_CounterEntry{CounterEntry: counter}}); !bytes.Equal(got, want) {
		t.Errorf("cell: % x, want % x", got, want)
	}
	if got := DecodeCell(marshal(t, counter)); got != cell {
		t.Errorf("decoded cell: %+v", got)
	}
}

func TestLongEntriesRoundTrip(t *testing.T) {
	p := devicetest.Program(8)
	entry := program.Entry{Match: []program.Match{{Value: 1}}, Priority: 1, Args: []uint32{5}}
	for low := range 32 {
		p.Tables[devicetest.Hosts].Keys = append(p.Tables[devicetest.Hosts].Keys, program.Key{Field: program.Slice("address", low, 32-low), Kind: program.Range})
		entry.Match = append(entry.Match, program.Match{Value: 1, Aux: 0xffffffff >> low})
	}
	schema, entity := schemaOf(t, p), new(p4v1.Entity)
	devicetest.Must(t, proto.Unmarshal(schema.Tables[devicetest.Hosts].AppendEntry(nil, &entry, Canonical), entity))
	row, err := (&Decoder{Schema: schema}).Entry(marshal(t, entity.GetTableEntry()))
	if err != nil || !reflect.DeepEqual(row.Entry, entry) {
		t.Errorf("got %+v, %v", row, err)
	}
}

func TestDecoderIsAsStrictAsTheSpecification(t *testing.T) {
	type entry = *p4v1.TableEntry
	decoder := Decoder{Schema: schemaOf(t, devicetest.Program(8))}
	for _, test := range []struct {
		name   string
		change func(entry)
		want   codes.Code
	}{
		{"as it is", func(entry) {}, codes.OK},
		{"padded", func(e entry) { e.Match[2].GetRange().Low = []byte{0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff} }, codes.OK},
		{"in another order", func(e entry) { e.Match[0], e.Match[2] = e.Match[2], e.Match[0] }, codes.OK},
		{"unknown table", func(e entry) { e.TableId = 5 }, codes.NotFound},
		{"empty value", func(e entry) { e.Match[0].GetExact().Value = nil }, codes.OutOfRange},
		{"wide value", func(e entry) { e.Match[0].GetExact().Value = []byte{2} }, codes.OutOfRange},
		{"wide parameter", func(e entry) { e.Action.GetAction().Params[1].Value = []byte{8} }, codes.OutOfRange},
		{"no exact field", func(e entry) { e.Match = e.Match[1:] }, codes.InvalidArgument},
		{"repeated field", func(e entry) { e.Match = append(e.Match, e.Match[1]) }, codes.InvalidArgument},
		{"other match type", func(e entry) { e.Match[1].FieldMatchType = e.Match[0].FieldMatchType }, codes.InvalidArgument},
		{"zero mask", func(e entry) { e.Match[1].GetTernary().Value[0], e.Match[1].GetTernary().Mask[0] = 0, 0 }, codes.InvalidArgument},
		{"bits outside the mask", func(e entry) { e.Match[1].GetTernary().Value[0] = 0x41 }, codes.InvalidArgument},
		{"full range", func(e entry) { e.Match[2].GetRange().Low[0], e.Match[2].GetRange().High = 0, []byte{255, 255} }, codes.InvalidArgument},
		{"backward range", func(e entry) { e.Match[2].GetRange().High = []byte{1} }, codes.InvalidArgument},
		{"no priority", func(e entry) { e.Priority = 0 }, codes.InvalidArgument},
		{"negative priority", func(e entry) { e.Priority = -1 }, codes.InvalidArgument},
		{"priority in an exact table", func(e entry) { e.TableId++ }, codes.InvalidArgument},
		{"default with a match", func(e entry) { e.IsDefaultAction = true }, codes.InvalidArgument},
		{"entry of a keyless table", func(e entry) { e.TableId--; e.Match, e.Priority, e.Action = nil, 0, nil }, codes.InvalidArgument},
		{"another table's action", func(e entry) { e.Action.GetAction().ActionId++ }, codes.InvalidArgument},
		{"missing parameter", func(e entry) { e.Action.GetAction().Params = e.Action.GetAction().Params[1:] }, codes.InvalidArgument},
		{"repeated parameter", func(e entry) { e.Action.GetAction().Params[1].ParamId = 1 }, codes.InvalidArgument},
	} {
		changed := sample()
		test.change(changed)
		row, err := decoder.Entry(marshal(t, changed))
		if status.Code(err) != test.want || err == nil && !reflect.DeepEqual(row.Entry, sampleEntry) {
			t.Errorf("%s: got %+v, %v; want %s", test.name, row.Entry, err, test.want)
		}
	}
}

func TestPIsRanges(t *testing.T) {
	schema, entry := schemaOf(t, devicetest.Program(8)), devicetest.Rule(1, 1).Entry
	entry.Match[2] = byteRange
	for _, form := range []Form{Canonical, Portable} {
		entity := rawproto.Fields{Rest: schema.Tables[devicetest.Rules].AppendEntry(nil, &entry, form)}
		entity.Next()
		if _, err := (&Decoder{Schema: schema, RefusesByteRange: true}).Entry(entity.Bytes); (err == nil) != (form == Portable) {
			t.Errorf("portable is %v: %v", form, err)
		}
	}
	spelled := sample()
	spelled.Match[2].GetRange().Low[0], spelled.Match[2].GetRange().High = 0, []byte{255, 255}
	if row, err := (&Decoder{Schema: schema, SpelledWildcards: true}).Entry(marshal(t, spelled)); err != nil || row.Entry.Match[2].Aux != 0xffff {
		t.Errorf("a spelled wildcard: %+v, %v", row, err)
	}
}

func TestBindRefusesAnotherProgramsP4Info(t *testing.T) {
	for name, change := range map[string]func(*p4info.P4Info){
		"table":     func(info *p4info.P4Info) { info.Tables = info.Tables[1:] },
		"key":       func(info *p4info.P4Info) { info.Tables[1].MatchFields[2].Bitwidth++ },
		"action":    func(info *p4info.P4Info) { info.Actions = info.Actions[1:] },
		"parameter": func(info *p4info.P4Info) { info.Actions[0].Params[0].Bitwidth++ },
		"counter":   func(info *p4info.P4Info) { info.Counters[0].Size-- },
	} {
		info, err := Describe(devicetest.Program(8))
		devicetest.Must(t, err)
		change(info)
		if _, err := Bind(devicetest.Program(8), info); err == nil {
			t.Errorf("another %s was accepted", name)
		}
	}
}

// FuzzDecoder checks that whatever is accepted survives being encoded again.
func FuzzDecoder(f *testing.F) {
	schema, whole := schemaOf(f, devicetest.Program(8)), marshal(f, sample())
	for cut := range len(whole) + 1 {
		f.Add(whole[:cut])
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		decoder := Decoder{Schema: schema}
		row, err := decoder.Entry(encoded)
		if err != nil || row.IsDefault {
			return
		}
		entity := rawproto.Fields{Rest: schema.Tables[row.Table].AppendEntry(nil, &row.Entry, Portable)}
		entity.Next()
		if again, err := decoder.Entry(entity.Bytes); err != nil || !reflect.DeepEqual(again, row) {
			t.Errorf("%+v became %+v, %v", row, again, err)
		}
	})
}
