package neural

import "coppice/traffic"

const (
	tripletMargin = 4.0
	// centreShare is the weight of the centre loss, and the rest the triplet loss's.
	centreShare = 0.5
	// centreRate is how fast a class's centre follows its batches.
	centreRate = 0.1
)

// embedding is the triplet and centre loss. Labels past the known classes are
// strangers, which serve only as negatives.
type embedding struct {
	labels  []int16
	centres matrix // a row per class
	rate    float64
}

func newEmbedding(labels []int16, classes, axes int) *embedding {
	return &embedding{labels: labels, centres: newMatrix(classes, axes), rate: centreRate}
}

func (e *embedding) known(label int16) bool {
	return label != traffic.Missing && int(label) < e.centres.Rows
}

func (e *embedding) objective(output matrix, rows []int, slope matrix, loss *float64) {
	total := e.triplets(output, rows, slope) + e.centreLoss(output, rows, slope)
	if loss != nil {
		*loss += total
	}
}

// next finds the first example after a column, round the batch, whose label passes a test.
// Batches are shuffled, so it is a random one.
func (e *embedding) next(rows []int, column int, test func(int16) bool) (int, bool) {
	for i := 1; i < len(rows); i++ {
		if other := (column + i) % len(rows); test(e.labels[rows[other]]) {
			return other, true
		}
	}
	return 0, false
}

// triplets makes each example the negative of an anchor and a positive of every other class.
func (e *embedding) triplets(output matrix, rows []int, slope matrix) float64 {
	share, total := (1-centreShare)/float64(len(rows)), 0.0
	for negative, row := range rows {
		for class := range int16(e.centres.Rows) {
			if e.labels[row] == class || e.labels[row] == traffic.Missing {
				continue
			}
			ofClass := func(label int16) bool { return label == class }
			anchor, found := e.next(rows, negative, ofClass)
			if !found {
				continue
			}
			positive, found := e.next(rows, anchor, ofClass)
			if excess := squaredDistance(output, anchor, positive) - squaredDistance(output, anchor, negative) + tripletMargin; found && excess > 0 {
				total += share * excess
				pull(output, slope, anchor, positive, share)
				pull(output, slope, anchor, negative, -share)
			}
		}
	}
	return total
}

func squaredDistance(output matrix, a, b int) float64 {
	total := 0.0
	for axis := range output.Rows {
		difference := output.row(axis)[a] - output.row(axis)[b]
		total += difference * difference
	}
	return total
}

// pull adds the gradient of weight times the squared distance between two examples.
func pull(output, slope matrix, a, b int, weight float64) {
	for axis := range output.Rows {
		force := 2 * weight * (output.row(axis)[a] - output.row(axis)[b])
		slope.row(axis)[a] += force
		slope.row(axis)[b] -= force
	}
}

// centreLoss is each class's mean squared distance to its centre. It then moves
// the centres towards the batch.
func (e *embedding) centreLoss(output matrix, rows []int, slope matrix) float64 {
	counts, drift, total := make([]float64, e.centres.Rows), newMatrix(e.centres.Rows, e.centres.Cols), 0.0
	for _, row := range rows {
		if e.known(e.labels[row]) {
			counts[e.labels[row]]++
		}
	}
	for column, row := range rows {
		class := int(e.labels[row])
		if !e.known(e.labels[row]) {
			continue
		}
		share := centreShare / counts[class] / float64(len(counts))
		for axis, centre := range e.centres.row(class) {
			difference := output.row(axis)[column] - centre
			total += share * difference * difference
			slope.row(axis)[column] += 2 * share * difference
			drift.row(class)[axis] += difference / counts[class]
		}
	}
	for i, difference := range drift.Data {
		e.centres.Data[i] += e.rate * difference
	}
	return total
}
