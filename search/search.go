// Package search finds the best Plan for a model within a budget.
package search

import (
	"context"
	"errors"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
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
	// Shape holds the search to plans that this program can run by entries alone.
	Shape *program.Program
	// Capacity caps one bank's entries in Shape's tables, by table name.
	Capacity map[string]int
}

// Result is a search's outcome.
type Result struct {
	Best *compiler.Plan
	// Candidates lists what was weighed, best first.
	Candidates []Candidate
	// Reason says why Best won.
	Reason string
}

// Candidate is a plan that the search weighed.
type Candidate struct {
	compiler.Summary
	// Plan builds the candidate, for when the P4 compiler rejects a better one.
	Plan func() (*compiler.Plan, error) `json:"-"`
}

// Run searches on all cores.
func Run(ctx context.Context, request Request) (*Result, error) {
	panic("not built yet")
}
