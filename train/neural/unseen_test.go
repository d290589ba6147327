//go:build soak

package neural

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"

	"coppice/model"
)

// mostUnseen is the most flows of one unseen device in a test.
const mostUnseen = 700

// unseenFigures holds an F1 for each choice of known devices and each other device,
// and an accuracy on the known devices for each choice.
type unseenFigures struct {
	ours, forest, neighbour, accuracy, forestAccuracy []float64
}

// judgeUnseen trains on three devices at a time, taking every so many choices.
func judgeUnseen(t *testing.T, flows table, label string, features []string, every int) (f unseenFigures) {
	column, counts := flows.column(label), map[string]int{}
	for _, row := range flows.rows {
		counts[row[column]]++
	}
	devices := slices.Sorted(maps.Keys(counts))
	for number, choice := range combin.Combinations(len(devices), 3) {
		if number%every != 0 {
			continue
		}
		known := func(device string) bool { return slices.Contains(choice, slices.Index(devices, device)) }
		train, test := flows.where(func(row []string) bool { return known(row[column]) }).split(0.6, 0)
		taken := map[string]int{}
		test.rows = append(test.rows, flows.where(func(row []string) bool {
			taken[row[column]]++
			return !known(row[column]) && taken[row[column]] <= mostUnseen
		}).rows...)
		flags := f.run(t, trial{train.save(t), test.save(t), []string{label}, features})
		for _, unseen := range slices.DeleteFunc(slices.Clone(devices), known) {
			for i, scores := range []*[]float64{&f.ours, &f.forest, &f.neighbour} {
				tally := model.NewTally(2)
				for index, row := range test.rows {
					if known(row[column]) || row[column] == unseen {
						tally.Add(count(row[column] == unseen), count(flags[i][index]), 1)
					}
				}
				*scores = append(*scores, tally.Score(model.F1))
			}
		}
	}
	t.Logf("F1 of flagging the unseen in %d tests, mean and worst: ours %.4f %.4f, forest %.4f %.4f, nearest neighbour %.4f %.4f", len(f.ours),
		stat.Mean(f.ours, nil), slices.Min(f.ours), stat.Mean(f.forest, nil), slices.Min(f.forest), stat.Mean(f.neighbour, nil), slices.Min(f.neighbour))
	t.Logf("accuracy on known devices: ours %.4f, forest %.4f", stat.Mean(f.accuracy, nil), stat.Mean(f.forestAccuracy, nil))
	return f
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// run returns the test rows that our model, the forest and the nearest neighbour flag.
func (f *unseenFigures) run(t *testing.T, r trial) [3][]bool {
	p := r.problem(t)
	test, classes := p.HeldOut, len(p.Train.Tasks[0].Classes)
	p.HeldOut = test.Subset(nil)
	result, err := Novelty(t.Context(), p, Options{WholeOnly: true}, NoveltyOptions{})
	check(t, err)
	var flags []bool
	known, answer := model.NewTally(classes+1), []int{0}
	for index, label := range test.Labels[0] {
		result.Network.Evaluate(test.Row(index, nil), answer)
		if flags = append(flags, answer[0] == classes); int(label) < classes {
			known.Add(int(label), answer[0], 1)
		}
	}
	var peer struct {
		Accuracy  float64 `json:"forest_accuracy"`
		Forest    []bool  `json:"forest_flags"`
		Neighbour []bool  `json:"neighbour_flags"`
	}
	r.peer(t, &peer, "novelty")
	f.accuracy, f.forestAccuracy = append(f.accuracy, known.Score(model.Accuracy)), append(f.forestAccuracy, peer.Accuracy)
	return [3][]bool{flags, peer.Forest, peer.Neighbour}
}

func TestSoakNoveltyOnUNSWIoT(t *testing.T) {
	flows := sharedTable(t, "flows/unsw-iot.csv.gz")
	f := judgeUnseen(t, flows, "label", flows.header[:17], 1)
	if stat.Mean(f.ours, nil) < 0.93 || stat.Mean(f.accuracy, nil) < stat.Mean(f.forestAccuracy, nil)-0.04 {
		t.Error("the goal is a mean F1 of 0.93, and accuracy within 4 points of the forest's")
	}
}

// TestSoakNoveltyOnIoTSentinel takes every 7th of the 286 choices of three devices.
func TestSoakNoveltyOnIoTSentinel(t *testing.T) {
	d := iotSentinel(t, nil, flowOf(4))
	var flows table
	for _, feature := range d.Features {
		flows.header = append(flows.header, "of_"+feature.Name)
	}
	features := slices.Clone(flows.header)
	flows.header = append(flows.header, "device")
	for row, label := range d.Labels[0] {
		flows.rows = append(flows.rows, append(strings.Fields(strings.Trim(fmt.Sprint(d.Row(row, nil)), "[]")), d.Tasks[0].Classes[label]))
	}
	if f := judgeUnseen(t, flows, "device", features, 7); stat.Mean(f.ours, nil) < stat.Mean(f.forest, nil)/2 {
		t.Error("not half as good as the forest's confidence")
	}
}
