package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/internal/parallel"
	"coppice/model"
)

// latency is the nanoseconds that the Dryad paper measured on Tofino for a packet that takes so many rounds.
func latency(rounds int) float64 {
	switch rounds {
	case 1:
		return 753
	case 2:
		return 870
	}
	return 753 + 658*float64(rounds)
}

// paperAlpha is the paper's weight for its slowest links.
const paperAlpha = 0.9

// alpha is the weight of quality. If it is unknown, the rounds that the operator grants are taken to be free.
func (r Request) alpha() float64 {
	switch {
	case r.Budget.Alpha != nil:
		return *r.Budget.Alpha
	case r.Paper:
		return paperAlpha
	}
	return 1
}

func (r Request) reward(quality, nanoseconds float64) float64 {
	return r.alpha()*quality + (1-r.alpha())*100/nanoseconds
}

// scored starts the summary of a pruning of the request's tree.
func (r Request) scored(tally model.Tally, nanoseconds float64) compiler.Summary {
	_, scoredOn := r.Model.Tree.Evidence()
	quality := tally.Score(r.Metric)
	return compiler.Summary{
		F1: tally.Score(model.F1), Quality: quality, Metric: r.Metric, ScoredOn: scoredOn,
		Reward: r.reward(quality, nanoseconds),
	}
}

// withTree is the request's model with a pruned tree.
func (r Request) withTree(tree *model.Tree) *model.Model {
	pruned := *r.Model
	pruned.Tree = tree
	return &pruned
}

// footprint adds up a plan's share of a chip, in stages' worth of memory. A stage
// itself counts for less, since the host can use what the plan leaves of it.
func footprint(s compiler.Summary) float64 {
	return float64(s.TCAMBlocks)/24 + float64(s.SRAMBlocks)/80 + 0.4*float64(s.Stages)
}

// betterFirst orders plans by reward, and equals by what they take.
func betterFirst(a, b compiler.Summary) int {
	// Sums of the same counts differ in their last bits with the order of adding.
	if gap := b.Reward - a.Reward; gap > 1e-12 || gap < -1e-12 {
		return cmp.Compare(gap, 0)
	}
	return cmp.Or(cmp.Compare(a.Rounds, b.Rounds), cmp.Compare(footprint(a), footprint(b)), cmp.Compare(a.Entries, b.Entries))
}

// draft is a candidate whose program has yet to be built.
type draft struct {
	compiler.Summary
	// core returns the model as deployed, and its encoding.
	core func() (*model.Model, compiler.Part)
}

// choose builds the drafts, and ranks those that fit.
func (r Request) choose(ctx context.Context, drafts []draft) (*Result, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	plans, errs := make([]*compiler.Plan, len(drafts)), make([]error, len(drafts))
	parallel.For(len(drafts), func(i int) {
		if plans[i], errs[i] = r.assemble(drafts[i].core()); errs[i] == nil {
			summary := drafts[i].Summary
			summary.Stages, summary.TCAMBlocks, summary.SRAMBlocks = plans[i].Stages, plans[i].TCAMBlocks, plans[i].SRAMBlocks
			summary.Entries += r.fallbackEntries
			plans[i].Summary = summary
		}
	})
	plans = slices.DeleteFunc(plans, func(plan *compiler.Plan) bool { return plan == nil })
	if len(plans) == 0 {
		return nil, cmp.Or(append(errs, ErrNoFit)...)
	}
	slices.SortStableFunc(plans, func(a, b *compiler.Plan) int { return betterFirst(a.Summary, b.Summary) })
	result := &Result{Best: plans[0], Reason: r.reason(plans)}
	for _, plan := range plans {
		result.Candidates = append(result.Candidates, Candidate{plan.Summary, func() (*compiler.Plan, error) { return plan, nil }})
	}
	return result, nil
}

func (r Request) reason(plans []*compiler.Plan) string {
	best := plans[0].Summary
	if len(plans) == 1 {
		return "it is the only candidate"
	}
	switch next := plans[1].Summary; {
	case best.Reward-next.Reward <= 1e-12 && best.Rounds < next.Rounds:
		return "it is as good as the next candidate, in fewer rounds"
	case best.Reward-next.Reward <= 1e-12:
		return "it is as good as the next candidate, and takes no more of the chip"
	case best.Quality > next.Quality && best.Rounds <= next.Rounds:
		return fmt.Sprintf("its %s is %.6f above the next candidate's", r.Metric, best.Quality-next.Quality)
	case best.Quality > next.Quality:
		return fmt.Sprintf("its %s is %.6f above the next candidate's, which at alpha %g outweighs its extra rounds", r.Metric, best.Quality-next.Quality, r.alpha())
	default:
		return fmt.Sprintf("at alpha %g its lower latency outweighs the next candidate's %.6f more %s", r.alpha(), next.Quality-best.Quality, r.Metric)
	}
}
