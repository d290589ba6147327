package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"coppice/agent/builds"
	"coppice/resources"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

const compiling = "compiling"

// reconcile brings the device to the wanted work. If that cannot be, it keeps
// the last good work in place, on the present budget or else on its old one.
// It returns builds.ErrPending, or a fault that may pass; other outcomes go into the status.
func (a *Agent) reconcile(ctx context.Context) (err error) {
	if turns := a.options.Turns; turns != nil {
		if err := turns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer turns.Release(1)
	}
	if a.status.Activity != compiling {
		a.started = time.Now()
	}
	a.nextLook, a.awaitsWindow, a.status.Activity = time.Time{}, false, ""
	a.pauseSampling()
	defer a.resumeSampling(ctx)
	if err = a.learnTarget(ctx); err == nil {
		err = a.adaptOrKeep(ctx)
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, builds.ErrPending):
		a.status.Activity = compiling
		a.note(aboutDevice)
	default:
		a.builds.Abandon()
		a.note(aboutDevice, problemsOf(err)...)
	}
	return err
}

func (a *Agent) learnTarget(ctx context.Context) (err error) {
	if a.target == nil {
		a.target, err = identify(ctx, a.config.Device.Kind, a.device)
		a.probeLinks(ctx)
	}
	return err
}

func (a *Agent) adaptOrKeep(ctx context.Context) error {
	wanted := a.wanted
	if wanted == nil {
		wanted = a.good
	}
	budget, err := a.budget(ctx, wanted)
	if err == nil && wanted != nil {
		err = a.adapt(ctx, wanted, budget)
	}
	if errors.Is(err, errNoBudget) {
		err = nil // the budget file's own problem says it
	}
	if !isProblem(err) {
		a.note(aboutPlan)
		return err
	}
	problems := problemsOf(err)
	a.note(aboutPlan, problems...)
	if slices.Contains([]fleet.Code{fleet.ForeignProgram, fleet.CompileFailed, fleet.InstallFailed}, problems[0].Code) {
		a.lookAgainAt(time.Now().Add(time.Minute)) // nothing announces that a program has gone, or a compiler has come
	}
	if a.good == nil || errors.Is(err, errInstalled) {
		return nil
	}
	return a.keepGood(ctx, wanted != a.good)
}

// keepGood writes nothing, unless the budget has changed or the device has lost its entries.
func (a *Agent) keepGood(ctx context.Context, tryPresentBudget bool) error {
	budgets := []resources.Budget{a.store.Good.Budget}
	if budget, err := a.budget(ctx, a.good); err == nil && tryPresentBudget {
		budgets = []resources.Budget{budget, a.store.Good.Budget}
	} else if intact, _ := a.installer.Intact(ctx); intact && a.running != nil {
		return nil
	}
	for _, budget := range budgets {
		if err := a.adapt(ctx, a.good, budget); !isProblem(err) {
			return err
		} else if errors.Is(err, errInstalled) {
			break
		}
	}
	return nil
}

// errInstalled marks a problem in spite of which the work was installed.
var errInstalled = errors.New("installed")

func isProblem(err error) bool {
	_, is := errors.AsType[fleet.Problem](err)
	return is
}

// problemsOf puts an error, or none, into the terms of a status.
func problemsOf(err error) []fleet.Problem {
	problem, is := errors.AsType[fleet.Problem](err)
	switch {
	case err == nil:
		return nil
	case is:
	case errors.Is(err, device.ErrUnreachable):
		problem = failure(fleet.DeviceUnreachable, "start the switch's P4Runtime or BF Runtime server, or mend device.address", "%v", err)
	case errors.Is(err, device.ErrNotPrimary):
		problem = failure(fleet.NotPrimary, "stop the other controller, or share the device by a Stratum role or over BF Runtime", "%v", err)
	default:
		problem = failure(fleet.InstallFailed, "see the device's own log; the agent keeps trying", "%v", err)
	}
	return []fleet.Problem{problem}
}
