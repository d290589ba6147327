package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/p4c"
	"coppice/model"
	"coppice/resources"
	"coppice/resources/probe"
	"coppice/search"
	"coppice/transport/device"
)

// MostRejections bounds the programs that are tried for one budget when the compiler refuses one after another.
const MostRejections = 5

// Order says what to compile.
type Order struct {
	Compiler *p4c.Compiler
	// Job names the chip to compile for, and any host program.
	Job p4c.Job
	// Request is searched for each of Models with each of Stages; zero stages are all that are free.
	Request search.Request
	Models  []*model.Model
	Stages  []int
	// Built hears of each plan.
	Built func(plan *compiler.Plan)
}

// Build compiles the best program for each model and each budget that holds it, and returns
// the bundle's file. Every model must fit some budget, and every budget must hold some model.
func Build(ctx context.Context, order Order) ([]byte, error) {
	if programs := len(order.Models) * len(order.Stages); programs > MaxPrograms {
		return nil, fmt.Errorf("%d programs are over the limit of %d", programs, MaxPrograms)
	}
	free, err := order.probeHost(ctx)
	if err != nil {
		return nil, err
	}
	results, err := order.searchAll(ctx, free)
	if err != nil {
		return nil, err
	}
	var pipelines []device.Pipeline
	for _, result := range results {
		plan, pipeline, err := order.compileBest(ctx, result)
		if err != nil {
			return nil, err
		}
		order.Built(plan)
		if !slices.ContainsFunc(pipelines, func(p device.Pipeline) bool { return p.Program.Hash() == plan.Program.Hash() }) {
			pipelines = append(pipelines, pipeline)
		}
	}
	return Encode(order.Job.Chip, pipelines)
}

func (o *Order) searchAll(ctx context.Context, free probe.Reading) (results []*search.Result, _ error) {
	modelMisses, budgetMisses := make([]int, len(o.Models)), make([]int, len(o.Stages))
	for i, m := range o.Models {
		for j, stages := range o.Stages {
			request := o.Request
			request.Model, request.Budget.Stages = m, stages
			request.Budget, _ = probe.Combine(probe.Reading{Budget: request.Budget}, free)
			result, err := search.Run(ctx, request)
			if err == nil {
				results = append(results, result)
				continue
			}
			modelMisses[i]++
			if budgetMisses[j]++; !errors.Is(err, search.ErrNoFit) || budgetMisses[j] == len(o.Models) {
				return nil, err
			}
			if modelMisses[i] == len(o.Stages) {
				return nil, fmt.Errorf("model %d of %d: %w", i+1, len(o.Models), err)
			}
		}
	}
	return results, nil
}

func (o *Order) probeHost(ctx context.Context) (_ probe.Reading, err error) {
	if o.Request.Guest = o.Job.Host != ""; !o.Request.Guest {
		return probe.Reading{}, nil
	}
	if o.Request.Hooks, err = probe.Hooks(o.Job.Host); err != nil {
		return probe.Reading{}, err
	}
	chip, unknown := resources.ChipOf(o.Job.Chip)
	report, err := o.Compiler.Probe(ctx, o.Job)
	if err = cmp.Or(unknown, err); err != nil {
		return probe.Reading{}, err
	}
	return probe.FromHost(report, chip)
}

func (o *Order) compileBest(ctx context.Context, result *search.Result) (*compiler.Plan, device.Pipeline, error) {
	var first error
	for plan := range result.Plans(MostRejections) {
		job := o.Job
		job.Program = plan.Program
		built, err := o.Compiler.Build(ctx, job)
		if err == nil {
			return plan, built.Pipeline, nil
		}
		if first = cmp.Or(first, err); !errors.As(err, new(*p4c.Error)) {
			break
		}
	}
	return nil, device.Pipeline{}, first
}
