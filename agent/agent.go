// Package agent is the loop that keeps one switch at its desired state: it takes
// a model, probes the budget, searches, compiles, installs and reports, and does
// so again after any change, with or without its fleet.
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"coppice/agent/builds"
	"coppice/agent/drift"
	"coppice/agent/filewatch"
	"coppice/agent/install"
	"coppice/agent/state"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

// Options are what a program that embeds an agent may supply. All are optional.
type Options struct {
	Log *slog.Logger
	// Device replaces the configured one, and Dialer only the way to reach it.
	Device device.Device
	Dialer func(ctx context.Context, address string) (net.Conn, error)
	// Turns bounds how many of the agents that share it adapt at once.
	Turns *semaphore.Weighted
	// Version is reported in the status.
	Version string
	// OnStatus is called with each new status, and OnAlive at each poll. Both hold up the loop.
	OnStatus func(fleet.Status)
	OnAlive  func()
}

// Agent serves one switch. Status may be called from any goroutine; all else belongs to Run.
type Agent struct {
	config  Config
	options Options
	log     *slog.Logger

	store     *state.Store
	link      *fleet.Link
	reports   *reporter
	device    device.Device
	installer *install.Installer
	monitor   *drift.Monitor
	builds    builds.Queue
	// budgetFile and modelFile are nil unless they are configured.
	budgetFile, modelFile *filewatch.Watcher

	intake
	facts
	// running is what the device classifies with, or nil.
	running  *installed
	sampling *sampling
	sampled  time.Time
	// counted is when the last reading of the present program's counters began.
	counted time.Time

	status    fleet.Status
	problems  [topics][]fleet.Problem
	published atomic.Pointer[fleet.Status]
	tasks     sync.WaitGroup
}

// New opens the agent's state and starts to connect. It fails only for what an
// operator has to mend, and not for a device or a NATS server that is down. Call Run next.
func New(config Config, options Options) (*Agent, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	a := &Agent{config: config, options: options, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	var err error
	if a.store, err = state.Open(config.StateDir); errors.Is(err, state.ErrDamaged) {
		a.note(aboutDamage, warning(fleet.StateDamaged, "check the switch's disk", "%v", err))
	} else if err != nil {
		return nil, err
	}
	if err := a.connect(); err != nil {
		a.close()
		return nil, err
	}
	a.monitor = drift.NewMonitor(drift.Options{Window: config.Drift.Window, Poll: config.Device.Poll, Sensitivity: config.Drift.Sensitivity})
	a.installer = &install.Installer{Device: a.device, Drain: config.Device.Drain}
	a.builds = builds.Queue{Patience: cachePatience}
	a.unusable = map[string]error{}
	a.reports = newReporter(config, a.link, a.log)
	a.status = a.firstStatus()
	a.publish()
	return a, nil
}

func (a *Agent) connect() error {
	if a.device = a.options.Device; a.device == nil {
		dialled, err := a.config.dialDevice(a.options.Dialer)
		if err != nil {
			return about("device", err)
		}
		a.device = dialled
	}
	if a.config.NATS.URL == "" {
		return nil
	}
	config, err := a.config.linkConfig(a.log, a.store.Desired)
	if err == nil {
		a.link, err = fleet.Join(config)
	}
	return about("nats", err)
}

// Run serves the switch until ctx ends, and leaves it classifying. It can be called once.
func (a *Agent) Run(ctx context.Context) error {
	defer a.close()
	a.tasks.Go(func() { a.reports.run(ctx) })
	a.loop(ctx)
	a.builds.Stop()
	a.tasks.Wait()
	a.lastReport(context.WithoutCancel(ctx))
	return nil
}

func (a *Agent) close() {
	if a.link != nil {
		a.link.Close()
	}
	if a.device != nil && a.options.Device == nil {
		_ = a.device.Close() // the device keeps its program whatever happens to the connection
	}
	a.store.Close()
}

// task is background work that the loop can end.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (a *Agent) start(ctx context.Context, work func(context.Context)) *task {
	ctx, cancel := context.WithCancel(ctx)
	t := &task{cancel, make(chan struct{})}
	a.tasks.Go(func() {
		defer close(t.done)
		defer cancel()
		work(ctx)
	})
	return t
}

// stop waits for the task, which may be nil, to end.
func (t *task) stop() {
	if t != nil {
		t.cancel()
		<-t.done
	}
}

// signal wakes a goroutine, once however often it is raised.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
