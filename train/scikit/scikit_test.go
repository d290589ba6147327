package scikit_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice/model"
	"coppice/traffic"
	"coppice/train/scikit"
	"coppice/train/scikit/scikittest"
	"coppice/train/score"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func importFile(t *testing.T, path string) (*model.Model, error) {
	text, err := os.ReadFile(path)
	must(t, err)
	m, _, err := scikit.Import(text)
	return m, err
}

func TestExportsAnswerAsScikitDoes(t *testing.T) {
	dir := t.TempDir()
	scikittest.Run(t, "testdata/fit.py", dir)
	for _, files := range [][2]string{
		{"exported.json", "rows.csv"}, {"exported.json", "thresholds.csv"}, {"plain.dot", "rows.csv"}, {"fancy.dot", "rows.csv"}, {"unlabelled.dot", "rows.csv"},
	} {
		m, err := importFile(t, filepath.Join(dir, files[0]))
		if err != nil {
			t.Errorf("%s: %v", files[0], err)
			continue
		}
		d, err := traffic.ReadFor(m, traffic.Input{Paths: []string{filepath.Join(dir, files[1])}, Labels: []string{"label"}})
		must(t, err)
		total := 0.0
		for _, count := range m.Tree.CountsAt(0) {
			total += count
		}
		if tasks, _ := score.Model(m, d); tasks[0].Accuracy != 1 || math.Abs(total-2000) > 0.01 {
			t.Errorf("%s agrees on %v of %s, and counts %v rows", files[0], tasks[0].Accuracy, files[1], total)
		}
	}
	for name, want := range map[string]string{
		"rounded.dot": "precision=17", "shares.dot": "proportion=False", "shallow.dot": "max_depth", "regressor.dot": "only a classifier", "text.txt": "export_text",
	} {
		if _, err := importFile(t, filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

const stump = `digraph Tree {
0 [label="hops <= 63.5\nsamples = 9\nvalue = [5, 4]\nclass = near"] ;
1 [label="samples = 4\nvalue = [2, 2]\nclass = far"] ;
0 -> 1 ;
2 [label="samples = 5\nvalue = [3, 2]\nclass = near"] ;
0 -> 2 ;
}`

func TestTieAndMapping(t *testing.T) {
	m, _, err := scikit.Import([]byte(stump))
	must(t, err)
	must(t, scikit.Tie(m, traffic.Mapping{"Hops": "TTL"}, nil))
	if m.Features[0].Header != model.TTL || !slices.Equal(m.Tasks[0].Classes, []string{"near", "far"}) ||
		m.Tree.Classify([]uint32{63}) != 1 || m.Tree.Classify([]uint32{64}) != 0 {
		t.Errorf("got %+v with %+v", m, m.Tree)
	}
	for want, mapping := range map[string]traffic.Mapping{
		"runs from 0 to 1": {"hops": "tcp_syn"}, `did you mean "hops"`: {"hop": "ttl"}, `did you mean "ttl"`: {"hops": "tll"}, "--packets": {"hops": "ttl_max"},
	} {
		m, _, _ := scikit.Import([]byte(stump))
		if err := scikit.Tie(m, mapping, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOrderOfEdgesDoesNotCount(t *testing.T) {
	m, _, err := scikit.Import([]byte(strings.NewReplacer("0 -> 1", "0 -> 2", "0 -> 2", "0 -> 1").Replace(stump)))
	if must(t, err); m.Tree.Classify([]uint32{0}) != 1 {
		t.Errorf("got %+v", m.Tree)
	}
}

func FuzzImport(f *testing.F) {
	f.Add(stump)
	f.Add(strings.Replace(stump, "0 -> 2", "0 -> 0", 1))
	f.Add(strings.Replace(stump, "[2, 2]", "[nan, 2]", 1))
	f.Add(`{"format": "coppice-scikit-tree", "features": ["a"], "classes": ["0"], "nodes": [{"left": 0, "counts": [1]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if m, _, err := scikit.Import([]byte(text)); err == nil {
			m.Tree.Classify(make([]uint32, len(m.Features)))
		}
	})
}
