package onnx_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"coppice/traffic"
	"coppice/train/neural"
	"coppice/train/onnx"
)

func file(tb testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name + ".onnx")
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func rowsWithAnswers(tb testing.TB, name string) *traffic.Dataset {
	input := traffic.Input{Paths: []string{"testdata/rows.csv"}, Labels: []string{name + "_kind", name + "_large"}}
	rows, err := traffic.Read(input, traffic.Selection{Features: []string{"a", "b", "c"}})
	if err != nil {
		tb.Fatal(err)
	}
	return rows
}

func TestImportAnswersAsPyTorchDoes(t *testing.T) {
	for _, name := range []string{"float", "quantised"} {
		float, err := onnx.Read(bytes.NewReader(file(t, name)), 3)
		if err != nil {
			t.Fatal(err)
		}
		rows := rowsWithAnswers(t, name)
		result, err := neural.Quantise(t.Context(), float, rows, 8)
		if err != nil {
			t.Fatal(err)
		}
		m := rows.NewModel()
		if m.Network, m.Tasks = result.Network, float.Tasks; m.Validate() != nil {
			t.Fatal(m.Validate())
		}
		classes, differing := make([]int, 2), 0
		for row := range rows.Len() {
			m.Evaluate(rows.Row(row, nil), classes)
			for task, class := range classes {
				if m.Tasks[task].Classes[class] != rows.Tasks[task].Classes[rows.Labels[task][row]] {
					differing++
				}
			}
		}
		if t.Logf("%s: %d of %d answers differ", name, differing, 2*rows.Len()); differing > 2*rows.Len()/50 {
			t.Error("that is over 2%")
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		data   []byte
		inputs int
		want   string
	}{
		{file(t, "tanh"), 3, `"Tanh"`},
		{file(t, "float"), 4, "number of features"},
		{file(t, "float")[:900], 3, "damaged"},
		{[]byte("a,b\n1,2\n"), 2, "not an ONNX file"},
	} {
		if _, err := onnx.Read(bytes.NewReader(c.data), c.inputs); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %s", err, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(file(f, "float"))
	f.Add(file(f, "quantised"))
	rows := rowsWithAnswers(f, "float").Subset([]int32{0, 1, 2, 3})
	f.Fuzz(func(t *testing.T, data []byte) {
		float, err := onnx.Read(bytes.NewReader(data), 3)
		if err != nil {
			return
		}
		if result, err := neural.Quantise(t.Context(), float, rows, 8); err == nil {
			result.Network.Evaluate([]uint32{1, 2, 3}, make([]int, len(float.Tasks)))
		}
	})
}
