package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"coppice/cmd/internal/cli"
	"coppice/internal/shareddata"
	"coppice/traffic/synthetic"
)

// succeed runs a command line, which must exit with 0, and returns its output.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	var out, log bytes.Buffer
	if code := cli.Main(args, nil, &out, &log); code != 0 {
		t.Fatalf("%q exits with %d: %s", args, code, &log)
	}
	return out.String()
}

func scratchFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func labelledCaptures(t *testing.T, seed uint64) string {
	t.Helper()
	dir := t.TempDir()
	if err := synthetic.Generate(synthetic.Options{Seed: seed, Packets: 10_000}).WriteFolders(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

type evalScores struct {
	Whole, Deployed struct {
		F1           float64
		VerdictShare float64 `json:"verdict_share"`
	}
}

func evalJSON(t *testing.T, args ...string) (scores evalScores) {
	t.Helper()
	if err := json.Unmarshal([]byte(succeed(t, append([]string{"eval", "--json"}, args...)...)), &scores); err != nil {
		t.Fatal(err)
	}
	return scores
}

func TestTrainAndEvalOnCaptures(t *testing.T) {
	path, fresh := filepath.Join(t.TempDir(), "model.json"), labelledCaptures(t, 2)
	succeed(t, "train", "tree", labelledCaptures(t, 1), "--class-weight", "Attack=2", "-o", path)
	if s := evalJSON(t, path, fresh, "--rules", "12"); s.Whole.F1 < 0.85 || s.Deployed.F1 <= 0 || s.Deployed.F1 >= s.Whole.F1 {
		t.Errorf("got %+v", s)
	}
}

func TestExtractedFlowsScoreAsTheirCaptures(t *testing.T) {
	path, captures := filepath.Join(t.TempDir(), "model.json"), labelledCaptures(t, 1)
	succeed(t, "train", "tree", captures, "--packets", "4", "--no-fallback", "-o", path)
	table := scratchFile(t, "flows.csv", succeed(t, "features", captures, "--packets", "4", "--label", "folder", "--keys"))
	direct := evalJSON(t, path, captures)
	if share := direct.Whole.VerdictShare; direct.Whole.F1 < 0.85 || share < 0.5 || share > 0.95 {
		t.Errorf("got %+v", direct)
	}
	for _, data := range [][]string{{table}, {captures, "--flow-labels", table}} {
		if s := evalJSON(t, append([]string{path}, data...)...); s.Whole.F1 != direct.Whole.F1 || s.Deployed.F1 != direct.Deployed.F1 {
			t.Errorf("%q: got %+v, want %+v", data, s, direct)
		}
	}
}

func TestOldCapturesAndNewRowsTrainTogether(t *testing.T) {
	for _, flags := range [][]string{nil, {"--packets", "4"}} {
		path, shifted := filepath.Join(t.TempDir(), "model.json"), t.TempDir()
		if err := synthetic.Generate(synthetic.Options{Packets: 10_000, Shift: 1}).WriteFolders(shifted); err != nil {
			t.Fatal(err)
		}
		rows := succeed(t, append([]string{"features", shifted, "--label", "folder"}, flags...)...)
		table := scratchFile(t, "new.csv", strings.Replace(rows, "folder", "label", 1))
		train := append([]string{"train", "tree", "-o", path, labelledCaptures(t, 1)}, flags...)
		succeed(t, train...)
		before := evalJSON(t, path, table).Whole.F1
		succeed(t, slices.Insert(train, 5, table)...)
		if after := evalJSON(t, path, shifted).Whole.F1; after < before+0.1 {
			t.Errorf("%q: new rows take F1 from %v to %v", flags, before, after)
		}
	}
}

func TestTrainingRefusals(t *testing.T) {
	const content = "rate,label\n1,a\n2,b\n"
	table, output := scratchFile(t, "t.csv", content), filepath.Join(t.TempDir(), "model.json")
	for want, flags := range map[string][]string{
		"would replace an input":  {"-o", table},
		"would replace a capture": {"-o", filepath.Join(labelledCaptures(t, 1), "web", "web.pcap")},
		"name a file":             {"-o", t.TempDir()},
		"--hold-out":              {"-o", output, "--hold-out", "20"},
		`no class "c"`:            {"-o", output, "--class-weight", "c=2"},
		"named twice":             {"-o", output, "--features", "rate,label"},
		"1 to 32 packets":         {"-o", output, "--packets", "99"},
	} {
		var log bytes.Buffer
		if code := cli.Main(append([]string{"train", "tree", table}, flags...), nil, &log, &log); code == 0 || !strings.Contains(log.String(), want) {
			t.Errorf("%q exits with %d: %s", flags, code, &log)
		}
	}
	if kept, _ := os.ReadFile(table); string(kept) != content {
		t.Error("the input was changed")
	}
}

// printedTree reads a Graphviz export by its lines, apart from the importer.
type printedTree struct {
	tests    map[string][2]string
	classes  map[string]string
	children map[string][]string
}

func readPrinted(t *testing.T, path string) printedTree {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := printedTree{map[string][2]string{}, map[string]string{}, map[string][]string{}}
	for _, m := range regexp.MustCompile(`(?m)^(\d+) \[label="(?:(\w+) <= ([\d.]+))?.*class = (\d+)"`).FindAllStringSubmatch(string(text), -1) {
		p.tests[m[1]], p.classes[m[1]] = [2]string{m[2], m[3]}, m[4]
	}
	for _, m := range regexp.MustCompile(`(?m)^(\d+) -> (\d+)`).FindAllStringSubmatch(string(text), -1) {
		p.children[m[1]] = append(p.children[m[1]], m[2])
	}
	return p
}

func (p printedTree) test(node string) (string, float64) {
	threshold, _ := strconv.ParseFloat(p.tests[node][1], 64)
	return p.tests[node][0], threshold
}

func (p printedTree) classify(row map[string]float64) string {
	node := "0"
	for len(p.children[node]) > 0 {
		feature, threshold := p.test(node)
		if next := p.children[node]; row[feature] <= threshold {
			node = next[0]
		} else {
			node = next[1]
		}
	}
	return p.classes[node]
}

// probes appends, for each test under a node, rows that reach it at and beside its threshold.
func (p printedTree) probes(rows []map[string]float64, node string, row map[string]float64) []map[string]float64 {
	feature, threshold := p.test(node)
	if feature == "" {
		return rows
	}
	with := func(value float64) map[string]float64 {
		changed := maps.Clone(row)
		changed[feature] = value
		return changed
	}
	below, above := with(math.Floor(threshold)), with(math.Floor(threshold)+1)
	rows = append(rows, below, above, with(threshold), with(threshold+0.001))
	return p.probes(p.probes(rows, p.children[node][0], below), p.children[node][1], above)
}

func TestNetBeaconTreesReplayAsTheirFilesSay(t *testing.T) {
	for _, name := range []string{"packet", "flow-8"} {
		path, imported := shareddata.Path(t, "trees/netbeacon-"+name+".dot"), filepath.Join(t.TempDir(), "model.json")
		succeed(t, "import", path, "-o", imported)
		tree := readPrinted(t, path)
		var features []string
		for _, test := range tree.tests {
			if test[0] != "" && !slices.Contains(features, test[0]) {
				features = append(features, test[0])
			}
		}
		table, want := []string{strings.Join(features, ",")}, "index,class\n"
		for i, row := range tree.probes(nil, "0", map[string]float64{}) {
			var cells []string
			for _, feature := range features {
				cells = append(cells, fmt.Sprint(row[feature]))
			}
			table, want = append(table, strings.Join(cells, ",")), want+fmt.Sprintf("%d,%s\n", i, tree.classify(row))
		}
		if got := succeed(t, "replay", imported, scratchFile(t, "rows.csv", strings.Join(table, "\n"))); got != want || len(table) < 1500 {
			t.Errorf("%s: replay differs from the file on some of %d rows", name, len(table)-1)
		}
	}
}
