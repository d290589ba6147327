package packing

import (
	"sort"

	"coppice/compiler/layers"
	"coppice/model"
)

func (p *Packing) placed(node int32) bool { return p.Steps[node] != layers.Cut }

// dropUseless prunes the splits that gain nothing without the ones that found no place, and returns what the rest gain.
func (p *Packing) dropUseless(at int32) float64 {
	if !p.placed(at) {
		if p.source.wanted[at] {
			p.byLayer = nil // entries were counted that pass it on
		}
		return 0
	}
	node := &p.Tree.Nodes[at]
	gain := p.source.gain[at] + p.dropUseless(node.Left) + p.dropUseless(node.Right)
	if gain <= 0 {
		p.cut(at)
	}
	return max(0, gain)
}

func (p *Packing) cut(at int32) {
	if p.placed(at) {
		p.Steps[at], p.byLayer = layers.Cut, nil
		p.cut(p.Tree.Nodes[at].Left)
		p.cut(p.Tree.Nodes[at].Right)
	}
}

// sequence moves a packing between the prunings that are prefixes of an order.
type sequence struct {
	*Packing
	order []int32
	steps []int16
	kept  int
}

func (p *Packing) sequence(order []int32) *sequence {
	s := &sequence{Packing: p, order: order, steps: make([]int16, len(order)), kept: len(order)}
	for i, at := range order {
		s.steps[i] = p.Steps[at]
	}
	return s
}

func (s *sequence) keep(count int) {
	for ; s.kept > count; s.kept-- {
		s.Steps[s.order[s.kept-1]] = layers.Cut
	}
	for ; s.kept < count; s.kept++ {
		s.Steps[s.order[s.kept]] = s.steps[s.kept]
	}
}

// Trim prunes the packing to at most so many entries. The order of pruning does
// not depend on that number, so more entries never give a worse tree.
func (p *Packing) Trim(entries int) {
	// A shorter list can take a few more prefixes, so each table's own use is a limit too.
	room, _ := p.usage()
	source, kept := p.source, make([]bool, len(p.Steps))
	for i := range kept {
		kept[i] = p.placed(int32(i))
	}
	pruning := p.sequence(source.rank(kept, source.rates(kept, p.costs)).splits)
	p.byLayer = nil
	fits := func(count int) bool {
		pruning.keep(count)
		byLayer, total := p.Usage(entries)
		for layer, rows := range byLayer {
			if rows > room[layer] {
				return false
			}
		}
		return total <= entries
	}
	most := sort.Search(len(pruning.order), func(i int) bool { return !fits(i + 1) })

	tally := model.NewTally(source.tree.Classes)
	tally.AddLeaf(source.evidenceAt(0), int(source.classes[0]))
	best, bestScore := 0, tally.Score(source.metric)
	for i, at := range pruning.order[:most] {
		tally.Split(source.tree, source.evidence, source.classes, at)
		if score := tally.Score(source.metric); score >= bestScore && score <= source.ceiling+1e-12 {
			best, bestScore = i+1, score
		}
	}
	if !fits(best) {
		pruning.keep(most)
	}
}

// usage is Usage without a limit, which counts again only after a change.
func (p *Packing) usage() (byLayer []int, total int) {
	if p.byLayer == nil {
		p.byLayer, p.entries = p.Usage(1 << 30)
	}
	return p.byLayer, p.entries
}
