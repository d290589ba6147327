package neural

import (
	"slices"

	"coppice/model"
	"coppice/traffic"
)

// TaskReport compares a task's float and quantised answers on held-out examples.
type TaskReport struct {
	Float, Quantised model.Tally
	// Mismatch is the share of examples whose class changes when the final float
	// weights are rounded, and Bound what noise analysis allows for it.
	Mismatch, Bound float64
}

// tallies scores an evaluator for each task.
func tallies(evaluate func(row []uint32, classes []int), heads []int, examples *traffic.Dataset) []model.Tally {
	var row []uint32
	return tallyAnswers(func(index int, classes []int) {
		row = examples.Row(index, row)
		evaluate(row, classes)
	}, heads, examples)
}

func tallyAnswers(answer func(index int, classes []int), heads []int, examples *traffic.Dataset) []model.Tally {
	result, classes := make([]model.Tally, len(heads)), make([]int, len(heads))
	for task, count := range heads {
		result[task] = model.NewTally(count)
	}
	for index := range examples.Len() {
		answer(index, classes)
		for task, class := range classes {
			if label := examples.Labels[task][index]; label != traffic.Missing {
				result[task].Add(int(label), class, 1)
			}
		}
	}
	return result
}

// meanQuality averages each metric over the tasks that have held-out labels.
func meanQuality(tasks []model.Tally) map[model.Metric]float64 {
	tasks = slices.DeleteFunc(tasks, func(t model.Tally) bool { return slices.Max(t.Actual) == 0 })
	if len(tasks) == 0 {
		return nil
	}
	quality := map[model.Metric]float64{}
	for _, metric := range []model.Metric{model.F1, model.Accuracy, model.Precision, model.Recall} {
		for _, tally := range tasks {
			quality[metric] += tally.Score(metric)
		}
		quality[metric] /= float64(len(tasks))
	}
	return quality
}

// winners gives each task's class for the only example of a pass.
func (p *pass) winners(heads, classes []int) {
	scores := p.output().Data
	for task, count := range heads {
		classes[task], scores = slices.Index(scores, slices.Max(scores[:count])), scores[count:]
	}
}

func (t *trainer) report(rounded *model.Network, tuned *network) []TaskReport {
	set := newLevelSet(t.HeldOut, t.inputs)
	float := newPass(t.net, set.inputs, 1)
	floats := tallyAnswers(func(index int, classes []int) {
		float.forward(set, []int{index})
		float.winners(t.classes(), classes)
	}, t.classes(), t.HeldOut)
	reports := mismatches(rounded, tuned, set, t.HeldOut)
	for task, tally := range tallies(rounded.Evaluate, t.classes(), t.HeldOut) {
		reports[task].Float, reports[task].Quantised = floats[task], tally
	}
	return reports
}

// mismatchRows is how many examples estimate the mismatch and its bound.
const mismatchRows = 2000

func mismatches(rounded *model.Network, net *network, set *levelSet, examples *traffic.Dataset) []TaskReport {
	heads, rows := rounded.Heads, spread(set.len(), mismatchRows)
	reports, before, after := make([]TaskReport, len(heads)), make([]int, len(heads)), make([]int, len(heads))
	p := newPass(net, set.inputs, 1)
	for _, row := range rows {
		p.forward(set, []int{row})
		p.winners(heads, before)
		rounded.Evaluate(examples.Row(row, nil), after)
		first := 0
		for task, count := range heads {
			if before[task] != after[task] {
				reports[task].Mismatch += 1 / float64(len(rows))
			}
			reports[task].Bound += p.flipChance(first, count, first+before[task]) / float64(len(rows))
			first += count
		}
	}
	return reports
}

// flipChance bounds the chance that rounding lets a rival pass the winner. Each
// rounding is uniform noise of variance step²/12; to first order these add up in
// the gap between two scores, and Chebyshev's inequality bounds one side of that.
func (p *pass) flipChance(first, count, winner int) float64 {
	chance := 0.0
	for rival := first; rival < first+count; rival++ {
		if rival == winner {
			continue
		}
		gap := p.output().Data[winner] - p.output().Data[rival]
		if gap == 0 {
			return 1
		}
		slope := p.outputSlope().Data
		clear(slope)
		slope[winner], slope[rival] = 1, -1
		chance += p.squaredNoise() / (24 * gap * gap)
	}
	return min(chance, 1)
}

// squaredNoise sums (step × gradient)² over all levels and weights.
func (p *pass) squaredNoise() float64 {
	total := 0.0
	add := func(step, slope float64) { total += step * step * slope * slope }
	p.onSlope = func(index int, slope matrix) {
		if steps := p.net.layers[index].step; steps != nil {
			for i, value := range slope.Data {
				add(steps[i%len(steps)], value)
			}
		}
	}
	p.backward()
	for index, l := range p.net.layers {
		steps := p.net.inputSteps(index)
		for j := range l.neurons() {
			unit := weightUnit(l.weights.row(j), steps, p.net.weightBits)
			for i, slope := range p.weightSlopes[index].row(j) {
				add(unit/steps[i], slope)
			}
		}
	}
	return total
}
