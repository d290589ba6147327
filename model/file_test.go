package model_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/model/treetest"
)

const dryadStump = `{"value": [6.0, 4.0], "name": "x", "feature": "Time to live", "threshold": "22.9",
 "children": [{"value": [5.0, 1.0]}, {"value": [1.0, 3.0]}]}`

func gzipped(t testing.TB, data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write(data); err != nil || writer.Close() != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func versionOne(t testing.TB) string {
	data, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestVersionOneFileOpens(t *testing.T) {
	m, err := model.Decode([]byte(versionOne(t)))
	if err != nil {
		t.Fatal(err)
	}
	for ttl, want := range map[uint32]string{64: "web", 65: "scan"} {
		if got := m.Tasks[0].Classes[m.Tree.Classify([]uint32{ttl, 0})]; got != want {
			t.Errorf("TTL %d is %s, want %s", ttl, got, want)
		}
	}
}

func TestSavedModelLoadsUnchanged(t *testing.T) {
	want := treetest.Grow(1, treetest.Spec{Leaves: 300, Classes: 5, HeldOut: true, Features: treetest.Carried(1, 13, 32)})
	want.Name = "a \"name\"\n\x1b[31m"
	for _, name := range []string{"m.json", "m.json.gz"} {
		path := filepath.Join(t.TempDir(), name)
		if err := want.Save(path); err != nil {
			t.Fatal(err)
		}
		got, err := model.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestDryadTreeAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(dryadStump)
	for name, text := range map[string]string{
		"plain":       dryadStump,
		"BOM, CRLF":   "\ufeff" + strings.ReplaceAll(dryadStump, "\n", "\r\n"),
		"UTF-16":      utf16,
		"gzip":        string(gzipped(t, []byte(dryadStump))),
		"sorted keys": `{"children": [{"value": [5, 1], "feature": "Protocol"}, {"value": [1, 3]}], "feature": "Time to live", "threshold": 22.9, "value": [6, 4]}`,
	} {
		m, err := model.Decode([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		at22, at23 := m.Tree.Classify([]uint32{3: 22}), m.Tree.Classify([]uint32{3: 23})
		if at22 != 0 || at23 != 1 {
			t.Errorf("%s: TTL 22 and 23 give %d and %d, want 0 and 1", name, at22, at23)
		}
	}
}

func TestUnknownDryadFeatureIsCarried(t *testing.T) {
	m, err := model.Decode([]byte(strings.Replace(dryadStump, "Time to live", "rtt", 1)))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]model.Feature{{Name: "rtt", Bits: 32}}, m.Features); diff != "" || m.Tree.Nodes[0].Feature != 0 {
		t.Error(diff, m.Tree.Nodes)
	}
}

func badModels(t testing.TB) map[string]string {
	good := versionOne(t)
	edit := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	dryad := func(old, replacement string) string { return strings.Replace(dryadStump, old, replacement, 1) }
	return map[string]string{
		"does not start with a JSON object":     "[]",
		"is empty":                              "",
		"nor a Dryad tree":                      `{"a": 1}`,
		`cut off: jsontext: unexpected EOF`:     good[:len(good)-40],
		"cut off: node 2 (line 2":               dryadStump[:len(dryadStump)-8],
		"cut off: after":                        string(gzipped(t, []byte(good))[:100]),
		"version 2 is newer":                    edit(`"version": 1`, `"version": 2, "new": 1`),
		`unknown object member name "tre"`:      edit(`"tree"`, `"tre"`),
		"node 0: its child 0 does not come":     edit(`"left": [1`, `"left": [0`),
		"node 0: its child 2 already has":       edit(`"left": [1`, `"left": [2`),
		"node 0: its child 7 is not among":      edit(`"left": [1`, `"left": [7`),
		"node 0: it tests feature 2 of 2":       edit(`"feature": [0`, `"feature": [2`),
		"node 0: threshold 256 does not fit":    edit(`"threshold": [64`, `"threshold": [256`),
		"node 0: it counts 7 of class 0":        edit(`"counts": [6`, `"counts": [7`),
		"each needs one per node":               edit(`"left": [1, 0, 0]`, `"left": [1]`),
		`the name "web" is used twice`:          edit(`"scan"`, `"web"`),
		`feature 1 ("rtt"): 33 bits`:            edit(`"bits": 12`, `"bits": 33`),
		"limit of 4194304 nodes":                edit(`"left": [`, `"left": [`+strings.Repeat("0,", model.MaxNodes)),
		`member "tasks" is over the limit`:      edit(`"tasks": [`, `"tasks": [`+strings.Repeat("{},", 2<<20)),
		"compressed bytes expand past":          string(gzipped(t, bytes.Repeat([]byte{' '}, 24<<20))),
		"node 0 has 1 children":                 dryad(`, {"value": [1.0, 3.0]}`, ""),
		"node 0 has threshold -1":               dryad("22.9", "-1"),
		"3 class counts, where the first":       dryad("[1.0, 3.0]", "[1, 3, 0]"),
		`node 0 has children but lacks "featur`: dryad(`"feature"`, `"f"`),
		"node 1: class 0 has the count -5":      dryad("5.0", "-5"),
		"more text follows":                     dryadStump + dryadStump,
	}
}

func TestBadModelErrorNamesThePlace(t *testing.T) {
	for want, text := range badModels(t) {
		if _, err := model.Decode([]byte(text)); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want an invalid model and %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(dryadStump))
	f.Add([]byte(versionOne(f)))
	for _, text := range badModels(f) {
		if len(text) < 4096 {
			f.Add([]byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := model.Decode(data)
		if err != nil {
			return
		}
		m.Evaluate(make([]uint32, len(m.Features)), make([]int, len(m.Tasks)))
		if data, err = m.Encode(); err == nil {
			_, err = model.Decode(data)
		}
		if err != nil {
			t.Fatalf("an accepted model does not survive saving: %v", err)
		}
	})
}

func BenchmarkLoadDryadTree(b *testing.B) {
	path := shareddata.Path(b, shareddata.DryadTree)
	for b.Loop() {
		if _, err := model.Load(path); err != nil {
			b.Fatal(err)
		}
	}
}
