package agent

import (
	"context"
	"errors"
	"maps"
	"time"

	"coppice/agent/builds"
	"coppice/agent/filewatch"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	// givenUpAfter is the number of tries, about six seconds' worth, after which a
	// fault that may pass is reported as the instruction's outcome. The tries go on.
	givenUpAfter = 7
	// compileAgainAfter is how long a program that failed to compile or load is passed by.
	compileAgainAfter = time.Hour
)

func retryDelay(failures int) time.Duration { return min(firstRetry<<min(failures-1, 16), lastRetry) }

// events is all that can wake the loop. A nil channel never does.
type events struct {
	desired               <-chan fleet.Desired
	deviceChanged         <-chan struct{}
	budgetSaved, newModel signal
	poll, retry           <-chan time.Time
}

func (a *Agent) loop(ctx context.Context) {
	poll := time.NewTicker(a.config.Device.Poll)
	defer poll.Stop()
	e := events{poll: poll.C}
	a.budgetFile, e.budgetSaved = watch(ctx, a.config.BudgetFile)
	a.modelFile, e.newModel = watch(ctx, a.config.Model.File)
	if a.link != nil {
		e.desired = a.link.Desired()
	}
	if watcher, ok := a.device.(device.Watcher); ok {
		e.deviceChanged = watcher.Changes()
	}
	a.forgetFailures()
	a.readBudgetFile()
	a.restore(ctx)
	for stale, failures := true, 0; ctx.Err() == nil; stale = a.await(ctx, &e) {
		if stale {
			e.retry, failures = nil, failures+1
			err := a.reconcile(ctx)
			if errors.Is(err, builds.ErrPending) || err == nil {
				failures = 0
			} else {
				e.retry = time.After(retryDelay(failures))
			}
			a.settled = err == nil || failures >= givenUpAfter
			a.retrying = failures > 0
		}
		if ctx.Err() == nil {
			a.save()
			a.publish()
		}
	}
}

func watch(ctx context.Context, path string) (*filewatch.Watcher, signal) {
	if path == "" {
		return nil, nil
	}
	saved := newSignal()
	return filewatch.Watch(ctx, path, saved.raise), saved
}

// await takes one event, and reports whether the device may no longer be as desired.
func (a *Agent) await(ctx context.Context, e *events) (stale bool) {
	select {
	case <-ctx.Done():
		return false
	case desired := <-e.desired:
		return a.accept(ctx, desired)
	case got := <-a.downloads:
		return a.downloaded(got)
	case <-e.newModel:
		a.readLocalModel()
		a.assign(ctx)
	case <-e.budgetSaved:
		a.readBudgetFile()
	case <-a.builds.Ready():
		a.builds.Seen()
	case <-e.deviceChanged:
		a.target = nil
	case <-e.retry:
	case <-e.poll:
		return a.poll(ctx)
	}
	return true
}

// poll reads the counters and the links, and looks for changes that nothing announces.
func (a *Agent) poll(ctx context.Context) (stale bool) {
	if a.options.OnAlive != nil {
		a.options.OnAlive()
	}
	now := time.Now()
	lost := !a.retrying && a.running != nil && !a.observe(ctx, now)
	windowOpened := a.awaitsWindow && a.config.Reload.Window.Contains(now)
	due := !a.nextLook.IsZero() && now.After(a.nextLook)
	if now.Sub(a.forgotFailures) > compileAgainAfter {
		stale = a.forgetFailures()
	}
	if due && a.running == nil { // a device that was still starting may take a program now
		maps.DeleteFunc(a.unusable, func(_ string, err error) bool { return problemsOf(err)[0].Code == fleet.InstallFailed })
	}
	return a.probeLinks(ctx) || stale || lost || windowOpened || due
}

// forgetFailures has refused programs tried again, and reports whether there were any.
func (a *Agent) forgetFailures() bool {
	had := a.builds.Forget() || len(a.unusable) > 0
	clear(a.unusable)
	a.forgotFailures = time.Now()
	return had
}

func (a *Agent) lookAgainAt(at time.Time) {
	if a.nextLook.IsZero() || at.Before(a.nextLook) {
		a.nextLook = at
	}
}

// save writes only what has changed, so it is called after every event.
func (a *Agent) save() {
	if err := a.store.Save(a.localBlobs()...); err != nil {
		a.note(aboutSaving, warning(fleet.StateNotSaved, "free some space in the state directory, or mend its permissions", "cannot save the state: %v", rootCause(err)))
	} else {
		a.note(aboutSaving)
	}
}

// rootCause leaves out the name of a temporary file, which would make each failure a new one.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
