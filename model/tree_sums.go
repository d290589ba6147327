package model

import "slices"

// SumUp sets the counts of every inner node, laid out like Counts, to the sums of its leaves'.
func (t *Tree) SumUp(counts []float64) {
	for i, node := range slices.Backward(t.Nodes) {
		for class := 0; class < t.Classes && !node.IsLeaf(); class++ {
			counts[i*t.Classes+class] = counts[int(node.Left)*t.Classes+class] + counts[int(node.Right)*t.Classes+class]
		}
	}
}
