package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

func (n *Network) validate(m *Model) error {
	if len(n.Narrower) > MaxVariants {
		return fmt.Errorf("has %d narrower forms; the limit is %d", len(n.Narrower), MaxVariants)
	}
	for i, form := range n.Narrower {
		if form == nil || len(form.Narrower)+len(form.Inputs) > 0 || form.Share != nil || (form.Cascade == nil) != (n.Cascade == nil) || (form.Novelty == nil) != (n.Novelty == nil) {
			return fmt.Errorf("narrower form %d must be a network of the same kind, with no inputs or forms of its own", i)
		}
	}
	if err := n.validateForm(m); err != nil {
		return err
	}
	if n.Share != nil {
		return within("share", n.Share.validate(n))
	}
	for i, form := range n.Forms()[1:] {
		if err := form.validateForm(m); err != nil {
			return fmt.Errorf("narrower form %d: %w", i, err)
		}
	}
	return nil
}

func (n *Network) validateForm(m *Model) error {
	if !slices.EqualFunc(n.Heads, m.Tasks, func(classes int, task Task) bool { return classes == len(task.Classes) }) || len(n.Heads) == 0 {
		return fmt.Errorf("heads %v do not match the tasks' classes", n.Heads)
	}
	if (n.Cascade != nil || n.Novelty != nil) && len(n.Heads) > 1 || n.Cascade != nil && n.Novelty != nil {
		return errors.New("a cascade or a novelty network has one task, and is not both")
	}
	if m.Flow != nil && m.Flow.Early != 0 && (n.Cascade == nil || n.Cascade.Packets != m.Flow.Early) {
		return fmt.Errorf("only a cascade whose early scores read %d packets can answer that early", m.Flow.Early)
	}
	for metric, quality := range n.Quality {
		if !(quality >= 0 && quality <= 1) {
			return fmt.Errorf("quality %q is %v, not from 0 to 1", metric, quality)
		}
	}
	if err := n.validateInputs(m.Features); err != nil {
		return err
	}
	if err := n.validateLayers(); err != nil {
		return err
	}
	if n.Novelty != nil {
		return within("novelty", n.Novelty.validate(n))
	}
	if err := n.validateScores(); err != nil || n.Cascade == nil {
		return err
	}
	return within("cascade", n.Cascade.validate(n))
}

func within(place string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	return nil
}

func (n *Network) validateInputs(features []Feature) error {
	if len(n.Inputs) == 0 || len(n.Inputs) > MaxFeatures {
		return fmt.Errorf("has %d inputs, not from 1 to %d", len(n.Inputs), MaxFeatures)
	}
	for i, in := range n.Inputs {
		switch {
		case in.Feature < 0 || in.Feature >= len(features):
			return fmt.Errorf("input %d reads feature %d, which does not exist", i, in.Feature)
		case len(in.Edges) >= 1<<MaxLevelBits:
			return fmt.Errorf("input %d has %d edges; the limit is %d", i, len(in.Edges), 1<<MaxLevelBits-1)
		case !slices.IsSorted(in.Edges):
			return fmt.Errorf("input %d: its edges fall", i)
		case len(in.Edges) > 0 && slices.Max(in.Edges) > features[in.Feature].Max():
			return fmt.Errorf("input %d has an edge above its feature's %d bits", i, features[in.Feature].Bits)
		}
	}
	return nil
}

func (n *Network) validateLayers() error {
	if len(n.Layers) == 0 || len(n.Layers) > MaxLayers {
		return fmt.Errorf("has %d layers, not from 1 to %d", len(n.Layers), MaxLayers)
	}
	for i := range n.Layers {
		layer, scores := &n.Layers[i], i == len(n.Layers)-1 && n.Novelty == nil
		if layer.Stride != 0 && (i > 0 || scores) {
			return fmt.Errorf("layer %d: only a first, hidden layer can be a convolution", i)
		}
		if err := layer.validate(n.Tops(i), scores); err != nil {
			return fmt.Errorf("layer %d: %w", i, err)
		}
	}
	return nil
}

func (l *Layer) validate(tops []int32, scores bool) error {
	switch {
	case len(l.Neurons) == 0:
		return errors.New("has no neurons")
	case l.Stride == 0 && l.Window() != len(tops):
		return fmt.Errorf("has %d weights a neuron for %d inputs", l.Window(), len(tops))
	case l.Stride != 0 && (l.Stride < 0 || l.Window() == 0 || l.Window() > len(tops) || l.Window()%l.Stride != 0 || len(tops)%l.Stride != 0):
		return fmt.Errorf("a window of %d and a stride of %d do not fit %d inputs", l.Window(), l.Stride, len(tops))
	case l.Positions(len(tops))*len(l.Neurons) > MaxLayerWidth:
		return fmt.Errorf("has %d outputs; the limit is %d", l.Positions(len(tops))*len(l.Neurons), MaxLayerWidth)
	case scores && (l.Bits != 0 || l.Shift != 0 || l.SumBits != MaxSumBits):
		return fmt.Errorf("a layer of scores has sums of %d bits, and neither bits nor shift", MaxSumBits)
	case l.SumBits < MinSumBits || l.SumBits > MaxSumBits:
		return fmt.Errorf("sum_bits is %d, not from %d to %d", l.SumBits, MinSumBits, MaxSumBits)
	case !scores && (l.Bits < 1 || l.Bits > MaxLevelBits || l.Shift < 0 || l.Shift >= l.SumBits-l.Bits):
		return fmt.Errorf("a level of %d bits at shift %d does not fit a signed sum of %d bits", l.Bits, l.Shift, l.SumBits)
	}
	for j := range l.Neurons {
		neuron := &l.Neurons[j]
		if len(neuron.Weights) != l.Window() {
			return fmt.Errorf("neuron %d has %d weights, not %d", j, len(neuron.Weights), l.Window())
		}
		if slices.Min(neuron.Weights) < -MaxWeight || slices.Max(neuron.Weights) > MaxWeight {
			return fmt.Errorf("neuron %d has a weight beyond ±%d", j, MaxWeight)
		}
		if !l.Fits(j, tops, l.SumBits) {
			return fmt.Errorf("neuron %d can overflow a sum of %d bits", j, l.SumBits)
		}
	}
	return nil
}

// Fits proves that a neuron's sum stays strictly within a signed width, for all
// levels up to tops. A term is monotone in its level, so the ends are enough.
func (l *Layer) Fits(index int, tops []int32, bits int) bool {
	neuron := &l.Neurons[index]
	for position := range l.Positions(len(tops)) {
		low, high := int64(neuron.Bias), int64(neuron.Bias)
		for i, top := range tops[position*l.Stride:][:l.Window()] {
			product := float64(neuron.Weights[i]) * float64(neuron.Multiplier) * float64(max(top, 1))
			if math.Abs(product) > 1<<(FractionBits+MaxSumBits) {
				return false
			}
			term := int64(neuron.Term(i, top))
			low, high = low+min(term, 0), high+max(term, 0)
		}
		if limit := int64(1) << (bits - 1); low <= -limit || high >= limit {
			return false
		}
	}
	return true
}

// ScoreBits lists, for each neuron of the last layer, the signed width that its score may take.
func ScoreBits(heads []int, cascade bool) []int {
	var widths []int
	if cascade {
		heads = []int{heads[0], heads[0]}
	}
	for _, classes := range heads {
		widths = append(widths, slices.Repeat([]int{MaxSumBits - ClassBits(classes)}, classes)...)
	}
	return widths
}

func (n *Network) validateScores() error {
	last := len(n.Layers) - 1
	layer, tops, widths := &n.Layers[last], n.Tops(last), ScoreBits(n.Heads, n.Cascade != nil)
	if len(layer.Neurons) != len(widths) {
		return fmt.Errorf("layer %d gives %d scores, not %d", last, len(layer.Neurons), len(widths))
	}
	for j, bits := range widths {
		if !layer.Fits(j, tops, bits) {
			return fmt.Errorf("layer %d: neuron %d can overflow a score of %d bits", last, j, bits)
		}
	}
	return nil
}
