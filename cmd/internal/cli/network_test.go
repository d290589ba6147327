package cli_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"coppice/cmd/internal/cli"
)

// seriesTable has a class in each third of len_2, and a second label that most rows lack.
func seriesTable(t *testing.T) string {
	text := "kind,long,len_1,len_2,len_3,len_4,len_5\n"
	for row := range 300 {
		kind, long := row%3, ""
		if row%4 == 0 {
			long = fmt.Sprint(kind == 2)
		}
		text += fmt.Sprintf("%c,%s,%d,%d,%d,60,%d\n", 'a'+kind, long, 40+row%7, 100+500*kind+row%50, 40+row%11, 40+row%13)
	}
	return scratchFile(t, "series.csv", text)
}

func TestEveryKindOfNetworkTrainsAndReplays(t *testing.T) {
	table := seriesTable(t)
	for kind, labels := range map[string]string{"mlp": "kind,long", "cnn": "kind,long", "cascade": "kind", "novelty": "kind"} {
		path := filepath.Join(t.TempDir(), "model.json")
		succeed(t, "train", kind, table, "--label", labels, "--features", "len_1,len_2,len_3,len_4,len_5", "--hidden", "6", "--epochs", "200", "--no-narrower", "-o", path)
		right, lines := 0, strings.Split(strings.TrimSpace(succeed(t, "replay", path, table, "--chip", "tofino2")), "\n")[1:]
		for row, line := range lines {
			if strings.HasPrefix(line, fmt.Sprintf("%d,%c", row, 'a'+row%3)) {
				right++
			}
		}
		if right < 280 {
			t.Errorf("%s: the switch gets %d of %d rows right", kind, right, len(lines))
		}
		if report := succeed(t, "eval", path, table, "--chip", "bmv2"); strings.Contains(report, "Calibration error") != (kind == "cascade") {
			t.Errorf("%s: eval prints\n%s", kind, report)
		}
	}
}

func TestEveryKindOfNetworkFromCaptures(t *testing.T) {
	path, captures := filepath.Join(t.TempDir(), "model.json"), labelledCaptures(t, 1)
	for _, kind := range []string{"mlp", "cnn", "cascade", "novelty"} {
		succeed(t, "train", kind, captures, "--packets", "4", "--epochs", "60", "--no-narrower", "-o", path)
		if s := evalJSON(t, path, captures, "--chip", "bmv2"); s.Whole.F1 < 0.6 || s.Deployed.F1 != s.Whole.F1 {
			t.Errorf("%s: got %+v", kind, s)
		}
	}
}

func TestImportONNXAndMisuse(t *testing.T) {
	const exported = "../../../train/onnx/testdata/"
	path, table := filepath.Join(t.TempDir(), "model.json"), seriesTable(t)
	succeed(t, "import", exported+"float.onnx", "--features", "a,b,c", "--data", exported+"rows.csv", "-o", path)
	if s := evalJSON(t, path, exported+"rows.csv", "--label", "float_kind,float_large"); s.Deployed.F1 < 0.95 {
		t.Errorf("got %+v", s)
	}
	for want, args := range map[string][]string{
		"--features and --data": {"import", exported + "float.onnx"},
		"2 loss weights":        {"train", "mlp", table, "--label", "kind", "--loss-weights", "1,2"},
		"early verdict":         {"train", "cascade", table, "--label", "kind", "--early", "5"},
		"one task":              {"train", "novelty", table, "--label", "kind,long"},
	} {
		var out, log bytes.Buffer
		if code := cli.Main(append(args, "-o", path), nil, &out, &log); code != 2 || !strings.Contains(log.String(), want) {
			t.Errorf("%q exits with %d: %s", args, code, &log)
		}
	}
}
