package prefix

import (
	"encoding/binary"
	"math"
	"math/bits"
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
	pieces   []Piece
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

// nodeRef is the index of a trieNode or, for a prefix that overlaps only one piece, the complement of that piece's.
type nodeRef int32

// trieNode is a prefix that overlaps the pieces from first up to end.
type trieNode struct {
	Span
	first, end int32
	children   [2]nodeRef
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
		o.pieces, o.answer, o.trie, o.costs = pieces, o.answer[:0], o.trie[:0], o.costs[:0]
		o.emit(within, o.solve(within, 0, int32(len(pieces))), -1)
		rules = slices.Clone(o.answer)
		o.known[string(o.question)] = rules
	}
	return rules
}

func (s Span) appendTo(key []byte) []byte {
	return binary.LittleEndian.AppendUint64(key, uint64(s.Low)<<32|uint64(s.High))
}

// solve returns the node of a prefix that overlaps the pieces from first up to end.
func (o *Optimiser) solve(span Span, first, end int32) nodeRef {
	if end-first == 1 {
		return nodeRef(^first)
	}
	// Values outside the pieces do not matter, so the node is the least prefix that holds them.
	low, high := max(span.Low, o.pieces[first].Low), min(span.High, o.pieces[end-1].High)
	free := uint32(1)<<bits.Len32(low^high) - 1
	span = Span{low &^ free, low | free}
	left, right := span.halves()
	leftEnd := first
	for o.pieces[leftEnd].High <= left.High {
		leftEnd++
	}
	rightFirst := leftEnd
	if o.pieces[leftEnd].Low <= left.High {
		leftEnd++
	}
	children := [2]nodeRef{o.solve(left, first, leftEnd), o.solve(right, rightFirst, end)}
	o.trie = append(o.trie, trieNode{})
	node := &o.trie[len(o.trie)-1]
	node.Span, node.first, node.end, node.children, node.at, node.ruled = span, first, end, children, int32(len(o.costs)), impossible
	for piece := first; piece <= end; piece++ {
		cost := o.cost(children[0], piece) + o.cost(children[1], piece)
		o.costs = append(o.costs, cost)
		if piece < end && cost+o.pieces[piece].Weight < node.ruled {
			node.ruled, node.choice = cost+o.pieces[piece].Weight, piece
		}
	}
	return nodeRef(len(o.trie) - 1)
}

func (s Span) halves() (low, high Span) {
	middle := s.Low + (s.High-s.Low)/2
	return Span{s.Low, middle}, Span{middle + 1, s.High}
}

// unruled is a node's cost with no rule of its own, under an outer rule for a piece.
func (o *Optimiser) unruled(node *trieNode, outer int32) int32 {
	if outer < node.first || outer > node.end {
		outer = node.end
	}
	return o.costs[node.at+outer-node.first]
}

func (o *Optimiser) cost(at nodeRef, outer int32) int32 {
	switch {
	case at >= 0:
		return min(o.trie[at].ruled, o.unruled(&o.trie[at], outer))
	case int32(^at) == outer:
		return 0
	}
	return o.pieces[^at].Weight
}

// emit adds the rules of the prefix that a node was solved for to the answer.
func (o *Optimiser) emit(span Span, at nodeRef, outer int32) {
	if at < 0 {
		if int32(^at) != outer {
			o.answer = append(o.answer, Rule{span, int(^at)})
		}
		return
	}
	node := &o.trie[at]
	// Of equal lists, the one with narrower prefixes overlaps less and so needs fewer priorities.
	ruled := node.ruled < o.unruled(node, outer)
	if ruled {
		outer = node.choice
	}
	left, right := node.halves()
	o.emit(left, node.children[0], outer)
	o.emit(right, node.children[1], outer)
	if ruled {
		o.answer = append(o.answer, Rule{node.Span, int(outer)})
	}
}
