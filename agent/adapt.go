package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"coppice/agent/install"
	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/resources"
	"coppice/search"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

// mostSearches bounds how often one adaptation starts again with what it has learned of the tables.
const mostSearches = 8

// adaptation is one attempt to put work on the device within a budget.
type adaptation struct {
	*Agent
	work   *work
	budget resources.Budget

	// present is the device's classifier, or nil; hash is its hash.
	present *program.Program
	hash    string
	// foreign is set if the device runs a program that this agent did not load.
	foreign  bool
	capacity map[string]int

	// unbeatable is a plan that no other shape could better.
	unbeatable *compiler.Plan

	reloaded bool
	writes   int
	forgone  *forgone
	// rejected is why the best program was passed by.
	rejected error
}

// adapt fails with a Problem if the work or the budget cannot be met.
func (a *Agent) adapt(ctx context.Context, w *work, budget resources.Budget) error {
	ad := &adaptation{Agent: a, work: w, budget: budget}
	if err := ad.look(ctx); err != nil {
		return err
	}
	var err error
	for range mostSearches {
		var full *install.FullError
		if err = ad.attempt(ctx); !errors.As(err, &full) {
			return err
		}
		a.log.Warn("a table filled early", "table", full.Table, "capacity", full.Capacity)
		if !ad.learn(full.Capacity) {
			break
		}
	}
	return failure(fleet.TableFull, "lower the budget's rules", "%v", err)
}

// look asks the device what it runs.
func (ad *adaptation) look(ctx context.Context) error {
	present, err := ad.device.Program(ctx)
	switch {
	case errors.Is(err, device.ErrForeignProgram):
		ad.foreign = true
	case errors.Is(err, device.ErrNoProgram):
	case err != nil:
		return err
	default:
		ad.present, ad.hash = present, present.Hash()
		ad.foreign = !ad.store.Loaded(ad.hash)
		if ad.hash == ad.store.Good.Program.Digest {
			ad.capacity = ad.store.Good.Capacity
		}
	}
	if ad.running != nil && ad.running.hash != ad.hash {
		ad.running, ad.status.Tables = nil, nil
		ad.countAnew()
		ad.note(aboutRunning)
	}
	return nil
}

// learn reports whether the capacities say anything new.
func (ad *adaptation) learn(capacity map[string]int) bool {
	known := ad.capacity
	ad.capacity = map[string]int{}
	maps.Copy(ad.capacity, known)
	maps.Copy(ad.capacity, capacity)
	return !maps.Equal(known, ad.capacity)
}

// attempt keeps the present shape if it is good enough, and otherwise reloads if it may.
func (ad *adaptation) attempt(ctx context.Context) error {
	if ad.work.withdrawn {
		return ad.withdraw(ctx)
	}
	held, unfit := ad.within(ctx, ad.present, ad.budget, ad.capacity)
	var next *offer
	var hindrance error
	if !ad.reloaded {
		next, hindrance = ad.reloadFor(ctx, held)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case next != nil:
		return cmp.Or(ad.reload(ctx, next), hindrance)
	case held != nil && isProblem(hindrance):
		return ad.install(ctx, held)
	case held != nil:
		return cmp.Or(ad.install(ctx, held), hindrance)
	case ad.forgone != nil && ad.present != nil:
		return ad.installOverBudget(ctx, hindrance)
	}
	return cmp.Or(hindrance, unfit)
}

// installOverBudget makes the best of a shape that is too large, and that may not be replaced.
func (ad *adaptation) installOverBudget(ctx context.Context, unmet error) error {
	loose := resources.Budget{Chip: ad.budget.Chip, Rules: ad.budget.Rules, Rounds: ad.budget.Rounds, Alpha: ad.budget.Alpha}
	plan, err := ad.within(ctx, ad.present, loose, ad.capacity)
	if err != nil {
		return unmet
	}
	ad.budget = loose
	return cmp.Or(ad.install(ctx, plan), fmt.Errorf("%w: %w", errInstalled, unmet))
}

// withdraw leaves the frame's entries, by which the switch forwards, and takes out the model's.
func (ad *adaptation) withdraw(ctx context.Context) error {
	if ad.present == nil {
		last := ad.lastShape()
		if last == nil || ad.foreign || ad.config.Host.guest() {
			return nil
		}
		pipeline, err := ad.pipeline(ctx, last)
		if err == nil {
			ctx = context.WithoutCancel(ctx)
			err = ad.load(ctx, pipeline)
		}
		if err != nil {
			return err
		}
	}
	ad.budget = resources.Budget{Chip: ad.budget.Chip, Rounds: ad.present.Loop.Rounds}
	plan, err := ad.within(ctx, ad.present, ad.budget, nil)
	if err != nil {
		return err
	}
	return ad.install(ctx, &compiler.Plan{Model: plan.Model, Program: plan.Program, Frame: plan.Frame})
}

func (ad *adaptation) request(budget resources.Budget) search.Request {
	assignment := ad.work.assignment
	return search.Request{
		Model: ad.work.model, Budget: budget, Metric: assignment.Metric, Paper: assignment.Paper,
		Guest: ad.config.Host.guest(), Hooks: ad.host.hooks,
	}
}

var errNoShape = errors.New("the device has no classifier")

// within finds the best plan that a shape can run by entries alone.
func (ad *adaptation) within(ctx context.Context, shape *program.Program, budget resources.Budget, capacity map[string]int) (*compiler.Plan, error) {
	if shape == nil {
		return nil, errNoShape
	}
	request := ad.request(budget)
	request.Shape, request.Capacity, request.Guest = shape, capacity, isGuest(shape)
	result, err := search.Run(ctx, request)
	if err != nil {
		return nil, noFit(err)
	}
	if result.Unbeatable {
		ad.unbeatable = result.Best
	}
	return result.Best, nil
}

func noFit(err error) error {
	return failure(fleet.NoFit, "raise the budget, or send a smaller model", "%v", err)
}

// reload loads another program and fills it.
func (ad *adaptation) reload(ctx context.Context, next *offer) error {
	// After a restart the plan comes from a search within the shape. Taking that one now saves a second update.
	plan := next.plan
	if !next.searchedWithin {
		if held, err := ad.within(ctx, plan.Program, ad.budget, nil); err == nil {
			plan = held
		}
	}
	if _, err := plan.Entries(0, ad.work.settings); err != nil {
		return failure(fleet.BadSettings, "mend the settings and send the model again", "%v", err)
	}
	// An agent that is told to stop must not leave the device empty. Each call has its own time limit.
	ctx = context.WithoutCancel(ctx)
	if err := ad.load(ctx, next.pipeline); err != nil {
		return err
	}
	return ad.install(ctx, plan)
}

func (ad *adaptation) load(ctx context.Context, pipeline device.Pipeline) error {
	if ad.running != nil {
		_ = ad.collect(ctx) // a device that fails here fails the load too
	}
	// The record comes first, so that an agent that is killed in the middle knows the program for its own.
	hash := pipeline.Program.Hash()
	if ad.present != nil && !ad.foreign {
		ad.store.SetLoaded(ad.hash, hash)
	} else {
		ad.store.SetLoaded(hash)
	}
	ad.save()
	if err := ad.device.Load(ctx, pipeline); err != nil {
		// Each try may interrupt traffic, so a program that the device refuses is not offered again.
		if !errors.Is(err, device.ErrUnreachable) && !errors.Is(err, device.ErrNotPrimary) {
			ad.unusable[hash] = failure(fleet.InstallFailed, "check device.kind and the budget's chip, and see the device's own log", "%v", err)
		}
		return err
	}
	ad.store.SetLoaded(hash)
	ad.countAnew()
	ad.status.Reloads++
	ad.running, ad.reloaded = nil, true
	ad.present, ad.hash, ad.foreign, ad.capacity = pipeline.Program, hash, false, nil
	return nil
}
