package neural

import (
	"context"

	"coppice/model"
)

// MLP trains a perceptron with shared hidden layers and a head for each task.
func MLP(ctx context.Context, p Problem, o Options) (*Result, error) {
	if err := o.settle(p, 16, 8); err != nil {
		return nil, err
	}
	return newTrainer(p, o, false, classifierInputs).classifier(ctx)
}

// CNN trains filters that slide over a flow's first packets, and a head for each task.
func CNN(ctx context.Context, p Problem, o Options) (*Result, error) {
	if err := o.settleConvolution(p); err != nil {
		return nil, err
	}
	return newTrainer(p, o, true, classifierInputs).classifier(ctx)
}

func (o *Options) settleConvolution(p Problem) error {
	if err := o.settle(p, 8); err != nil {
		return err
	}
	if p.Channels < 1 || len(p.Train.Features)%p.Channels != 0 {
		return badOption("%d inputs are not whole packets of %d values", len(p.Train.Features), p.Channels)
	}
	packets := len(p.Train.Features) / p.Channels
	if o.Kernel < 1 || o.Kernel > packets {
		return badOption("a filter reads 1 to %d packets, not %d", packets, o.Kernel)
	}
	if outputs := (packets - o.Kernel + 1) * o.Hidden[0]; outputs > model.MaxLayerWidth {
		return badOption("%d filters over %d packets give %d outputs; the limit is %d", o.Hidden[0], packets, outputs, model.MaxLayerWidth)
	}
	return nil
}

func (t *trainer) classifier(ctx context.Context) (*Result, error) {
	var heads []objective
	scores := 0
	for task, classes := range t.classes() {
		heads = append(heads, crossEntropy(t.set.labels[task], scores, classes, t.LossWeights[task]))
		scores += classes
	}
	t.addOutputs(scores)
	t.goal = func() objective { return sum(heads...) }
	return t.classify(ctx)
}

func (t *trainer) classify(ctx context.Context) (*Result, error) {
	t.round = func(net *network, sumBits int) *model.Network {
		return net.roundClassifier(t.inputs, sumBits, t.classes())
	}
	rounded, tuned, err := t.run(ctx)
	if err != nil {
		return nil, err
	}
	return &Result{Network: rounded, Tasks: t.report(rounded, tuned)}, nil
}

func (n *network) roundClassifier(inputs []model.Input, sumBits int, heads []int) *model.Network {
	rounded, _ := n.quantise(inputs, sumBits, heads, model.ScoreBits(heads, false))
	rounded.Heads = heads
	return rounded
}
