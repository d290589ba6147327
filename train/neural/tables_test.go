//go:build soak || conformance

package neural

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/traffic"
	"coppice/train/scikit/scikittest"
)

// table is a data set as text, so that the trainer and its peers start from the same files.
type table struct {
	header []string
	rows   [][]string
}

func sharedTable(t *testing.T, name string) table {
	file, err := os.Open(shareddata.Path(t, name))
	check(t, err)
	defer func() { _ = file.Close() }()
	text, err := gzip.NewReader(file)
	check(t, err)
	rows, err := csv.NewReader(text).ReadAll()
	check(t, err)
	return table{rows[0], rows[1:]}
}

func (b table) column(name string) int { return slices.Index(b.header, name) }

func (b table) where(keep func(row []string) bool) table {
	return table{b.header, slices.DeleteFunc(slices.Clone(b.rows), func(row []string) bool { return !keep(row) })}
}

func (b table) split(share float64, seed uint64) (train, test table) {
	rows := slices.Clone(b.rows)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	cut := int(share * float64(len(rows)))
	return table{b.header, rows[:cut:cut]}, table{b.header, rows[cut:]}
}

func (b table) save(t *testing.T) string {
	var text strings.Builder
	check(t, csv.NewWriter(&text).WriteAll(append([][]string{b.header}, b.rows...)))
	path := filepath.Join(t.TempDir(), "table.csv")
	check(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

// trial is a training and a test table on disk.
type trial struct {
	train, test      string
	labels, features []string
}

func (r trial) problem(t *testing.T) Problem {
	train, err := traffic.Read(traffic.Input{Paths: []string{r.train}, Labels: r.labels}, traffic.Selection{Features: r.features})
	check(t, err)
	return Problem{Train: train, HeldOut: r.read(t, train.NewModel())}
}

func (r trial) read(t *testing.T, m *model.Model) *traffic.Dataset {
	test, err := traffic.ReadFor(m, traffic.Input{Paths: []string{r.test}, Labels: r.labels})
	check(t, err)
	return test
}

func (r trial) peer(t *testing.T, result any, kind string, more ...string) {
	args := []string{"testdata/peers.py", kind, r.train, r.test, r.labels[0], strings.Join(r.features, ",")}
	t.Setenv("OMP_NUM_THREADS", "1")
	t.Setenv("OPENBLAS_NUM_THREADS", "1")
	check(t, json.Unmarshal(scikittest.Run(t, append(args, more...)...), result))
}

func series(packets int) []string {
	var names []string
	for packet := 1; packet <= packets; packet++ {
		names = append(names, fmt.Sprint("iat_us_", packet), fmt.Sprint("len_", packet))
	}
	return names
}

func doh(t *testing.T, packets int) trial {
	return trial{sharedTable(t, "sequences/doh-train.csv.gz").save(t), sharedTable(t, "sequences/doh-test.csv.gz").save(t), []string{"label"}, series(packets)}
}

// weightedF1 is the measure of the published baselines.
func weightedF1(tally model.Tally) float64 {
	var sum, total float64
	for class, actual := range tally.Actual {
		sum, total = sum+actual*tally.OfClass(model.F1, class), total+actual
	}
	return sum / total
}

func cpuSeconds(t *testing.T) float64 {
	var usage syscall.Rusage
	check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// with adds a column.
func (b table) with(name string, value func(row []string) any) table {
	wider := table{header: append(slices.Clip(b.header), name)}
	for _, row := range b.rows {
		wider.rows = append(wider.rows, append(slices.Clip(row), fmt.Sprint(value(row))))
	}
	return wider
}

// unswNB15 has no repeated rows.
func unswNB15(t *testing.T) table {
	seen := map[string]bool{}
	return sharedTable(t, "flows/unsw-nb15.csv.gz").where(func(row []string) bool {
		key := strings.Join(row[1:], ",")
		repeated := seen[key]
		seen[key] = true
		return !repeated
	})
}

func (b table) trial(t *testing.T, labels, features string) trial {
	train, test := b.split(0.8, 0)
	return trial{train.save(t), test.save(t), strings.Split(labels, ","), strings.Split(features, ",")}
}

const unswFeatures = "dur,spkts,dpkts,sbytes,dbytes,sttl,dttl,smean,dmean,ct_src_ltm,ct_dst_ltm"

func flowOf(packets int) *model.Flow {
	return &model.Flow{Packets: packets, TimeoutMS: int(model.DefaultFlowTimeout.Milliseconds())}
}

func readCaptures(t *testing.T, folder string, features []string, flow *model.Flow) *traffic.Dataset {
	d, err := traffic.Read(traffic.Input{Paths: []string{folder}, Labels: []string{traffic.ByFolder}}, traffic.Selection{Features: features, Flow: flow, Fallback: true})
	check(t, err)
	return d
}

func iotSentinel(t *testing.T, features []string, flow *model.Flow) *traffic.Dataset {
	return readCaptures(t, shareddata.Path(t, "captures/iot-sentinel"), features, flow)
}

// benignAndAttack sets the IoT devices' flows against those of the two floods, as series of 5 packets.
func benignAndAttack(t *testing.T, early int) *traffic.Dataset {
	folder := t.TempDir()
	for class, pattern := range map[string]string{"0-benign": "iot-sentinel/*/*", "1-attack": "*.pcap.gz"} {
		paths, err := filepath.Glob(filepath.Join(shareddata.Path(t, "captures"), pattern))
		check(t, err)
		check(t, os.Mkdir(filepath.Join(folder, class), 0o700))
		for i, path := range paths {
			check(t, os.Symlink(path, filepath.Join(folder, class, fmt.Sprint(i, ".pcap.gz"))))
		}
	}
	flow := flowOf(5)
	flow.Early = early
	d := readCaptures(t, folder, SeriesNames([]string{"length", "direction"}, 5), flow)
	_, err := KeepSeries(d, 5)
	check(t, err)
	return d
}

func splitProblem(d *traffic.Dataset, seed uint64) Problem {
	training, heldOut := d.Split(0.2, seed)
	return Problem{Train: d.Subset(training), HeldOut: d.Subset(heldOut), Channels: 2}
}
