// Package search finds the best Plan for a model within a budget.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"coppice/compiler"
	"coppice/compiler/layers"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
	"coppice/templates"
)

// ErrNoFit means that no plan fits the budget, or the shape that the search was held to.
var ErrNoFit = errors.New("no plan fits")

// Request is a search's input.
type Request struct {
	Model  *model.Model
	Budget resources.Budget
	Metric model.Metric
	// Paper restricts the search to Dryad's method.
	Paper bool
	// Guest leaves out the built-in host's port map, for an operator's host program.
	Guest bool
	// Hooks lists what that host offers.
	Hooks []templates.Hook
	// Shape holds the search to plans that this program can run by entries alone.
	Shape *program.Program
	// Capacity caps one bank's entries in Shape's tables, by table name.
	Capacity map[string]int

	// fallback encodes the model's fallback tree, if it has one, in so many entries.
	fallback        *layers.Encoding
	fallbackEntries int
}

// Result is a search's outcome.
type Result struct {
	Best *compiler.Plan
	// Candidates lists what was weighed, best first.
	Candidates []Candidate
	// Reason says why Best won.
	Reason string
	// Unbeatable is set by a search within a Shape if no other shape could earn a higher reward.
	Unbeatable bool
}

// Candidate is a plan that the search weighed.
type Candidate struct {
	compiler.Summary
	// Plan builds the candidate, for when the P4 compiler rejects a better one.
	Plan func() (*compiler.Plan, error) `json:"-"`
}

// Run searches on all cores. If nothing fits, its error matches ErrNoFit.
func Run(ctx context.Context, request Request) (*Result, error) {
	if err := request.Budget.Validate(); err != nil {
		return nil, err
	}
	request.Metric = cmp.Or(request.Metric, model.F1)
	switch request.Metric {
	case model.F1, model.Accuracy, model.Precision, model.Recall:
	default:
		return nil, fmt.Errorf("unknown metric %q: use f1, accuracy, precision or recall", request.Metric)
	}
	if request.Paper && (request.Model.Tree == nil || request.Model.Flow != nil) {
		return nil, errors.New("the paper's method is only for trees on per-packet features")
	}
	if request.Model.Fallback != nil {
		request = request.withFallback()
	}
	result, err := request.search(ctx)
	if errors.Is(err, ErrNoFit) && request.Shape == nil && request.Model.Tree != nil {
		err = fmt.Errorf("%w; %s", err, request.smallestBudget(ctx))
	}
	return result, err
}

func (r Request) search(ctx context.Context) (*Result, error) {
	switch {
	case r.Model.Network != nil:
		return searchNetwork(ctx, r)
	case r.Paper:
		return searchLevels(ctx, r)
	}
	return searchLayers(ctx, r)
}

// chip is the budget's chip, which Run has checked.
func (r Request) chip() resources.Chip {
	chip, _ := resources.ChipOf(r.Budget.Chip)
	return chip
}

func (r Request) stages() int { return r.Budget.StageLimit(r.chip()) }

// rounds is the most that both the budget and the host allow.
func (r Request) rounds() int {
	if r.Guest {
		return max(1, min(r.Budget.Rounds, templates.MostRounds(r.Hooks)))
	}
	return max(1, r.Budget.Rounds)
}

func (r Request) rules() int { return cmp.Or(r.Budget.Rules, math.MaxInt32) }
