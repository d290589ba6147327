package model

// Metric is a measure of quality from 0 to 1. With two classes, all but
// accuracy are those of class 1; with more, they are means over the classes that occur.
type Metric string

// The metrics. The empty Metric is F1.
const (
	F1        Metric = "f1"
	Accuracy  Metric = "accuracy"
	Precision Metric = "precision"
	Recall    Metric = "recall"
)

// Tally holds, per class, the sums from which every Metric follows.
type Tally struct {
	Correct, Predicted, Actual []float64
}

// NewTally returns an empty Tally.
func NewTally(classes int) Tally {
	sums := make([]float64, 3*classes)
	return Tally{sums[:classes], sums[classes : 2*classes], sums[2*classes:]}
}

// Add records rows of one actual class that were given one predicted class.
func (t Tally) Add(actual, predicted int, weight float64) {
	t.Actual[actual] += weight
	t.Predicted[predicted] += weight
	if actual == predicted {
		t.Correct[actual] += weight
	}
}

// AddLeaf records a leaf's counts.
func (t Tally) AddLeaf(counts []float64, predicted int) {
	for actual, count := range counts {
		t.Add(actual, predicted, count)
	}
}

// Split replaces a leaf that was recorded by its two children in the tree.
// evidence and classes are the tree's Evidence and NodeClasses.
func (t Tally) Split(tree *Tree, evidence []float64, classes []uint8, at int32) {
	before := classes[at]
	for _, child := range [...]int32{tree.Nodes[at].Left, tree.Nodes[at].Right} {
		if after := classes[child]; after != before {
			counts := evidence[int(child)*tree.Classes:][:tree.Classes]
			rows := sum(counts)
			t.Correct[before] -= counts[before]
			t.Correct[after] += counts[after]
			t.Predicted[before] -= rows
			t.Predicted[after] += rows
		}
	}
}

func sum(counts []float64) (total float64) {
	for _, count := range counts {
		total += count
	}
	return total
}

// Merge adds another tally's sums.
func (t Tally) Merge(other Tally) {
	for class := range t.Actual {
		t.Correct[class] += other.Correct[class]
		t.Predicted[class] += other.Predicted[class]
		t.Actual[class] += other.Actual[class]
	}
}

// OfClass is the F1, precision or recall of one class.
func (t Tally) OfClass(metric Metric, class int) float64 {
	total := (t.Predicted[class] + t.Actual[class]) / 2
	switch metric {
	case Precision:
		total = t.Predicted[class]
	case Recall, Accuracy:
		total = t.Actual[class]
	}
	return ratio(t.Correct[class], total)
}

// Score is the metric over all classes.
func (t Tally) Score(metric Metric) float64 {
	if metric != Accuracy && len(t.Actual) == 2 {
		return t.OfClass(metric, 1)
	}
	var part, total float64
	for class, actual := range t.Actual {
		switch {
		case metric == Accuracy:
			part += t.Correct[class]
			total += actual
		case actual > 0:
			part += t.OfClass(metric, class)
			total++
		}
	}
	return ratio(part, total)
}

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}
