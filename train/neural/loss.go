package neural

import (
	"math"

	"coppice/traffic"
)

// sum adds objectives.
func sum(parts ...objective) objective {
	return func(output matrix, rows []int, slope matrix, loss *float64) {
		for _, part := range parts {
			part(output, rows, slope, loss)
		}
	}
}

// crossEntropy is the softmax loss of one head, whose scores start at row first.
// It is the mean over the examples with a label, so a task with few is not drowned by the others.
func crossEntropy(labels []int16, first, classes int, weight float64) objective {
	return func(output matrix, rows []int, slope matrix, loss *float64) {
		labelled := 0.0
		for _, row := range rows {
			if labels[row] != traffic.Missing {
				labelled++
			}
		}
		share, odds := weight/labelled, make([]float64, classes)
		for column, row := range rows {
			label := int(labels[row])
			if label == traffic.Missing {
				continue
			}
			at, top, total := first*output.Cols+column, math.Inf(-1), 0.0
			for class := range odds {
				odds[class] = output.Data[at+class*output.Cols]
				top = max(top, odds[class])
			}
			for class, score := range odds {
				odds[class] = math.Exp(score - top)
				total += odds[class]
			}
			for class, odd := range odds {
				slope.Data[at+class*output.Cols] += share * odd / total
			}
			slope.Data[at+label*output.Cols] -= share
			if loss != nil {
				*loss -= share * math.Log(odds[label]/total)
			}
		}
	}
}

// oneAgainstRest is a logistic loss for each class, so that a class's own score
// tells its confidence and a switch need not compare scores to decide early.
func oneAgainstRest(labels []int16, classes int) objective {
	return func(output matrix, rows []int, slope matrix, loss *float64) {
		share := 1 / float64(len(rows))
		for class := range classes {
			scores, slopes := output.row(class), slope.row(class)
			for column, row := range rows {
				if labels[row] == traffic.Missing {
					continue
				}
				miss := sigmoid(scores[column])
				if int(labels[row]) == class {
					miss--
				}
				slopes[column] += share * miss
				if loss != nil {
					*loss -= share * math.Log(1-math.Abs(miss))
				}
			}
		}
	}
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
