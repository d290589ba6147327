package cli

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"coppice/agent/drift"
	"coppice/internal/shareddata"
)

func (b bench) windows(args ...string) (windows []drift.Window, alarms []int) {
	b.Helper()
	out, _ := b.exits(0, append([]string{"drift", "--json"}, args...)...)
	for line := range strings.Lines(out) {
		window, err := drift.DecodeWindow([]byte(line))
		b.must(err)
		if windows = append(windows, window); window.Drift {
			alarms = append(alarms, window.Index)
		}
	}
	return windows, alarms
}

// trainOnHead trains a tree on a table's first 1,000 rows.
func (b bench) trainOnHead(table, features string) string {
	path := filepath.Join(b.dir, "model.json")
	head := b.file("head.csv", strings.Join(strings.SplitAfter(table, "\n")[:1001], ""))
	b.exits(0, "train", "tree", head, "--label", "label", "--features", features, "-o", path)
	return path
}

// thesisStream returns the stream of the thesis's figure 6.2, and a model of its beginning.
func (b bench) thesisStream() (model, stream string) {
	stream = shareddata.Path(b, "flows/cicids2017-drift.csv.gz")
	file, err := os.Open(stream)
	b.must(err)
	defer func() { b.must(file.Close()) }()
	unpacked, err := gzip.NewReader(file)
	b.must(err)
	table, err := io.ReadAll(unpacked)
	b.must(err)
	const features = "flow iat min,flow iat max,flow iat mean,min packet length,max packet length,packet length mean,flow duration"
	return b.trainOnHead(string(table), features), stream
}

// figure62 gives, by bins, the distances at the six changes, the largest elsewhere and the number of alarms.
var figure62 = map[string][]float64{
	"3": {108, 144, 188, 340, 210, 206, 124, 3}, "5": {164, 194, 260, 344, 228, 246, 134, 4},
	"8": {218, 238, 288, 350, 252, 252, 160, 6}, "12": {344, 256, 356, 358, 272, 250, 160, 6},
}

func (b bench) checkFigure62(model, stream, bins string, more ...string) {
	windows, alarms := b.windows(append([]string{model, stream, "--thesis", "--window", "100", "--bins", bins}, more...)...)
	var got []float64
	elsewhere := 0.0
	for i, window := range windows {
		if i > 0 && i%10 == 0 {
			got = append(got, window.Distance)
		} else {
			elsewhere = max(elsewhere, window.Distance)
		}
	}
	if got = append(got, elsewhere, float64(len(alarms))); !slices.Equal(got, figure62[bins]) {
		b.Errorf("%s bins: got %v, want %v", bins, got, figure62[bins])
	}
}

func TestDriftOnTheThesisStream(t *testing.T) {
	b := newBench(t)
	model, stream := b.thesisStream()
	for bins := range figure62 {
		b.checkFigure62(model, stream, bins)
	}
	if windows, alarms := b.windows(model, stream, "--window", "100"); len(windows) != 70 || !slices.Equal(alarms, []int{10, 20, 30, 40, 50, 60}) {
		t.Errorf("the default detector raised alarms in %v of %d windows", alarms, len(windows))
	}
}

func TestDriftFindsTheSlowShiftThatTheThesisMisses(t *testing.T) {
	b, random := newBench(t), rand.New(rand.NewPCG(1, 1))
	var table strings.Builder
	table.WriteString("a,b,c,d,e,f,g,label\n")
	for row := range 7000 {
		// From window 10 to window 60, every feature moves by two standard deviations.
		shift := 2 * min(max(float64(row-1000)/5000, 0), 1)
		for range 7 {
			fmt.Fprintf(&table, "%.3f,", shift+random.NormFloat64())
		}
		fmt.Fprintln(&table, row%2)
	}
	model, stream := b.trainOnHead(table.String(), "a,b,c,d,e,f,g"), b.file("stream.csv", table.String())
	_, missed := b.windows(model, stream, "--window", "100", "--thesis")
	_, found := b.windows(model, stream, "--window", "100")
	t.Log("the default detector's alarms:", found)
	if len(missed) > 0 || len(found) != 1 || found[0] < 10 || found[0] >= 60 {
		t.Errorf("the thesis's detector raised alarms in %v, and the default one in %v", missed, found)
	}
}

func TestDriftRefusesWhatCannotWork(t *testing.T) {
	b := newBench(t)
	_, model := b.synModel(synFlag, "data", "open")
	capture := b.synCapture()
	for _, args := range [][]string{{model}, {model, capture, "--window", "0"}, {model, capture, "--min-change", "7"}, {model, capture, "--html", model}} {
		b.exits(exitMisuse, append([]string{"drift"}, args...)...)
	}
	page := filepath.Join(b.dir, "report.html")
	if out, _ := b.exits(0, "drift", model, capture, "--html", page); !strings.Contains(out, "no verdict") {
		t.Errorf("three packets gave %s", out)
	}
	_, err := os.Stat(page)
	b.must(err)
}

func TestAModelsOwnCaptureShowsNoDriftUntilItsFlowsDieOut(t *testing.T) {
	b := newBench(t)
	at := func(name string) string { return filepath.Join(b.dir, name) }
	b.exits(0, "generate", at("captures"), "--mixed", at("traffic.pcap"), "--packets", "40000")
	b.exits(0, "train", "tree", at("captures"), "-o", at("model.json"))
	if windows, alarms := b.windows(at("model.json"), at("traffic.pcap")); len(alarms) > 0 && alarms[0] < len(windows)-1 {
		t.Errorf("alarms in windows %v of %d", alarms, len(windows))
	}
}
