package wire

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"coppice/compiler/program"
	"coppice/transport/device/devicetest"
	"coppice/transport/p4rt/p4info"
	"coppice/transport/p4rt/p4v1"
)

// sliced returns a program whose rules match on two slices of the TTL, and its P4Info.
func sliced(t *testing.T) (*program.Program, *p4info.P4Info) {
	p := devicetest.Program(8)
	rules := &p.Tables[devicetest.Rules]
	rules.Keys = append(slices.Clone(rules.Keys), rules.Keys[1])
	rules.Keys[1].Field.Low, rules.Keys[1].Field.Bits = 4, 1
	rules.Keys[3].Field.Low, rules.Keys[3].Field.Bits = 5, 3
	info, err := Describe(p)
	devicetest.Must(t, err)
	return p, info
}

const slicedContext = `{"tables": [{"name": "Ingress.hosts_own"}, {"name": "Ingress.coppice_table_rules", "match_key_fields": [
	{"position": 0, "start_bit": 0, "bit_width_full": 1},
	{"position": 1, "start_bit": 4, "bit_width_full": 8},
	{"position": 2, "start_bit": 0, "bit_width_full": 16},
	{"position": 1, "start_bit": 5, "bit_width_full": 8}]}]}`

func TestWidenedKeysTravelInTheirFields(t *testing.T) {
	p, info := sliced(t)
	if err := schemaOf(t, p).CheckWidened(); err == nil || !strings.Contains(err.Error(), "table rules") {
		t.Errorf("the compiler's own P4Info: %v", err)
	}
	devicetest.Must(t, Widen(info, []byte(slicedContext)))
	schema, err := Bind(p, info)
	devicetest.Must(t, err)
	devicetest.Must(t, schema.CheckWidened())

	entry := sampleEntry
	entry.Match = []program.Match{{}, {Aux: 1}, {Value: 255, Aux: 256}, {Value: 2, Aux: 7}}
	want := marshal(t, &p4v1.Entity{Entity: &p4v1.Entity_TableEntry{TableEntry: sample()}})
	if got := schema.Tables[devicetest.Rules].AppendEntry(nil, &entry, Canonical); !bytes.Equal(got, want) {
		t.Errorf("encoded as %x, want %x", got, want)
	}
	if row, err := (&Decoder{Schema: schema}).Entry(marshal(t, sample())); err != nil || !reflect.DeepEqual(row.Entry, entry) {
		t.Errorf("decoded as %+v, %v", row.Entry, err)
	}
}

func TestWideningRefusesWhatDoesNotFit(t *testing.T) {
	for _, context := range []string{
		"[",
		`{"tables": [{"name": "coppice_table_rules"}]}`,
		strings.Replace(slicedContext, `"position": 2`, `"position": 3`, 1),
	} {
		if _, info := sliced(t); Widen(info, []byte(context)) == nil {
			t.Errorf("%s was accepted", context)
		}
	}
	for _, places := range []string{"0:0,1:1,2:0,3:0", "0:0,1:0,2:0", "0:0,1:-1,2:0,3:0", "0:0,1:0,2:0,4:0", "0:0,2:0,2:0,3:0", ""} {
		p, info := sliced(t)
		preamble := info.Tables[devicetest.Rules].Preamble
		preamble.Annotations = append(preamble.Annotations, placesAnnotation+places+")")
		if _, err := Bind(p, info); err == nil {
			t.Errorf("places %q were accepted", places)
		}
	}
}
