package agent

import (
	"context"
	"time"

	"coppice/agent/drift"
	"coppice/transport/fleet"
)

// sampling is a collection of rows. It pauses for each reconciliation.
type sampling struct {
	*drift.Collection
	// model is the digest of the model whose features the rows have.
	model string
	task  *task
	// reported belongs to the task while that runs.
	reported bool
}

// sample collects feature rows, of one class or of all, in the background.
func (a *Agent) sample(ctx context.Context, alarm drift.Window, class string) {
	if a.config.Drift.SampleRows == 0 || a.link == nil {
		return
	}
	a.endSampling()
	limits := drift.Sampling{Rows: a.config.Drift.SampleRows, FlowKeys: a.running.work.assignment.SampleFlowKeys, Class: class}
	a.sampling = &sampling{Collection: drift.NewCollection(a.running.plan.Model, alarm, limits), model: a.running.status.Model}
	a.sampled = time.Now()
	a.resumeSampling(ctx)
}

func (a *Agent) pauseSampling() {
	if a.sampling != nil {
		a.sampling.task.stop()
	}
}

func (a *Agent) resumeSampling(ctx context.Context) {
	s := a.sampling
	if s == nil || s.reported || a.running == nil || a.running.work.withdrawn || a.running.status.Model != s.model {
		a.endSampling()
		return
	}
	program := a.running.plan.Program
	s.task = a.start(ctx, func(ctx context.Context) {
		err := s.Run(ctx, a.device, program)
		if ctx.Err() != nil {
			return
		}
		if a.reportSamples(s); err != nil {
			a.log.Warn("cannot sample the traffic", "error", err)
		}
	})
}

func (a *Agent) endSampling() {
	if a.pauseSampling(); a.sampling != nil {
		a.reportSamples(a.sampling)
	}
	a.sampling = nil
}

func (a *Agent) reportSamples(s *sampling) {
	if !s.reported && len(s.Samples.Rows) > 0 {
		a.reports.add(fleet.Samples, s.model, s.Samples)
	}
	s.reported = true
}
