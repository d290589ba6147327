package traffic_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/traffic"
)

const cleanTable = "ttl,rate,bytes,label\n64,0.5,100,1\n128,-2.25,70000,0\n32,1.125,3,1\n"

func readTable(tb testing.TB, content string, features ...string) (*traffic.Dataset, error) {
	return traffic.Read(traffic.Input{Paths: []string{write(tb, "t.csv", content)}, Labels: []string{"label"}}, traffic.Selection{Features: features})
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	features := []string{"ttl", "rate", "bytes"}
	want, err := readTable(t, cleanTable, features...)
	must(t, err)
	if want.Features[0].Header != model.TTL || !cmp.Equal(want.Columns, [][]uint32{{64, 128, 32}, {1, 0, 2}, {1, 2, 0}}) {
		t.Fatalf("got %+v", want)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanTable, ",", "\t"))
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanTable) }
	for name, content := range map[string]string{
		"BOM and CRLF":    "\ufeff" + replace("\n", "\r\n"),
		"CR alone":        replace("\n", "\r"),
		"gzip":            gzipped(t, cleanTable),
		"UTF-16 and tabs": utf16,
		"decimal commas":  replace(",", ";", ".", ","),
		"spaces":          replace(",", " , "),
		"case":            strings.ToUpper(cleanTable),
		"titles":          "sep=,\nFlows of May, by rate\n,,,\n" + cleanTable,
		"quoted title":    "Flows of \"May\"\n" + cleanTable,
		"semicolons":      "sep=;\n" + replace(",", ";"),
		"blank rows":      replace("\n", "\n\n,,,\n"),
		"1.0 for 1":       replace(",1\n", ",1.0\n", "64", "64.0", "70000", "7E+04"),
		"further columns": replace("label\n", "label,,\n", "1\n", "1,,\n"),
		"header again":    replace("\n32", "\nttl,rate,bytes,label\n32"),
	} {
		got, err := readTable(t, content, features...)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		got.Notes = nil
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(traffic.Dataset{})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAmbiguousTablesNameTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"rate,label\n1,a\n\nfast,b\n":            `row 4, column "rate": "fast" is not a number`,
		"rate,x, rate,label\n1,2,3,a\n":          "columns 1 and 3 of the header",
		"rates,label\n1,a\n":                     `did you mean "rates"?`,
		"rate;label\n1,234;a\n":                  "decimal comma or a thousands separator",
		"rate;label\n999;a\n1.234;b\n":           "decimal point or a thousands separator",
		"rate,label\n1,\xe0\xf2\n2,\xed\xee\n":   "not in UTF-8",
		"rate,label\n1,5\" disk\n":               "double each quote",
		"\xfd7zXZ\x00":                           "unpack it",
		"rate;label\n1,5;a\n1.234;b\n":           "one decimal mark",
		"rate,label\n1,234,a\n":                  "row 2 has 3 cells",
		"rate,label\n1,a\n2":                     "row 3 has 1 cells",
		"rate,label\n":                           "no rows",
		"":                                       "empty",
		"PK\x03\x04":                             "save the sheet as CSV",
		"rate,label\n1,\"a\n2,b\n":               "line 2",
		gzipped(t, "rate,label\n1,a\n")[:20]:     "unexpected EOF",
		"rate,label\n" + manyLabels(300):         "256 classes",
		"rate,label\n1,a\n1 234,b\n2,a\n3,b\n1,": `"1 234" is not a number`,
	} {
		if _, err := readTable(t, content, "rate"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", content, err, want)
		}
	}
	if _, err := readTable(t, "ttl,label\n300,a\n"); err == nil || !strings.Contains(err.Error(), `--map "ttl=carried"`) {
		t.Errorf("got %v", err)
	}
}

func TestWithoutLeavesColumnsOut(t *testing.T) {
	input := traffic.Input{Paths: []string{write(t, "t.csv", "id,rate,twice,twice,label\n1,2,3,4,a\n")}, Labels: []string{"label"}}
	d, err := traffic.Read(input, traffic.Selection{Without: []string{"ID", "twice"}})
	if must(t, err); len(d.Features) != 1 || d.Features[0].Name != "rate" {
		t.Errorf("got %+v", d.Features)
	}
	if _, err := traffic.Read(input, traffic.Selection{Without: []string{"rates"}}); err == nil || !strings.Contains(err.Error(), `did you mean "rate"`) {
		t.Errorf("got %v", err)
	}
}

func TestLongTableWithQuotedLines(t *testing.T) {
	const rows = 60_000
	table := "rate,remark,label\n" + strings.Repeat("7,\"two\nlines, \"\"quoted\"\"\",a\n", rows)
	d, err := readTable(t, table+"0.5,,b", "rate")
	if must(t, err); d.Len() != rows+1 || d.Columns[0][0] != 1 || d.Columns[0][rows] != 0 || d.Labels[0][rows] != 1 {
		t.Errorf("%d rows", d.Len())
	}
	for last, want := range map[string]string{"x,,b": "row 120002,", "1,a\"b,c": "line 120002,"} {
		if _, err := readTable(t, table+last, "rate"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func manyLabels(count int) (rows string) {
	for i := range count {
		rows += fmt.Sprintf("1,class %d\n", i)
	}
	return rows
}

func TestAbsentCellsAreCountedAndNoRowIsLost(t *testing.T) {
	d, err := readTable(t, "rate,label\n,Attack\nNaN,attack \n-inf,benign\n5,\nInfinity,benign\n")
	must(t, err)
	if !slices.Equal(d.Columns[0], []uint32{0, 0, 0, 1, 2}) || !slices.Equal(d.Labels[0], []int16{1, 1, 0, traffic.Missing, 0}) {
		t.Errorf("got %v and %v", d.Columns, d.Labels)
	}
	for _, want := range []string{`["attack"] count as "Attack"`, "2 empty or NaN", "2 infinite", "1 rows have no label"} {
		if !strings.Contains(strings.Join(d.Notes, "\n"), want) {
			t.Errorf("%q lacks %q", d.Notes, want)
		}
	}
}

func TestScalesKeepOrderAndServeEvaluation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := []float64{-math.MaxFloat64, math.MaxFloat64, 1, math.Nextafter(1, 2), math.Inf(1)}
	for range 20_000 {
		values = append(values, math.Exp(20*random.NormFloat64())*random.NormFloat64())
	}
	slices.Sort(values)
	table := []string{"rate,label"}
	for i, value := range values {
		table = append(table, fmt.Sprint(value, ",", i%2))
	}
	d, err := readTable(t, strings.Join(table, "\n"))
	must(t, err)
	feature := d.Features[0]
	if levels := len(slices.Compact(slices.Clone(d.Columns[0]))); !slices.IsSorted(d.Columns[0]) || feature.Bits != 16 || levels < 2000 {
		t.Fatalf("%d levels in %d bits", levels, feature.Bits)
	}
	for _, code := range d.Columns[0][:len(values)-1] {
		if feature.Encode(feature.Decode(code)) != code {
			t.Fatalf("level %d does not decode to itself", code)
		}
	}
	m := d.NewModel()
	m.Tree = &model.Tree{Nodes: []model.Node{{Feature: model.Leaf}}, Classes: 2, Counts: []float64{1, 1}}
	saved, err := m.Encode()
	must(t, err)
	m, err = model.Decode(saved)
	must(t, err)
	again, err := traffic.ReadFor(m, traffic.Input{Paths: []string{write(t, "t.csv", strings.Join(table, "\n"))}})
	if must(t, err); !slices.Equal(again.Columns[0], d.Columns[0]) {
		t.Error("the saved model sees other values than training did")
	}
}

func TestRawCICIDS(t *testing.T) {
	input := traffic.Input{Labels: []string{"label"}, Paths: []string{
		shareddata.Path(t, "flows/cicids2017-raw-th1.csv.gz"), shareddata.Path(t, "flows/cicids2017-raw-tu1.csv.gz"),
	}}
	d, err := traffic.Read(input, traffic.Selection{Features: []string{"destination port", "flow_bytes/s"}})
	if must(t, err); d.Tasks[0].Classes[0] != "BENIGN" || len(d.Notes) == 0 {
		t.Errorf("got %v and %q", d.Tasks, d.Notes)
	}
	if _, err := traffic.Read(input, traffic.Selection{Features: []string{"Fwd Header Length"}}); err == nil || !strings.Contains(err.Error(), "both named") {
		t.Errorf("got %v", err)
	}
}
