package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Cascade lets a convolutional network answer before it has seen all its packets.
// The last layer gives an early score for each class, then a late one for each.
type Cascade struct {
	// Packets is how many packets the early scores read.
	Packets int `json:"packets"`
	// Unit is the log-odds of an early score of one, before calibration.
	Unit float64 `json:"unit"`
	// Bins holds each class's calibration, by rising score and confidence.
	Bins [][]ConfidenceBin `json:"bins"`
	// Threshold is the confidence from which an early verdict is final.
	Threshold float64 `json:"threshold"`
}

// ConfidenceBin is the share of held-out flows that were of a class, among those
// whose early score for it was at least From and below the next bin's.
type ConfidenceBin struct {
	From       int32   `json:"from"`
	Confidence float64 `json:"confidence"`
}

// Confidence is the calibrated chance of a class, given its early score.
func (c *Cascade) Confidence(class int, score int32) float64 {
	confidence := 0.0
	for _, bin := range c.Bins[class] {
		if bin.From <= score {
			confidence = bin.Confidence
		}
	}
	return confidence
}

// Cut is the least early score with which a class reaches the threshold.
// If it never does, the cut is above every score.
func (c *Cascade) Cut(class int) int32 {
	limit := int32(1) << (MaxSumBits - 2)
	for _, bin := range c.Bins[class] {
		if bin.Confidence >= c.Threshold {
			return min(max(bin.From, 1-limit), limit)
		}
	}
	return limit
}

// Classify gives the early class if exactly one is confident, and otherwise the late one.
func (c *Cascade) Classify(scores []int32) (class int, early bool) {
	confident := 0
	for candidate := range c.Bins {
		if scores[candidate] >= c.Cut(candidate) {
			class = candidate
			confident++
		}
	}
	if confident == 1 {
		return class, true
	}
	return Winner(scores[len(c.Bins):]), false
}

// AnswersEarly reports whether the model answers a flow before all its packets have
// come, if its Flow allows that. A cascade does so only when it is confident.
func (m *Model) AnswersEarly(row []uint32) bool {
	if m.Network == nil || m.Network.Cascade == nil {
		return true
	}
	_, early := m.Network.Cascade.Classify(m.Network.Outputs(nil, row))
	return early
}

// WithThreshold returns the cascade network with another confidence threshold.
func (n *Network) WithThreshold(threshold float64) *Network {
	network, cascade := *n, *n.Cascade
	cascade.Threshold, network.Cascade = threshold, &cascade
	return &network
}

func (c *Cascade) validate(n *Network) error {
	if len(n.Layers) != 2 || n.Layers[0].Stride == 0 {
		return errors.New("needs one convolution and one layer of scores")
	}
	conv, classes := &n.Layers[0], n.Heads[0]
	if first, last := conv.Window()/conv.Stride, len(n.Inputs)/conv.Stride; c.Packets < first || c.Packets >= last {
		return fmt.Errorf("packets is %d, not from %d to %d", c.Packets, first, last-1)
	}
	if !(c.Threshold >= 0.5 && c.Threshold <= 1) {
		return fmt.Errorf("threshold is %v, not from 0.5 to 1", c.Threshold)
	}
	if !(c.Unit > 0) || math.IsInf(c.Unit, 0) {
		return fmt.Errorf("unit is %v, not a positive number", c.Unit)
	}
	if len(c.Bins) != classes {
		return fmt.Errorf("has bins for %d classes, not %d", len(c.Bins), classes)
	}
	seen := conv.Positions(c.Packets*conv.Stride) * len(conv.Neurons)
	for class, bins := range c.Bins {
		if slices.ContainsFunc(n.Layers[1].Neurons[class].Weights[seen:], func(w int32) bool { return w != 0 }) {
			return fmt.Errorf("the early score of class %d reads past packet %d", class, c.Packets)
		}
		last := ConfidenceBin{From: math.MinInt32}
		for i, bin := range bins {
			if bin.From <= last.From || !(bin.Confidence >= last.Confidence && bin.Confidence <= 1) {
				return fmt.Errorf("class %d, bin %d: scores and confidences must rise, the latter from 0 to 1", class, i)
			}
			last = bin
		}
	}
	return nil
}
