package packing

import (
	"slices"

	"coppice/model"
)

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
	figures := Figures{Tally: model.NewTally(p.Tree.Classes)}
	figures.EntriesByLayer, figures.Entries = p.usage()
	rows, lastRound, total := make([]float64, p.Rounds), 0, 0.0
	var visit func(at int32, depth, round int)
	visit = func(at int32, depth, round int) {
		if !p.placed(at) {
			reaching := p.Tree.RowsAt(at)
			figures.Tally.AddLeaf(p.source.evidenceAt(at), int(p.source.classes[at]))
			figures.Depth, lastRound, rows[round], total = max(figures.Depth, depth), max(lastRound, round), rows[round]+reaching, total+reaching
			return
		}
		if figures.Splits++; int(p.Steps[at]) >= len(p.Layers) {
			round = int(p.Steps[at]) / len(p.Layers)
		}
		visit(p.Tree.Nodes[at].Left, depth+1, round)
		visit(p.Tree.Nodes[at].Right, depth+1, round)
	}
	visit(0, 0, 0)
	figures.RoundShares = slices.Clip(rows[:lastRound+1])
	for round := range figures.RoundShares {
		rows[round] /= max(total, 1e-300)
	}
	return figures
}
