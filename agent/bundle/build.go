package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"coppice/compiler"
	"coppice/compiler/p4c"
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
	// Request is searched once for each of Stages; zero is all that are free.
	Request search.Request
	Stages  []int
	// Built hears of the plan for each budget.
	Built func(plan *compiler.Plan)
}

// Build compiles the best program for each budget, and returns the bundle's file.
func Build(ctx context.Context, order Order) ([]byte, error) {
	if len(order.Stages) > MaxPrograms {
		return nil, fmt.Errorf("%d budgets are over the limit of %d", len(order.Stages), MaxPrograms)
	}
	free, err := order.probeHost(ctx)
	if err != nil {
		return nil, err
	}
	var pipelines []device.Pipeline
	for _, stages := range order.Stages {
		request := order.Request
		request.Budget.Stages = stages
		request.Budget, _ = probe.Combine(probe.Reading{Budget: request.Budget}, free)
		plan, pipeline, err := order.compileBest(ctx, request)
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

func (o *Order) compileBest(ctx context.Context, request search.Request) (*compiler.Plan, device.Pipeline, error) {
	result, err := search.Run(ctx, request)
	if err != nil {
		return nil, device.Pipeline{}, err
	}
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
