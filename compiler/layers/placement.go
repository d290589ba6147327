package layers

import (
	"iter"

	"coppice/compiler/prefix"
	"coppice/model"
)

// Cut is the step of a node that is not tested: a leaf, or a split that was pruned.
const Cut = -1

// Placement lays a tree into a Shape. A packet's way has a step for each layer
// of each round. The nodes that one step tests below one state are a cluster; a
// cluster with no nodes only passes the packet on.
type Placement struct {
	Shape
	Features []model.Feature
	// Tree has no split that sends all packets one way.
	Tree *model.Tree
	// Parents holds each node's parent, and anything for the root.
	Parents []int32
	// Steps holds the step that tests each node, or Cut. It never falls from a parent to a child.
	Steps []int16
	// Optimisers serves all placements of the tree.
	Optimisers *prefix.Optimisers
}

// Table is the index of the layer that serves a step.
func (s Shape) Table(step int) int { return step % len(s.Layers) }

// walk visits a cluster's nodes, and the exits just below them.
func (p *Placement) walk(at int32, step int, inside, exit func(node int32)) {
	if int(p.Steps[at]) != step {
		if exit != nil {
			exit(at)
		}
		return
	}
	if inside != nil {
		inside(at)
	}
	p.walk(p.Tree.Nodes[at].Left, step, inside, exit)
	p.walk(p.Tree.Nodes[at].Right, step, inside, exit)
}

// Exits visits the nodes to which a step's cluster sends packets.
func (p *Placement) Exits(root int32, step int, exit func(node int32)) { p.walk(root, step, nil, exit) }

// frontiers yields each step that a packet can reach, with its clusters' roots.
func (p *Placement) frontiers() iter.Seq2[int, []int32] {
	return func(yield func(int, []int32) bool) {
		for step, roots := 0, []int32{0}; len(roots) > 0 && yield(step, roots); step++ {
			var next []int32
			for _, root := range roots {
				p.Exits(root, step, func(exit int32) {
					if p.Steps[exit] != Cut {
						next = append(next, exit)
					}
				})
			}
			roots = next
		}
	}
}

// Rows counts the entries of a step's clusters in the layer's table, and in the
// feature tables of a Marks layer. Once they pass limit it may stop counting.
func (p *Placement) Rows(step int, roots []int32, limit int) (rows, beside int) {
	switch p.Layers[p.Table(step)].Kind {
	case Marks:
		return p.markRows(limit)
	case Direct:
		p.Optimisers.Use(func(optimiser *prefix.Optimiser) {
			list := p.newDirectList(step, optimiser)
			list.limit = limit
			for _, root := range roots {
				list.cluster(root)
			}
			rows = list.rows
		})
		return rows, 0
	}
	for _, root := range roots {
		tests := p.testsOf(root, step)
		if rows += tests.Outcomes(); rows > limit {
			break
		}
	}
	return rows, 0
}

// Usage counts one bank's entries in each layer's table, and in all tables.
// Once the total passes limit it may stop counting.
func (p *Placement) Usage(limit int) (byLayer []int, total int) {
	byLayer = make([]int, len(p.Layers))
	for step, roots := range p.frontiers() {
		rows, beside := p.Rows(step, roots, limit-total)
		byLayer[p.Table(step)] += rows
		if total += rows + beside; total > limit {
			break
		}
	}
	return byLayer, total
}

// Pruned is the tree as placed.
func (p *Placement) Pruned() *model.Tree {
	return p.Tree.Cut(func(node int32) bool { return p.Steps[node] != Cut })
}
