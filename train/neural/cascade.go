package neural

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"coppice/model"
	"coppice/traffic"
)

// CascadeOptions says when a cascade may answer early. Zero values are defaults.
type CascadeOptions struct {
	// Early is how many packets the early verdict reads.
	Early int
	// Confidence is the threshold. With Precision set instead, the threshold is
	// the lowest at which that share of early verdicts is right.
	Confidence, Precision float64
}

const (
	defaultConfidence = 0.9
	// One example in calibrationShare is kept from training, to calibrate on.
	calibrationShare = 4
	calibrationBins  = 20
	// A bin starts as if so many flows had borne out the network, lest two or three decide it.
	priorFlows = 10
)

// Cascade trains an early and a late head on one convolution. The convolution
// learns from both, is rounded and frozen, and the heads are tuned to it.
func Cascade(ctx context.Context, p Problem, o Options, c CascadeOptions) (*Result, error) {
	if err := o.settleConvolution(p); err != nil {
		return nil, err
	}
	if err := c.settle(p, o); err != nil {
		return nil, err
	}
	trainRows, calibrationRows := p.Train.Split(1.0/calibrationShare, o.Seed)
	calibration := p.Train.Subset(calibrationRows)
	p.Train, p.HeldOut = p.Train.Subset(trainRows), wholeFlows(p.HeldOut)
	t, classes := newTrainer(p, o, true, classifierInputs), p.classes()[0]
	scores := t.addOutputs(2 * classes)
	seen := (c.Early - o.Kernel + 1) * o.Hidden[0]
	for class := range classes {
		scores.reach = append(scores.reach, seen)
		clear(scores.weights.row(class)[seen:])
	}
	t.goal = func() objective {
		return sum(oneAgainstRest(t.set.labels[0], classes), crossEntropy(wholeLabels(p.Train), classes, classes, 1))
	}
	t.prepare = func(net *network) { net.layers[0].frozen = true }
	t.round = func(net *network, sumBits int) *model.Network {
		rounded, units := net.quantise(t.inputs, sumBits, []int{classes, classes}, model.ScoreBits(p.classes(), true))
		rounded.Heads = p.classes()
		rounded.Cascade = &model.Cascade{Packets: c.Early, Unit: units[0], Threshold: c.Confidence}
		c.calibrate(rounded, calibration)
		return rounded
	}
	rounded, _, err := t.run(ctx)
	return &Result{Network: rounded}, err
}

func (c *CascadeOptions) settle(p Problem, o Options) error {
	c.Early, c.Confidence = cmp.Or(c.Early, 3), cmp.Or(c.Confidence, defaultConfidence)
	switch packets := len(p.Train.Features) / p.Channels; {
	case len(p.classes()) != 1 || len(o.Hidden) != 1:
		return badOption("a cascade has one task and one hidden layer, its convolution")
	case c.Early < o.Kernel || c.Early >= packets:
		return badOption("the early verdict needs at least a filter's %d packets and fewer than the late one's %d, not %d", o.Kernel, packets, c.Early)
	case !(c.Confidence >= 0.5 && c.Confidence <= 1):
		return badOption("the confidence is from 0.5 to 1, not %v", c.Confidence)
	case !(c.Precision >= 0 && c.Precision <= 1):
		return badOption("the precision is from 0 to 1, not %v", c.Precision)
	case p.Train.Len() < 2*calibrationShare:
		return fmt.Errorf("%d flows are too few to train on some and calibrate on the others", p.Train.Len())
	}
	return nil
}

// scored is a labelled example with the outputs that a network gives for it.
type scored struct {
	label   int
	outputs []int32
}

func scoreAll(n *model.Network, examples *traffic.Dataset) []scored {
	var all []scored
	var row []uint32
	for index, label := range examples.Labels[0] {
		if label != traffic.Missing {
			row = examples.Row(index, row)
			all = append(all, scored{int(label), n.Outputs(nil, row)})
		}
	}
	return all
}

func (c CascadeOptions) calibrate(n *model.Network, examples *traffic.Dataset) {
	all := scoreAll(n, examples)
	for class := range n.Heads[0] {
		n.Cascade.Bins = append(n.Cascade.Bins, binConfidence(all, class, n.Cascade.Unit))
	}
	if c.Precision == 0 {
		return
	}
	for percent := 50; percent <= 100; percent++ {
		n.Cascade.Threshold = float64(percent) / 100
		if tradeOff(n.Cascade, all).EarlyAccuracy >= c.Precision {
			return
		}
	}
}

// binConfidence is histogram binning over equal steps of uncalibrated probability.
// A bin no surer than the one below joins it, so that a threshold is one cut of the score.
func binConfidence(all []scored, class int, unit float64) []model.ConfidenceBin {
	type bin struct {
		from                 int32
		hits, claimed, total float64
	}
	var bins [calibrationBins]bin
	for _, example := range all {
		probability := sigmoid(float64(example.outputs[class]) * unit)
		b := &bins[min(int(probability*calibrationBins), calibrationBins-1)]
		b.total, b.claimed = b.total+1, b.claimed+probability
		if example.label == class {
			b.hits++
		}
	}
	var pooled []bin
	for i, b := range bins {
		claim := (float64(i) + 0.5) / calibrationBins
		if b.total > 0 {
			claim = b.claimed / b.total
		}
		b.from = leastScore(float64(i)/calibrationBins, unit)
		b.hits, b.total = b.hits+priorFlows*claim, b.total+priorFlows
		for len(pooled) > 0 {
			below := pooled[len(pooled)-1]
			if below.from < b.from && below.hits/below.total < b.hits/b.total {
				break
			}
			b, pooled = bin{from: below.from, hits: below.hits + b.hits, total: below.total + b.total}, pooled[:len(pooled)-1]
		}
		pooled = append(pooled, b)
	}
	result := []model.ConfidenceBin{}
	for _, b := range pooled {
		result = append(result, model.ConfidenceBin{From: b.from, Confidence: b.hits / b.total})
	}
	return result
}

// leastScore is the first score whose uncalibrated probability is at least so high.
func leastScore(probability, unit float64) int32 {
	return roundWithin(math.Ceil(math.Log(probability/(1-probability)) / unit))
}
