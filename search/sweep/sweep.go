// Package sweep measures a model's quality over a range of budgets, beside the paper's method, and draws it.
package sweep

import (
	"context"
	"errors"

	"coppice/compiler"
	"coppice/search"
)

// Point is the best plan at one budget by each method, or nil where none fits.
type Point struct {
	Limit   int               `json:"limit"`
	Coppice *compiler.Summary `json:"coppice"`
	Paper   *compiler.Summary `json:"paper"`
}

// Sweep is a curve over stages and one over rules, each with the rest of the budget as given.
type Sweep struct {
	Stages []Point `json:"stages"`
	Rules  []Point `json:"rules"`
}

// Run searches at every number of stages up to mostStages, and at rule budgets
// that double until neither method uses more.
func Run(ctx context.Context, request search.Request, mostStages int) (*Sweep, error) {
	var sweep Sweep
	for stages := 1; stages <= mostStages; stages++ {
		varied := request
		varied.Budget.Stages = stages
		point, err := measure(ctx, varied, stages)
		if err != nil {
			return nil, err
		}
		sweep.Stages = append(sweep.Stages, point)
	}
	most := 0
	for _, plan := range []*compiler.Summary{sweep.Stages[mostStages-1].Coppice, sweep.Stages[mostStages-1].Paper} {
		if plan != nil {
			most = max(most, plan.Entries)
		}
	}
	for rules := 16; rules == 16 || rules/2 < most; rules *= 2 {
		request.Budget.Rules = rules
		point, err := measure(ctx, request, rules)
		if err != nil {
			return nil, err
		}
		sweep.Rules = append(sweep.Rules, point)
	}
	return &sweep, nil
}

func measure(ctx context.Context, request search.Request, limit int) (point Point, err error) {
	point.Limit, request.Paper = limit, false
	if point.Coppice, err = best(ctx, request); err == nil && request.Model.Tree != nil && request.Model.Flow == nil {
		request.Paper = true
		point.Paper, err = best(ctx, request)
	}
	return point, err
}

func best(ctx context.Context, request search.Request) (*compiler.Summary, error) {
	result, err := search.Run(ctx, request)
	if errors.Is(err, search.ErrNoFit) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &result.Best.Summary, nil
}
