// Package neural trains quantised networks: multi-task perceptrons, convolutions
// over a flow's first packets, early-verdict cascades and novelty encoders. One
// float core serves them all; each kind supplies its layers and its objective.
package neural

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"coppice/model"
	"coppice/traffic"
)

// Problem is what a network is to learn.
type Problem struct {
	// Channels is how many features a packet has, for a convolution, which reads them packet after packet.
	Channels int
	// HeldOut is used only to measure.
	Train, HeldOut *traffic.Dataset
}

// classes lists the number of classes of each task.
func (p Problem) classes() []int {
	var counts []int
	for _, task := range p.Train.Tasks {
		counts = append(counts, len(task.Classes))
	}
	return counts
}

// Options holds what all kinds of network can be asked for. Zero values are defaults.
type Options struct {
	// Hidden holds the widths of the hidden layers; for a convolution, first its filters.
	Hidden []int
	// Kernel is how many packets a filter reads.
	Kernel int
	// Bits is the width of weights and levels.
	Bits int
	// AfterTraining rounds the float network as it is, with no quantisation-aware training.
	AfterTraining bool
	// LossWeights holds a weight for each task.
	LossWeights []float64
	// Epochs is how often training goes through the examples.
	Epochs int
	// WholeOnly leaves out the narrower forms.
	WholeOnly bool
	Seed      uint64
}

// Result is a trained network and what was measured on the held-out examples.
type Result struct {
	Network *model.Network
	// Tasks is empty for a cascade or a novelty network.
	Tasks []TaskReport
}

// ErrOptions marks options that no network can have.
var ErrOptions = errors.New("cannot train")

func badOption(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrOptions, fmt.Sprintf(format, args...))
}

// Limits of training.
const (
	MinBits   = 4
	maxEpochs = 100_000
)

func (o *Options) settle(p Problem, hidden ...int) error {
	if len(o.Hidden) == 0 {
		o.Hidden = hidden
	}
	if len(o.LossWeights) == 0 {
		o.LossWeights = slices.Repeat([]float64{1}, len(p.classes()))
	}
	o.Bits, o.Kernel = cmp.Or(o.Bits, model.MaxLevelBits), cmp.Or(o.Kernel, 2)
	switch {
	case o.Bits < MinBits || o.Bits > model.MaxLevelBits:
		return badOption("a network has %d to %d bits, not %d", MinBits, model.MaxLevelBits, o.Bits)
	case len(o.Hidden) >= model.MaxLayers || slices.Min(o.Hidden) < 1 || slices.Max(o.Hidden) > model.MaxLayerWidth:
		return badOption("a network has up to %d hidden layers of 1 to %d neurons, not %v", model.MaxLayers-1, model.MaxLayerWidth, o.Hidden)
	case len(o.LossWeights) != len(p.classes()):
		return badOption("there are %d loss weights for %d tasks", len(o.LossWeights), len(p.classes()))
	case slices.ContainsFunc(o.LossWeights, func(w float64) bool { return !(w > 0 && w <= 1e6) }):
		return badOption("loss weights lie above 0 and up to a million, unlike %v", o.LossWeights)
	case o.Epochs < 0 || o.Epochs > maxEpochs:
		return badOption("training takes 1 to %d epochs, not %d", maxEpochs, o.Epochs)
	case len(p.Train.Features) == 0 || p.Train.Len() == 0:
		return errors.New("there is nothing to train on")
	}
	for task, labels := range p.Train.Labels {
		if slices.Max(labels) == traffic.Missing {
			return fmt.Errorf("task %d has no labelled example to train on", task+1)
		}
	}
	return nil
}

// trainer takes one float network through training, narrowing and rounding.
type trainer struct {
	Problem
	Options
	inputs []model.Input
	set    *levelSet
	net    *network
	// goal makes the objective anew for each run, since some keep state.
	goal func() objective
	// round turns a calibrated network into the model.
	round func(net *network, sumBits int) *model.Network
	// prepare, if set, adjusts a form before it is tuned.
	prepare func(net *network)
	// given marks a network that was trained elsewhere, and is only rounded.
	given bool
}

var classifierInputs = inputShape{rankShare: 0.7}

// newTrainer starts a network with its hidden layers, the first a convolution if asked.
func newTrainer(p Problem, o Options, convolve bool, shape inputShape) *trainer {
	t := &trainer{Problem: p, Options: o, net: &network{}}
	window, stride, shared := len(p.Train.Features), 0, 0
	if convolve {
		window, stride = o.Kernel*p.Channels, p.Channels
		if !p.Train.Features[0].Carried() {
			shared = p.Channels
		}
	}
	t.inputs = fitInputs(p.Train, shared, shape)
	t.set = newLevelSet(p.Train, t.inputs)
	// Evenly spread levels then have a deviation near one.
	t.net.centre, t.net.step = t.set.centres(window, stride), slices.Repeat([]float64{1.0 / 64}, window)
	random := t.random(0)
	for i, neurons := range o.Hidden {
		l := t.net.addLayer(random, neurons, window)
		if i == 0 && convolve {
			l.stride, l.positions = stride, len(p.Train.Features)/stride-o.Kernel+1
		}
		window = l.outputs()
	}
	return t
}

func (t *trainer) addOutputs(count int) *layer {
	l := t.net.addLayer(t.random(1), count, t.net.last().outputs())
	l.linear = true
	return l
}

func (t *trainer) random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(t.Seed, stream)) }

// schedule suits the number of examples: few need many epochs and a firm decay.
func (t *trainer) schedule() schedule {
	rows := t.set.len()
	steps := min(max(30*rows/batchSize, 2000), 30_000)
	if t.Epochs > 0 {
		steps = t.Epochs * max(rows/batchSize, 1)
	}
	return schedule{steps: steps, rate: 0.02, decay: min(50/float64(rows), 0.1)}
}

// form is one way to round a network: the bits of a level and of a sum, and the share of neurons kept.
type form struct {
	bits, sumBits int
	share         float64
}

// narrowerForms step down in what a switch is short of. At 5 bits one table can
// read two levels, which saves a stage in each layer; 10-bit sums go three to a word.
var narrowerForms = []form{{5, 16, 1}, {4, 10, 1}, {8, 16, 0.5}, {5, 16, 0.5}, {4, 10, 0.25}}

func (t *trainer) forms() []form {
	forms := []form{{t.Bits, model.MaxSumBits, 1}}
	for _, f := range narrowerForms {
		if f.bits = min(f.bits, t.Bits); !t.WholeOnly && (f.share == 1 || !t.given) && !slices.Contains(forms, f) {
			forms = append(forms, f)
		}
	}
	return forms
}

// run trains the float network and makes its forms on all cores. It also returns
// the float network from which the whole form was rounded.
func (t *trainer) run(ctx context.Context) (*model.Network, *network, error) {
	if !t.given {
		if err := descend(ctx, t.net, t.set, t.goal(), t.schedule(), t.random(2)); err != nil {
			return nil, nil, err
		}
	}
	forms := t.forms()
	tuned, rounded := make([]*network, len(forms)), make([]*model.Network, len(forms))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range forms {
		group.Go(func() (err error) {
			if tuned[i], err = t.tune(ctx, f); err == nil {
				rounded[i] = t.round(tuned[i], f.sumBits)
				rounded[i].Quality = meanQuality(tallies(rounded[i].Evaluate, rounded[i].Heads, t.HeldOut))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for _, narrower := range rounded[1:] {
		// Pruning may have had nothing to take.
		if !slices.ContainsFunc(rounded[0].Forms(), func(form *model.Network) bool { return form.Describe() == narrower.Describe() }) {
			narrower.Inputs = nil
			rounded[0].Narrower = append(rounded[0].Narrower, narrower)
		}
	}
	return rounded[0], tuned[0], nil
}

func (t *trainer) tune(ctx context.Context, f form) (*network, error) {
	net, plan := t.net.clone(), t.schedule()
	plan.steps = plan.steps/6 + 1
	if f.share < 1 {
		// Many classes cannot be told apart through very few neurons.
		net.prune(t.set, f.share, 2*model.ClassBits(slices.Max(t.classes())))
		if err := descend(ctx, net, t.set, t.goal(), plan, t.random(3)); err != nil {
			return nil, err
		}
	}
	if !net.finite() {
		return nil, errors.New("training diverged; try smaller loss weights or fewer layers")
	}
	net.calibrate(t.set, f.bits, t.Bits)
	if t.prepare != nil {
		t.prepare(net)
	}
	if t.AfterTraining {
		return net, nil
	}
	plan.rate, plan.rounding = plan.rate/10, true
	return net, descend(ctx, net, t.set, t.goal(), plan, t.random(4))
}

// notFinite also holds for numbers whose squares would not be.
func notFinite(x float64) bool { return !(math.Abs(x) < 1e30) }

func (n *network) finite() bool {
	return !slices.ContainsFunc(n.layers, func(l *layer) bool {
		return slices.ContainsFunc(l.weights.Data, notFinite) || slices.ContainsFunc(l.bias, notFinite)
	})
}
