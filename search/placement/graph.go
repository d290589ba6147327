package placement

import (
	"encoding/binary"
	"iter"
	"slices"
)

// node is a switch, for all the paths that can go on from it in the same ways.
type node struct {
	at int
	// before lists the nodes that lead here.
	before []int
	// starts and ends say whether paths do so here.
	starts, ends bool
	// prefixes counts the ways to get here, and onward the ways to go on. Any two join into a path.
	prefixes, onward float64
}

// graph is the smallest acyclic graph that has exactly a topology's paths, with each node after those
// that lead to it. A fat-tree's paths grow with the fifth power of its pods, but need one node a switch.
type graph []node

// graphOf needs the paths in lexical order, so that a prefix is finished with when the next path leaves it.
func graphOf(paths iter.Seq[[]int]) graph {
	b := graphBuilder{known: map[string]int{}, open: []openNode{{}}}
	for path := range paths {
		shared := 0
		for shared < len(b.open)-1 && b.open[shared+1].at == path[shared] {
			shared++
		}
		b.closeTo(shared)
		for _, at := range path[shared:] {
			b.open = append(b.open, openNode{at: at})
		}
		b.open[len(path)].ends = true
	}
	b.closeTo(0)
	return b.finish()
}

type openNode struct {
	at    int
	ends  bool
	after []int
}

type graphBuilder struct {
	// open is a root above the last path; closed has each node before those that lead to it.
	open, closed []openNode
	known        map[string]int
}

func (b *graphBuilder) closeTo(length int) {
	var key []byte
	for last := len(b.open) - 1; last > length; last-- {
		n := b.open[last]
		if key = binary.AppendUvarint(append(key[:0], 0), uint64(n.at)); n.ends {
			key[0] = 1
		}
		for _, next := range n.after {
			key = binary.AppendUvarint(key, uint64(next))
		}
		number, seen := b.known[string(key)]
		if !seen {
			number, b.closed = len(b.closed), append(b.closed, n)
			b.known[string(key)] = number
		}
		b.open = b.open[:last]
		b.open[last-1].after = append(b.open[last-1].after, number)
	}
}

func (b *graphBuilder) finish() graph {
	g := make(graph, len(b.closed))
	place := func(number int) int { return len(g) - 1 - number }
	for number, closed := range b.closed {
		n := &g[place(number)]
		n.at, n.ends = closed.at, closed.ends
		for _, next := range closed.after {
			n.onward += g[place(next)].suffixes()
			g[place(next)].before = append(g[place(next)].before, place(number))
		}
	}
	for _, first := range b.open[0].after {
		g[place(first)].starts, g[place(first)].prefixes = true, 1
	}
	for i := range g {
		slices.Reverse(g[i].before)
		for _, earlier := range g[i].before {
			g[i].prefixes += g[earlier].prefixes
		}
	}
	return g
}

// suffixes counts the ways to go on or to end.
func (n *node) suffixes() float64 {
	if n.ends {
		return n.onward + 1
	}
	return n.onward
}
