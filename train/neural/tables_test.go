//go:build soak

package neural

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"coppice/internal/shareddata"
	"coppice/model"
	"coppice/traffic"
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
	command := exec.Command("/usr/bin/python3", append(args, more...)...)
	command.Env, command.Stderr = append(os.Environ(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"), os.Stderr
	text, err := command.Output()
	check(t, err)
	check(t, json.Unmarshal(text, result))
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
