package search

import (
	"context"
	"slices"
	"sort"

	"coppice/compiler"
	"coppice/compiler/levels"
	"coppice/model"
)

// bitChoice is a bit threshold, and the rules that a stage holds with it.
type bitChoice struct{ bit, size int }

// paperSizes are the paper's measurements for its features, largest threshold
// first, since that wins among equals. A 32-bit feature is too wide for a range.
var paperSizes = []bitChoice{{32, 4050}, {16, 4050}, {8, 1067}, {1, 810}, {0, 410}}

// searchLevels is Dryad's progressive search over rounds, depth and bit threshold.
func searchLevels(ctx context.Context, r Request) (*Result, error) {
	stats := newDepthStats(r.Model, r.stages()*r.rounds()-1)
	if r.Shape != nil {
		return r.choose(ctx, r.heldLevels(stats))
	}
	choices := paperSizes
	if !slices.ContainsFunc(r.Model.Features, func(f model.Feature) bool { return f.Bits > 16 }) {
		choices = choices[1:]
	}
	drafts := r.levelDrafts(stats, choices)
	result, err := r.choose(ctx, drafts)
	if ctx.Err() == nil && (err != nil || len(result.Candidates) < len(drafts)) {
		// The paper's sizes do not hold for these features or these blocks.
		return r.choose(ctx, r.levelDrafts(stats, r.measuredSizes(choices)))
	}
	return result, err
}

// levelStages is the stages left for levels. Carried features take one, to check the port that they came from.
func (r Request) levelStages() int {
	if slices.ContainsFunc(r.Model.Features, model.Feature.Carried) {
		return r.stages() - 1
	}
	return r.stages()
}

// levelDrafts returns the best pruning for each number of rounds.
func (r Request) levelDrafts(stats *depthStats, choices []bitChoice) (drafts []draft) {
	for rounds := 1; rounds <= r.rounds(); rounds++ {
		tables := r.levelStages()
		if rounds > 1 {
			tables-- // the last stage does the looping
		}
		var shapes []levels.Shape
		for _, choice := range choices {
			shapes = append(shapes, levels.Shape{Tables: tables, Size: choice.size, Bit: choice.bit, Rounds: rounds})
		}
		best, ok := r.bestDepth(stats, shapes, tables*(rounds-1), tables*rounds-1)
		if !ok {
			break // further rounds share the same tables, which are full, or the tree has ended
		}
		drafts = append(drafts, best)
	}
	return drafts
}

func (r Request) heldLevels(stats *depthStats) []draft {
	shape, ok := compiler.ShapeOf[levels.Shape](r.Shape, levels.Name)
	if !ok || shape.Tables < 1 || shape.Tables > len(r.Shape.Tables) {
		return nil
	}
	if best, ok := r.bestDepth(stats, []levels.Shape{shape}, 0, shape.Tables*min(shape.Rounds, r.rounds())-1); ok {
		return []draft{best}
	}
	return nil
}

// bestDepth finds the best depth in a range that one of the shapes holds, and takes the first that does.
func (r Request) bestDepth(stats *depthStats, shapes []levels.Shape, least, most int) (best draft, found bool) {
	for depth := least; depth <= min(most, stats.deepest); depth++ {
		for _, shape := range shapes {
			entries, fits := stats.fit(depth, shape, r.Capacity)
			if !fits || entries > r.rules() {
				continue
			}
			rounds := 1 + depth/shape.Tables
			if summary := r.scored(stats.tallies[depth], latency(rounds)); !found || summary.Reward > best.Reward {
				summary.Encoding, summary.Depth, summary.Bit, summary.Rounds = levels.Name, depth, shape.Bit, rounds
				summary.Leaves, summary.Entries, summary.LoopShare = stats.leaves(depth), entries, stats.shareFrom(depth, shape.Tables)
				found, best = true, draft{summary, func() (*model.Model, compiler.Part) {
					tree := stats.pruned(depth)
					return r.withTree(tree), levels.Encoding{Shape: shape, Tree: tree}
				}}
			}
			break
		}
	}
	return best, found
}

// measuredSizes lowers each size to what the cost model allows in every stage of the budget.
func (r Request) measuredSizes(choices []bitChoice) (measured []bitChoice) {
	for _, choice := range choices {
		choice.size = sort.Search(choice.size, func(size int) bool {
			shape := levels.Shape{Tables: r.levelStages(), Size: size + 1, Bit: choice.bit, Rounds: 1}
			_, _, err := r.lay(r.Model, levels.Encoding{Shape: shape})
			return err != nil
		})
		if choice.size > 0 {
			measured = append(measured, choice)
		}
	}
	return measured
}
