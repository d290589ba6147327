package packing

import (
	"slices"
	"sort"

	"coppice/compiler/layers"
	"coppice/model"
)

func (p *Packing) placed(node int32) bool { return p.Steps[node] != layers.Cut }

// dropUseless prunes the splits that gain nothing without the ones that found no place.
func (p *Packing) dropUseless() (kept []bool) {
	kept = make([]bool, len(p.Steps))
	p.source.keepGainful(kept, p.placed)
	for i, keep := range kept {
		if !keep && p.source.wanted[i] {
			p.Steps[i], p.byLayer = layers.Cut, nil
		}
	}
	return kept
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
	source, kept := p.source, p.dropUseless()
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

	tally := source.tally(func(int32) bool { return false })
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

// Figures describes a packing.
type Figures struct {
	Tally          model.Tally
	Splits, Depth  int
	Entries        int
	EntriesByLayer []int
	// RoundShares holds the share of the training rows that finish in each round, up to the last that a packet can reach.
	RoundShares []float64
}

// Figures measures the packing.
func (p *Packing) Figures() Figures {
	figures := Figures{Tally: p.source.tally(p.placed)}
	figures.EntriesByLayer, figures.Entries = p.usage()
	depths, rows := make([]int32, len(p.Steps)), make([]float64, p.Rounds)
	lastRound, total := 0, 0.0
	for i, node := range p.Tree.Nodes {
		if !p.placed(int32(i)) {
			continue
		}
		round := int(p.Steps[i]) / len(p.Layers)
		figures.Splits, figures.Depth, lastRound = figures.Splits+1, max(figures.Depth, int(depths[i])+1), max(lastRound, round)
		for _, child := range [...]int32{node.Left, node.Right} {
			if depths[child] = depths[i] + 1; !p.placed(child) {
				reaching := p.Tree.RowsAt(child)
				rows[round], total = rows[round]+reaching, total+reaching
			}
		}
	}
	figures.RoundShares = slices.Clip(rows[:lastRound+1])
	for round := range figures.RoundShares {
		rows[round] /= max(total, 1e-300)
	}
	return figures
}
