//go:build soak

package neural

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"coppice/model"
	"coppice/traffic"
	"coppice/train/cart"
)

// addTask labels each row by where its value lies among the given quantiles.
func addTask(d *traffic.Dataset, name string, values []float64, quantiles ...float64) {
	sorted := slices.Sorted(slices.Values(values))
	var edges []float64
	for _, q := range quantiles {
		edges = append(edges, stat.Quantile(q, stat.Empirical, sorted, nil))
	}
	var labels []int16
	for _, value := range values {
		labels = append(labels, int16(sort.SearchFloat64s(edges, value)))
	}
	d.Tasks, d.Labels = append(d.Tasks, model.Task{Name: name, Classes: model.NumberedClasses(len(edges) + 1)}), append(d.Labels, labels)
}

var fifths = []float64{0.2, 0.4, 0.6, 0.8}

// compareWithFewLabels keeps 100 labels of the first task, and all of the others.
func compareWithFewLabels(t *testing.T, d *traffic.Dataset) {
	const labelled = 100
	var multi, single, tree []float64
	for seed := range uint64(5) {
		training, heldOut := d.Split(0.2, seed)
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(training), func(i, j int) { training[i], training[j] = training[j], training[i] })
		all, few, test := d.Subset(training), d.Subset(training[:labelled]), d.Subset(heldOut)
		for row := labelled; row < all.Len(); row++ {
			all.Labels[0][row] = traffic.Missing
		}
		options := Options{Hidden: []int{14, 14}, Seed: seed, WholeOnly: true}
		result, err := MLP(t.Context(), Problem{Train: all, HeldOut: test}, options)
		check(t, err)
		multi = append(multi, result.Tasks[0].Quantised.Score(model.F1))

		few.Tasks, few.Labels = few.Tasks[:1], few.Labels[:1]
		result, err = MLP(t.Context(), Problem{Train: few, HeldOut: test}, options)
		check(t, err)
		single = append(single, result.Tasks[0].Quantised.Score(model.F1))

		m, err := cart.Train(t.Context(), few, cart.Options{MaxDepth: 6})
		check(t, err)
		tree = append(tree, tallies(m.Evaluate, result.Network.Heads, test)[0].Score(model.F1))
	}
	for name, scores := range map[string][]float64{"multi-task": multi, "single-task": single, "tree of depth 6": tree} {
		mean, deviation := stat.MeanStdDev(scores, nil)
		t.Logf("%s: macro F1 %.3f ± %.3f", name, mean, deviation)
		if mean < 1.5/float64(len(d.Tasks[0].Classes)) {
			t.Errorf("%s is hardly better than chance", name)
		}
	}
}

func TestSoakFewLabelsOnIoTSentinel(t *testing.T) {
	d := iotSentinel(t, nil, flowOf(4))
	var bytes, seconds []float64
	for _, flow := range d.Flows {
		bytes, seconds = append(bytes, float64(flow.Bytes)), append(seconds, flow.End.Sub(flow.Start).Seconds())
	}
	addTask(d, "size", bytes, 0.8)
	addTask(d, "duration", seconds, fifths...)
	compareWithFewLabels(t, d)
}

// TestSoakFewLabelsOnQUIC uses the thesis's features: statistics over the first 8, 16, 32 and 64 packets.
func TestSoakFewLabelsOnQUIC(t *testing.T) {
	flows := sharedTable(t, "sequences/quic-davis.csv.gz")
	number := func(row []string, name string) float64 {
		value, err := strconv.ParseFloat(row[flows.column(name)], 64)
		check(t, err)
		return value
	}
	var features []string
	for _, series := range []string{"len", "iat_us"} {
		for packets := 8; packets <= 64; packets *= 2 {
			for i, take := range []func([]float64) float64{floats.Min, floats.Max, floats.Sum} {
				features = append(features, fmt.Sprint(series, packets, []string{"min", "max", "sum"}[i]))
				flows = flows.with(features[len(features)-1], func(row []string) any {
					var values []float64
					for _, name := range SeriesNames([]string{series}, packets) {
						values = append(values, number(row, name))
					}
					return take(values)
				})
			}
		}
	}
	path := flows.save(t)
	d := trial{path, path, []string{"service"}, features}.problem(t).Train
	var bandwidth, duration, size []float64
	for i, row := range flows.rows {
		bandwidth, duration = append(bandwidth, number(row, "bandwidth")), append(duration, number(row, "duration"))
		size = append(size, bandwidth[i]*duration[i])
	}
	addTask(d, "bandwidth", bandwidth, fifths...)
	addTask(d, "duration", duration, fifths...)
	addTask(d, "size", size, 0.8)
	compareWithFewLabels(t, d)
}
