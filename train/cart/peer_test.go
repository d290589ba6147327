package cart_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/traffic"
	"coppice/train/cart"
	"coppice/train/scikit/scikittest"
	"coppice/train/score"
)

func peer(b *testing.B, tables ...string) (figures map[string]float64) {
	must(b, json.Unmarshal(scikittest.Run(b, append([]string{"testdata/peer.py"}, tables...)...), &figures))
	return figures
}

// writeTable writes rows whose last value is the label.
func writeTable(b *testing.B, features []model.Feature, rows int, row func(i int) []float64) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "table.csv"))
	must(b, err)
	var line []byte
	for _, feature := range features {
		line = fmt.Append(line, feature.Name, ",")
	}
	line = append(line, "label,"...)
	out := bufio.NewWriter(file)
	for i := 0; i <= rows; i++ {
		line[len(line)-1] = '\n'
		_, _ = out.Write(line) // Flush reports it
		if line = line[:0]; i < rows {
			for _, value := range row(i) {
				line = append(strconv.AppendFloat(line, value, 'f', -1, 64), ',')
			}
		}
	}
	must(b, out.Flush())
	must(b, file.Close())
	return file.Name()
}

// realTable writes some rows with their exact values.
func realTable(b *testing.B, d *traffic.Dataset, exact [][]float64, rows []int32) string {
	return writeTable(b, d.Features, len(rows), func(i int) []float64 {
		return append(exact[rows[i]][:len(d.Features):len(d.Features)], float64(d.Labels[0][rows[i]]))
	})
}

// BenchmarkQualityBesideScikit scores both trainers on the rows that Coppice holds out, over five seeds.
// scikit-learn has its depth chosen on those rows, as Coppice has its pruning. For the blind
// scores Coppice gets only the training rows, and must hold out a part of those in turn.
func BenchmarkQualityBesideScikit(b *testing.B) {
	const unsw, splits = "dur,spkts,dpkts,sbytes,dbytes,sttl,dttl,smean,dmean,ct_src_ltm,ct_dst_ltm", 5
	for _, set := range [][3]string{{"unsw-nb15", "label", unsw}, {"unsw-nb15", "attack_cat", unsw}, {"iscx-nonvpn", "class1", ""}} {
		b.Run(set[0]+"/"+set[1], func(b *testing.B) {
			path := shareddata.Path(b, "flows/"+set[0]+".csv.gz")
			d, err := traffic.Read(traffic.Input{Paths: []string{path}, Labels: set[1:2]},
				traffic.Selection{Features: strings.FieldsFunc(set[2], func(r rune) bool { return r == ',' })})
			must(b, err)
			d, exact := distinctRows(b, d, path)
			sums := map[string]float64{}
			for seed := range uint64(splits) {
				trainingRows, testRows := d.Split(cart.DefaultHoldOut, seed)
				training, test := realTable(b, d, exact, trainingRows), realTable(b, d, exact, testRows)
				m, err := cart.Train(b.Context(), d, cart.Options{HoldOut: cart.DefaultHoldOut, Seed: seed})
				must(b, err)
				heldOut, _ := score.Model(m, d.Subset(testRows))
				blind, theirs := trainAndTest(b, training, test), peer(b, training, test)
				for name, figure := range map[string]float64{
					"f1": heldOut[0].F1, "weighted-f1": heldOut[0].WeightedF1, "blind-f1": blind.F1, "blind-weighted-f1": blind.WeightedF1,
					"scikit-f1": theirs["f1"], "scikit-weighted-f1": theirs["weighted_f1"],
				} {
					sums[name] += figure
				}
			}
			for name, sum := range sums {
				b.ReportMetric(sum/splits, name)
			}
		})
	}
}

func trainAndTest(b *testing.B, training, test string) score.Task {
	labels := []string{"label"}
	d, err := traffic.Read(traffic.Input{Paths: []string{training}, Labels: labels}, traffic.Selection{})
	must(b, err)
	m, err := cart.Train(b.Context(), d, cart.Options{HoldOut: cart.DefaultHoldOut})
	must(b, err)
	d, err = traffic.ReadFor(m, traffic.Input{Paths: []string{test}, Labels: labels})
	must(b, err)
	tasks, _ := score.Model(m, d)
	return tasks[0]
}

// distinctRows drops the rows that repeat another in all but their id, and returns the others' features as the file has them.
func distinctRows(b *testing.B, d *traffic.Dataset, path string) (*traffic.Dataset, [][]float64) {
	text, err := exec.Command("gzip", "-dc", path).Output()
	must(b, err)
	lines := strings.Fields(string(text))
	places := map[string]int{}
	for i, name := range strings.Split(lines[0], ",") {
		places[name] = i
	}
	var rows []int32
	var exact [][]float64
	seen := map[string]bool{}
	for row, line := range lines[1:] {
		cells := strings.Split(line, ",")
		if strings.Contains(lines[0], "id,dur") {
			_, line, _ = strings.Cut(line, ",")
		}
		if seen[line] {
			continue
		}
		values := make([]float64, len(d.Features))
		for i, feature := range d.Features {
			values[i], err = strconv.ParseFloat(cells[places[feature.Name]], 64)
			must(b, err)
		}
		seen[line], rows, exact = true, append(rows, int32(row)), append(exact, values)
	}
	return d.Subset(rows), exact
}

// dryadRows draws rows of the eight header features that reach the leaves of Dryad's tree as often as its packets did.
func dryadRows(b *testing.B) ([]model.Feature, func(int) []float64) {
	m, err := model.Load(shareddata.Path(b, shareddata.DryadTree))
	must(b, err)
	tree, random := m.Tree, rand.New(rand.NewPCG(1, 1))
	weight := func(at int32) float64 { return tree.CountsAt(at)[0] + tree.CountsAt(at)[1] }
	return m.Features, func(int) []float64 {
		var low, high [8]uint32
		for i, feature := range m.Features {
			high[i] = feature.Max()
		}
		high[0] = 1500
		at := int32(0)
		for node := tree.Nodes[0]; !node.IsLeaf(); node = tree.Nodes[at] {
			if random.Float64()*weight(at) < weight(node.Left) {
				at, high[node.Feature] = node.Left, node.Threshold
			} else {
				at, low[node.Feature] = node.Right, node.Threshold+1
			}
		}
		row := make([]float64, len(low)+1)
		for i := range low {
			row[i] = float64(low[i] + random.Uint32N(max(high[i], low[i])-low[i]+1))
		}
		if random.Float64()*weight(at) < tree.CountsAt(at)[1] {
			row[len(low)] = 1
		}
		return row
	}
}

// BenchmarkSpeedBesideScikit grows whole trees on all rows of the same file. It compares
// fit with fit, and the whole command with NumPy's load plus the fit.
func BenchmarkSpeedBesideScikit(b *testing.B) {
	program := filepath.Join(b.TempDir(), "coppice")
	must(b, exec.Command("go", "build", "-o", program, "coppice/cmd/coppice").Run())
	for _, rows := range []int{1_000_000, 7_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			features, row := dryadRows(b)
			table := writeTable(b, features, rows, row)
			command := exec.Command(program, "train", "tree", table, "--hold-out", "0", "-o", table+".json")
			start := time.Now()
			output, err := command.CombinedOutput()
			if err != nil {
				b.Fatalf("%v: %s", err, output)
			}
			seconds, state := time.Since(start).Seconds(), command.ProcessState
			b.ReportMetric(seconds, "command-s")
			b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), "command-cpu-s")
			b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss)/1e3, "peak-MB")
			theirs := peer(b, table)
			for name, figure := range theirs {
				b.ReportMetric(figure, "scikit-"+name)
			}
			d, err := traffic.Read(traffic.Input{Paths: []string{table}, Labels: []string{"label"}}, traffic.Selection{})
			must(b, err)
			start = time.Now()
			_, err = cart.Fit(b.Context(), d, cart.Options{})
			must(b, err)
			fit := time.Since(start).Seconds()
			b.ReportMetric(fit, "fit-s")
			b.ReportMetric(theirs["fit_s"]/fit, "fit-times-faster")
			b.ReportMetric((theirs["load_s"]+theirs["fit_s"])/seconds, "command-times-faster")
		})
	}
}
