package neural

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"coppice/model"
	"coppice/traffic"
)

// NoveltyOptions shapes the space in which classes are told apart. Zero values are defaults.
type NoveltyOptions struct {
	// Axes is the number of the encoder's outputs.
	Axes int
	// Percentile is the percentage of a class's examples that its radius holds.
	Percentile float64
}

const maxAxes = 32

var noveltyInputs = inputShape{rankShare: 0.3, margin: 1}

// Novelty trains an encoder that draws each class together and pushes other classes,
// and made-up strangers, away. The network has one class more than the problem: unknown.
func Novelty(ctx context.Context, p Problem, o Options, v NoveltyOptions) (*Result, error) {
	if err := o.settle(p, 16); err != nil {
		return nil, err
	}
	if err := v.settle(p); err != nil {
		return nil, err
	}
	o.AfterTraining = true
	t, classes := newTrainer(p, o, false, noveltyInputs), p.classes()[0]
	known := t.set
	t.set = newLevelSet(t.withStrangers(p.Train, p.Train.Len(), t.random(5)), t.inputs)
	// Scored on known classes alone, a form that never says unknown would rank first.
	t.HeldOut = t.withStrangers(p.HeldOut, p.HeldOut.Len()/classes, t.random(6))
	t.addOutputs(v.Axes)
	t.goal = func() objective { return newEmbedding(t.set.labels[0], classes, v.Axes).objective }
	t.prepare = func(net *network) { net.clampOutputs(known) }
	t.round = func(net *network, sumBits int) *model.Network {
		rounded, _ := net.quantise(t.inputs, sumBits, nil, nil)
		rounded.Heads = []int{classes + 1}
		rounded.Novelty = v.centroids(scoreAll(rounded, p.Train), classes)
		return rounded
	}
	rounded, _, err := t.run(ctx)
	return &Result{Network: rounded}, err
}

func (v *NoveltyOptions) settle(p Problem) error {
	v.Axes, v.Percentile = cmp.Or(v.Axes, 4), cmp.Or(v.Percentile, 98)
	switch {
	case len(p.classes()) != 1:
		return badOption("a novelty model has one task")
	case p.classes()[0] >= model.MaxClasses:
		return badOption("a novelty model knows at most %d classes", model.MaxClasses-1)
	case v.Axes < 1 || v.Axes > maxAxes:
		return badOption("an encoder has 1 to %d axes, not %d", maxAxes, v.Axes)
	case !(v.Percentile >= 50 && v.Percentile <= 100):
		return badOption("the percentile is from 50 to 100, not %v", v.Percentile)
	}
	return nil
}

// withStrangers adds examples of no class: real ones with some values replaced by
// another example's, or by any level's. An encoder that has seen only known classes
// learns to ignore whatever does not part them, and maps new classes onto old.
func (t *trainer) withStrangers(known *traffic.Dataset, count int, random *rand.Rand) *traffic.Dataset {
	all := &traffic.Dataset{Labels: [][]int16{append(slices.Clip(known.Labels[0]), slices.Repeat([]int16{int16(t.classes()[0])}, count)...)}}
	for _, column := range known.Columns {
		all.Columns = append(all.Columns, slices.Clip(column))
	}
	var row []uint32
	for range count {
		row = known.Row(random.IntN(known.Len()), row)
		share, anyLevel := 0.1+0.5*random.Float64(), random.IntN(2) == 0
		for _, i := range random.Perm(len(row))[:int(math.Ceil(share*float64(len(row))))] {
			row[i] = known.Columns[i][random.IntN(known.Len())]
			if edges := t.inputs[i].Edges; anyLevel && len(edges) > 0 {
				row[i] = edges[random.IntN(len(edges))]
			}
		}
		for i, value := range row {
			all.Columns[i] = append(all.Columns[i], value)
		}
	}
	return all
}

// clampOutputs turns the encoder's outputs into levels of one step, with the known
// examples in the middle and room around them for what is unknown.
func (n *network) clampOutputs(known *levelSet) {
	output, l := n.run(known, spread(known.len(), calibrationRows)).output(), n.last()
	middles, widest := make([]float64, l.neurons()), 0.0
	for axis := range middles {
		values := output.row(axis)
		slices.Sort(values)
		low, high := values[len(values)/200], values[len(values)-1-len(values)/200]
		middles[axis], widest = (low+high)/2, max(widest, high-low)
	}
	span := widest + 2*math.Sqrt(tripletMargin)
	floats.Sub(l.bias, middles)
	floats.AddConst(span/2, l.bias)
	l.linear, l.step = false, slices.Repeat([]float64{span / n.top()}, l.neurons())
}

// centroids places each class, at the finest scale at which its radius fits a sum.
func (v NoveltyOptions) centroids(all []scored, classes int) *model.Novelty {
	points := make([][][]int32, classes)
	for _, example := range all {
		points[example.label] = append(points[example.label], example.outputs)
	}
	novelty := &model.Novelty{}
	for _, members := range points {
		novelty.Centroids = append(novelty.Centroids, model.Centroid{Point: meanPoint(members, v.Axes)})
	}
	for ; ; novelty.Shift++ {
		for class, members := range points {
			distances := []int32{0}
			for _, point := range members {
				distances = append(distances, novelty.Distance(class, point))
			}
			slices.Sort(distances)
			novelty.Centroids[class].Radius = distances[int(math.Ceil(v.Percentile/100*float64(len(members))))]
		}
		if novelty.Far()-1 <= model.MaxRadius(classes, v.Axes) {
			return novelty
		}
	}
}

func meanPoint(points [][]int32, axes int) []int32 {
	mean := make([]int32, axes)
	for axis := range mean {
		total := 0.0
		for _, point := range points {
			total += float64(point[axis])
		}
		mean[axis] = int32(math.Round(total / float64(max(len(points), 1))))
	}
	return mean
}
