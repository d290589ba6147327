package agent

import (
	"context"
	"time"

	"coppice/agent/drift"
	"coppice/model"
	"coppice/transport/fleet"
)

// lastReportTime bounds what a stopping agent spends on its open window.
const lastReportTime = 2 * time.Second

// observe reads the counters and reports the windows that end. It returns false
// if the device does not answer, or no longer holds what was installed.
func (a *Agent) observe(ctx context.Context, now time.Time) bool {
	if intact, err := a.installer.Intact(ctx); err != nil || !intact {
		return false
	}
	counters, err := a.readCounters(ctx)
	if err != nil {
		return false
	}
	for _, window := range a.monitor.Observe(now, counters) {
		a.reportWindow(window)
		if window.Drift {
			a.log.Warn("the traffic has drifted", "features", window.Moved, "distance", window.Distance)
			a.sample(ctx, window, "")
		} else if window.HasUnknown(a.running.plan.Model) && now.Sub(a.sampled) > drift.UnknownSampleGap {
			a.sample(ctx, window, model.UnknownClass)
		}
	}
	return true
}

func (a *Agent) readCounters(ctx context.Context) ([][]uint64, error) {
	began := time.Now()
	counters, err := a.device.Counters(ctx)
	if err == nil {
		a.counted = began
	}
	return counters, err
}

// countAnew says that the device has a new program, whose counters start from zero.
func (a *Agent) countAnew() {
	a.counted = time.Time{}
	a.monitor.Reloaded()
}

// collect takes what the counters hold before their meaning changes.
func (a *Agent) collect(ctx context.Context) error {
	counters, err := a.readCounters(ctx)
	if err == nil {
		a.monitor.Collect(counters)
	}
	return err
}

func (a *Agent) reportWindow(window drift.Window) {
	kind := fleet.Window
	if window.Drift {
		kind = fleet.Alarm
	}
	a.reports.add(kind, a.running.status.Model, window)
}

// lastReport closes the open window, so that a restart loses few counts, and puts away what cannot be sent.
func (a *Agent) lastReport(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lastReportTime)
	defer cancel()
	if a.running != nil && a.link != nil && a.collect(ctx) == nil {
		for _, window := range a.monitor.Close(time.Now()) {
			if window.Total() > 0 {
				a.reportWindow(window)
			}
		}
	}
	a.endSampling()
	a.reports.flush(ctx)
	a.save()
}
