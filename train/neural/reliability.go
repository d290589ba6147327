package neural

import (
	"math"
	"slices"

	"coppice/model"
	"coppice/traffic"
)

// CascadeReport says how far a cascade's early confidence can be trusted.
type CascadeReport struct {
	// Raw and Calibrated are reliability diagrams of the early head's best class.
	Raw        Reliability `json:"raw"`
	Calibrated Reliability `json:"calibrated"`
	// LateF1 is the F1 of always waiting for the late verdict.
	LateF1 float64 `json:"late_f1"`
	// Chosen is for the model's threshold, and Thresholds for others.
	Chosen     TradeOff   `json:"chosen"`
	Thresholds []TradeOff `json:"thresholds"`
}

// Reliability compares confidence with accuracy in equal steps of confidence.
type Reliability struct {
	// Error is the expected calibration error.
	Error float64            `json:"error"`
	Bins  [10]ReliabilityBin `json:"bins"`
}

// ReliabilityBin holds the means over the flows of one step of confidence.
type ReliabilityBin struct {
	Flows      int     `json:"flows"`
	Confidence float64 `json:"confidence"`
	Accuracy   float64 `json:"accuracy"`
}

// TradeOff is what one threshold gains in time and costs in quality.
type TradeOff struct {
	Threshold     float64 `json:"threshold"`
	EarlyShare    float64 `json:"early_share"`
	EarlyAccuracy float64 `json:"early_accuracy"`
	Accuracy      float64 `json:"accuracy"`
	F1            float64 `json:"f1"`
}

// JudgeCascade measures a cascade on the labelled flows of its classes that are long
// enough for both verdicts. It returns nil if there are none.
func JudgeCascade(n *model.Network, examples *traffic.Dataset) *CascadeReport {
	classes := n.Heads[0]
	all := slices.DeleteFunc(scoreAll(n, wholeFlows(examples)), func(example scored) bool { return example.label >= classes })
	if len(all) == 0 {
		return nil
	}
	report := &CascadeReport{Chosen: tradeOff(n.Cascade, all)}
	late := model.NewTally(classes)
	for _, example := range all {
		best := model.Winner(example.outputs[:classes])
		score := example.outputs[best]
		report.Raw.add(sigmoid(float64(score)*n.Cascade.Unit), best == example.label, len(all))
		report.Calibrated.add(n.Cascade.Confidence(best, score), best == example.label, len(all))
		late.Add(example.label, model.Winner(example.outputs[classes:]), 1)
	}
	report.LateF1 = late.Score(model.F1)
	for _, threshold := range []float64{0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99} {
		report.Thresholds = append(report.Thresholds, tradeOff(n.WithThreshold(threshold).Cascade, all))
	}
	return report
}

func (r *Reliability) add(confidence float64, right bool, flows int) {
	bin, hit := &r.Bins[min(int(confidence*float64(len(r.Bins))), len(r.Bins)-1)], 0.0
	if right {
		hit = 1
	}
	bin.Flows++
	bin.Confidence += (confidence - bin.Confidence) / float64(bin.Flows)
	bin.Accuracy += (hit - bin.Accuracy) / float64(bin.Flows)
	r.Error = 0
	for _, b := range r.Bins {
		r.Error += math.Abs(b.Accuracy-b.Confidence) * float64(b.Flows) / float64(flows)
	}
}

func tradeOff(c *model.Cascade, all []scored) TradeOff {
	whole, early, decided := model.NewTally(len(c.Bins)), model.NewTally(len(c.Bins)), 0
	for _, example := range all {
		class, isEarly := c.Classify(example.outputs)
		whole.Add(example.label, class, 1)
		if isEarly {
			early.Add(example.label, class, 1)
			decided++
		}
	}
	return TradeOff{
		Threshold: c.Threshold, EarlyShare: float64(decided) / float64(max(len(all), 1)),
		EarlyAccuracy: early.Score(model.Accuracy), Accuracy: whole.Score(model.Accuracy), F1: whole.Score(model.F1),
	}
}
