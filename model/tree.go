package model

// Leaf is the Feature of a node that has no children.
const Leaf = -1

// Node sends a row left if its Feature is at most Threshold, else right.
type Node struct {
	Feature     int32
	Threshold   uint32
	Left, Right int32
}

// IsLeaf reports whether the node has no children.
func (n Node) IsLeaf() bool { return n.Feature == Leaf }

// Tree is a decision tree with class counts at every node, so that it can be
// cut anywhere. Node 0 is the root, and children come after their parent.
type Tree struct {
	Nodes   []Node
	Classes int
	// Counts holds Classes training weights per node. The largest decides the node's class.
	Counts []float64
	// HeldOut is laid out like Counts, for rows that training never saw. It may be nil.
	HeldOut []float64
}

// CountsAt returns a node's training counts.
func (t *Tree) CountsAt(node int32) []float64 {
	return t.Counts[int(node)*t.Classes:][:t.Classes]
}

// RowsAt is the training weight that reaches a node.
func (t *Tree) RowsAt(node int32) float64 { return sum(t.CountsAt(node)) }

// ClassAt is the answer at a node: its largest count, the first of equals.
func (t *Tree) ClassAt(node int32) int {
	counts, best := t.CountsAt(node), 0
	for class, count := range counts {
		if count > counts[best] {
			best = class
		}
	}
	return best
}

// Classify walks the tree for one row.
func (t *Tree) Classify(row []uint32) int {
	at := int32(0)
	for node := t.Nodes[0]; !node.IsLeaf(); node = t.Nodes[at] {
		at = node.Right
		if row[node.Feature] <= node.Threshold {
			at = node.Left
		}
	}
	return t.ClassAt(at)
}
