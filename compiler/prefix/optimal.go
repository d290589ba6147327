package prefix

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
)

// Piece is an interval that needs an answer of its own. Each rule for it costs Weight.
type Piece struct {
	Span
	Weight int32
}

// Rule gives a prefix the answer of the piece with that index.
type Rule struct {
	Span
	Piece int
}

// Optimiser finds first-match prefix lists of least weight, by dynamic
// programming over the bit trie. It remembers its answers, since a search asks
// for the same lists again as it prunes.
type Optimiser struct {
	known map[string][]Rule

	question []byte
	answer   []Rule
	trie     []trieNode
	costs    []int32
}

// Optimisers lends an Optimiser to each goroutine that works on one tree, so that all
// packings of it share answers. The garbage collector takes back those left idle.
type Optimisers struct{ pool sync.Pool }

// Use calls work with an Optimiser that is its own for that long.
func (o *Optimisers) Use(work func(*Optimiser)) {
	optimiser, ok := o.pool.Get().(*Optimiser)
	if !ok {
		optimiser = new(Optimiser)
	}
	work(optimiser)
	o.pool.Put(optimiser)
}

// trieNode is a prefix that overlaps the pieces from first up to end.
type trieNode struct {
	Span
	first, end  int32
	left, right int32
	// costs[at+i] is the cost of the two halves under a rule for piece first+i,
	// and costs[at+end-first] their cost under a rule for none of the node's pieces.
	at int32
	// ruled is the least cost with a rule at this prefix, which is then for piece choice.
	ruled, choice int32
}

const impossible = math.MaxInt32 / 4

// List returns the list for pieces, which are sorted, disjoint and inside the prefix
// within. Values in no piece may get any answer. The caller must not change the list.
func (o *Optimiser) List(within Span, pieces []Piece) []Rule {
	o.question = within.appendTo(o.question[:0])
	for _, piece := range pieces {
		o.question = binary.LittleEndian.AppendUint32(piece.appendTo(o.question), uint32(piece.Weight))
	}
	rules, known := o.known[string(o.question)]
	if !known {
		if o.known == nil {
			o.known = map[string][]Rule{}
		}
		o.trie, o.costs = o.trie[:0], o.costs[:0]
		o.answer = o.emit(o.answer[:0], o.solve(within, pieces, 0, int32(len(pieces))), -1)
		rules = slices.Clone(o.answer)
		o.known[string(o.question)] = rules
	}
	return rules
}

func (s Span) appendTo(key []byte) []byte {
	return binary.LittleEndian.AppendUint64(key, uint64(s.Low)<<32|uint64(s.High))
}

func (o *Optimiser) solve(span Span, pieces []Piece, first, end int32) int32 {
	node := trieNode{Span: span, first: first, end: end, left: -1, ruled: impossible}
	if end-first == 1 {
		node.at, node.ruled, node.choice = int32(len(o.costs)), pieces[first].Weight, first
		o.costs = append(o.costs, 0, impossible)
		return o.add(node)
	}
	middle := span.Low + (span.High-span.Low)/2
	leftEnd := first
	for leftEnd < end && pieces[leftEnd].Low <= middle {
		leftEnd++
	}
	rightFirst := leftEnd
	if leftEnd > first && pieces[leftEnd-1].High > middle {
		rightFirst--
	}
	low, high := Span{span.Low, middle}, Span{middle + 1, span.High}
	switch {
	case leftEnd == first:
		return o.solve(high, pieces, first, end)
	case rightFirst == end:
		return o.solve(low, pieces, first, end)
	}
	node.left, node.right = o.solve(low, pieces, first, leftEnd), o.solve(high, pieces, rightFirst, end)
	node.at = int32(len(o.costs))
	for piece := first; piece <= end; piece++ {
		cost := o.cost(node.left, piece) + o.cost(node.right, piece)
		o.costs = append(o.costs, cost)
		if piece < end && cost+pieces[piece].Weight < node.ruled {
			node.ruled, node.choice = cost+pieces[piece].Weight, piece
		}
	}
	return o.add(node)
}

func (o *Optimiser) add(node trieNode) int32 {
	o.trie = append(o.trie, node)
	return int32(len(o.trie) - 1)
}

// unruled is a node's cost with no rule of its own, under an outer rule for a piece.
func (o *Optimiser) unruled(node *trieNode, outer int32) int32 {
	if outer < node.first || outer > node.end {
		outer = node.end
	}
	return o.costs[node.at+outer-node.first]
}

func (o *Optimiser) cost(at, outer int32) int32 {
	return min(o.trie[at].ruled, o.unruled(&o.trie[at], outer))
}

func (o *Optimiser) emit(rules []Rule, at, outer int32) []Rule {
	node := &o.trie[at]
	// Of equal lists, the one with narrower prefixes overlaps less and so needs fewer priorities.
	ruled := node.ruled < o.unruled(node, outer)
	if ruled {
		outer = node.choice
	}
	if node.left >= 0 {
		rules = o.emit(o.emit(rules, node.left, outer), node.right, outer)
	}
	if ruled {
		rules = append(rules, Rule{node.Span, int(outer)})
	}
	return rules
}
