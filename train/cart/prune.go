package cart

import (
	"math"

	"coppice/model"
)

// pruneNoise is cost-complexity pruning: a leaf has a price, and a split stays
// if its sub-tree removes more impurity than its leaves cost. The held-out rows
// choose only that price, so they remain a fair test of the result.
func pruneNoise(tree *model.Tree, weights []float64) *model.Tree {
	p := pruner{tree: tree, weights: weights, classes: tree.NodeClasses(), impurity: impurities(tree)}
	p.cost, p.keep = make([]float64, len(tree.Nodes)), make([]bool, len(tree.Nodes))
	var prices, scores []float64
	for price := 0.25; len(prices) == 0 || price < p.impurity[0]; price *= math.Sqrt2 {
		p.setPrice(price)
		tally := model.NewTally(tree.Classes)
		p.tally(tally, 0)
		prices, scores = append(prices, price), append(scores, tally.Score(model.F1))
	}
	// Neighbours count too, since one price's score is noisy. Of equals the higher price wins.
	best, bestScore := 0, -1.0
	for i := range scores {
		if score := scores[max(i-1, 0)] + 2*scores[i] + scores[min(i+1, len(scores)-1)]; score >= bestScore {
			best, bestScore = i, score
		}
	}
	p.setPrice(prices[best])
	return tree.Cut(func(node int32) bool { return p.keep[node] })
}

type pruner struct {
	tree           *model.Tree
	weights        []float64
	classes        []uint8
	impurity, cost []float64
	keep           []bool
}

// impurities is each node's Gini impurity times its weight.
func impurities(tree *model.Tree) []float64 {
	result := make([]float64, len(tree.Nodes))
	for i := range result {
		var weight, squares float64
		for _, count := range tree.CountsAt(int32(i)) {
			weight, squares = weight+count, squares+count*count
		}
		result[i] = weight - squares/weight
	}
	return result
}

func (p *pruner) setPrice(price float64) {
	for i := len(p.tree.Nodes) - 1; i >= 0; i-- {
		node := p.tree.Nodes[i]
		p.cost[i] = p.impurity[i] + price
		if p.keep[i] = !node.IsLeaf() && p.cost[node.Left]+p.cost[node.Right] < p.cost[i]; p.keep[i] {
			p.cost[i] = p.cost[node.Left] + p.cost[node.Right]
		}
	}
}

func (p *pruner) tally(tally model.Tally, at int32) {
	if p.keep[at] {
		p.tally(tally, p.tree.Nodes[at].Left)
		p.tally(tally, p.tree.Nodes[at].Right)
		return
	}
	for class, weight := range p.weights {
		tally.Add(class, int(p.classes[at]), weight*p.tree.HeldOut[int(at)*p.tree.Classes+class])
	}
}
