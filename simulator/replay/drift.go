package replay

import (
	"context"
	"errors"
	"time"

	"coppice/agent/drift"
	"coppice/compiler"
	"coppice/compiler/histogram"
)

// WatchDrift sends the input through a simulator that runs a plan, and judges its
// counters as an agent would, in windows of that many packets or flows. The last may be shorter.
func WatchDrift(ctx context.Context, s *Simulated, plan *compiler.Plan, in *Input, size uint64, sensitivity drift.Sensitivity, each func(drift.Window) error) error {
	watched := histogram.Of(plan.Program, plan.Model).Features
	if len(watched) == 0 {
		return errors.New("the plan has no room for histograms")
	}
	monitor := drift.NewMonitor(drift.Options{Sensitivity: sensitivity})
	monitor.Collect(s.Engine.Counters())
	monitor.Activate(plan, s.Settings, s.Bank)
	counter, closedAt := histogram.Counter(plan.Program, watched[0]), uint64(0)
	closeWindow := func(least uint64) error {
		counted := s.Engine.Counted(counter)
		if counted-closedAt < least {
			return nil
		}
		closedAt = counted
		monitor.Collect(s.Engine.Counters())
		return each(monitor.Close(time.Time{})[0])
	}
	if err := s.Run(ctx, in, func([]uint32) error { return closeWindow(size) }); err != nil {
		return err
	}
	return closeWindow(1)
}
