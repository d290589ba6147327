package bundle

import (
	"bytes"
	"strings"
	"testing"

	"coppice/compiler/program"
	"coppice/resources"
	"coppice/templates"
	"coppice/transport/device"
)

func sample(tb testing.TB) []byte {
	file, err := Encode(resources.Tofino2, []device.Pipeline{{Program: templates.Placeholder(), Files: map[string][]byte{"tofino2.bin": {1, 2}}}})
	if err != nil {
		tb.Fatal(err)
	}
	return file
}

func TestABundleComesBackAsItWasPacked(t *testing.T) {
	b, err := Decode(sample(t))
	if err != nil {
		t.Fatal(err)
	}
	pipeline, err := b.Pipeline(0)
	if err != nil || b.Chip != resources.Tofino2 || pipeline.Program.Hash() != templates.Placeholder().Hash() || !bytes.Equal(pipeline.Files["tofino2.bin"], []byte{1, 2}) {
		t.Errorf("got %+v, %v", pipeline, err)
	}
}

func TestABadBundleIsRefusedWithTheReason(t *testing.T) {
	const one = `{"coppice_bundle":1,"outputs":[[]]}`
	for want, files := range map[string]map[string][]byte{
		"not a file from": {"other": nil},
		"has format 2":    {manifestFile: []byte(`{"coppice_bundle":2}`)},
		"has 0 programs":  {manifestFile: []byte(`{"coppice_bundle":1}`)},
		"program 0":       {manifestFile: []byte(one), "0/shape.json": []byte("{}")},
		"over the limit":  {manifestFile: []byte(one), "0/shape.json": make([]byte, program.MaxBytes)},
	} {
		file, _ := pack(files)
		if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample(f))
	f.Add(sample(f)[:200])
	f.Fuzz(func(t *testing.T, file []byte) {
		if b, err := Decode(file); err == nil {
			if pipeline, err := b.Pipeline(0); err == nil && pipeline.Program.Validate() != nil {
				t.Error("an invalid program came out")
			}
		}
	})
}
