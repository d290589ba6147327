package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"coppice/agent/builds"
	"coppice/agent/bundle"
	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/search"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

// offer is a plan in a shape that the device would have to load.
type offer struct {
	plan           *compiler.Plan
	pipeline       device.Pipeline
	searchedWithin bool
}

// forgone is a reload that would help, and why it is not done.
type forgone struct {
	gain    float64
	problem fleet.Problem
}

// reloadFor returns the program to load in place of one that holds the plan held, which
// may be nil. It returns none if the present shape is good enough; an error says what
// is in the way. With builds.ErrPending it may return one to make do with.
func (ad *adaptation) reloadFor(ctx context.Context, held *compiler.Plan) (*offer, error) {
	if held != nil && !ad.wrongHost() && (ad.unbeatable == held || ad.awaitsSettling(held)) {
		return nil, nil
	}
	for {
		ready := ad.bestReady(ctx)
		best, err := ad.bestOffer(ctx, ready)
		switch {
		case best == nil:
			return nil, err
		case best.plan.Program.Hash() == ad.hash, held != nil && !ad.worthReloading(held, best.plan):
			return nil, nil
		}
		if bar := ad.reloadBar(); bar != nil {
			return nil, ad.forgo(held, best.plan, *bar)
		}
		best.pipeline, err = ad.pipeline(ctx, best.plan.Program)
		switch {
		case err == nil:
			return best, nil
		case errors.Is(err, builds.ErrPending):
			return ad.stopgap(ready), err
		case !isProblem(err):
			return nil, err
		}
		// The next turn passes this program by.
		ad.log.Warn("cannot build a program", "error", err)
		ad.rejected, ad.unusable[best.plan.Program.Hash()] = cmp.Or(ad.rejected, err), err
	}
}

// stopgap is a program that came compiled, for an empty device to run while a better one is built.
func (ad *adaptation) stopgap(ready *offer) *offer {
	if ready == nil || ad.present != nil || ad.foreign {
		return nil
	}
	pipeline, err := ad.bundled(ready.plan.Program)
	if err != nil {
		return nil
	}
	ready.pipeline = pipeline
	return ready
}

// bestOffer prefers a shape that is compiled already, unless a new one is worth more than the margin.
func (ad *adaptation) bestOffer(ctx context.Context, ready *offer) (*offer, error) {
	fresh, err := ad.bestBuildable(ctx)
	if ready != nil && (fresh == nil || !ad.gains(ready.plan, fresh)) {
		return ready, nil
	}
	if fresh == nil {
		return nil, err
	}
	return &offer{plan: fresh}, nil
}

// bestBuildable is the search's first candidate that neither the compiler nor the device has refused.
func (ad *adaptation) bestBuildable(ctx context.Context) (*compiler.Plan, error) {
	if !ad.target.simulated {
		if err := cmp.Or(ad.config.cannotCompile(), ad.host.err); err != nil {
			return nil, failure(fleet.CompileFailed, "mend that, or send programs from coppice bundle with the model",
				"no compiled program fits the model and the budget, and %v", err)
		}
	}
	result, err := search.Run(ctx, ad.request(ad.budget))
	if err != nil {
		return nil, noFit(err)
	}
	for plan := range result.Plans(bundle.MostRejections) {
		rejection := ad.unusable[plan.Program.Hash()]
		if rejection == nil {
			return plan, nil
		}
		ad.rejected = cmp.Or(ad.rejected, rejection)
	}
	return nil, ad.rejected
}

func compileFailed(err error) error {
	return failure(fleet.CompileFailed, "run coppice-agent check, and see the agent's log", "%v", err)
}

// bestReady searches the shapes that came with the model and, for an empty device, the one that it lost.
func (ad *adaptation) bestReady(ctx context.Context) (best *offer) {
	var shapes []*program.Program
	if ad.present == nil {
		shapes = append(shapes, ad.lastShape())
	}
	for _, b := range ad.work.bundles {
		if b.Chip == ad.host.chip {
			shapes = append(shapes, b.Programs...)
		}
	}
	for _, shape := range shapes {
		if shape == nil || isGuest(shape) != ad.config.Host.guest() || shape.Hash() == ad.hash || ad.unusable[shape.Hash()] != nil {
			continue
		}
		if plan, err := ad.within(ctx, shape, ad.budget, nil); err == nil && (best == nil || ad.gain(best.plan, plan) > 0) {
			best = &offer{plan: plan, searchedWithin: true}
		}
	}
	return best
}

func (ad *adaptation) lastShape() *program.Program {
	data, _ := ad.store.Get(ad.store.Good.Program)
	shape, _ := program.Unmarshal(data) // nil if there is none
	return shape
}

// pipeline returns a program as the device loads it, or builds.ErrPending, or a Problem.
func (ad *adaptation) pipeline(ctx context.Context, p *program.Program) (device.Pipeline, error) {
	if ad.target.simulated {
		return device.Pipeline{Program: p}, nil
	}
	if pipeline, err := ad.bundled(p); !errors.Is(err, errNotBundled) {
		return pipeline, err
	}
	result, err := ad.builds.Get(ctx, p)
	switch {
	case err == nil:
		return result.Pipeline, nil
	case errors.Is(err, builds.ErrPending), ctx.Err() != nil:
		return device.Pipeline{}, err
	}
	return device.Pipeline{}, compileFailed(err)
}

var errNotBundled = errors.New("the program did not come with the model")

func (ad *adaptation) bundled(p *program.Program) (device.Pipeline, error) {
	hash := p.Hash()
	for _, b := range ad.work.bundles {
		index := slices.IndexFunc(b.Programs, func(q *program.Program) bool { return q.Hash() == hash })
		if index < 0 || b.Chip != ad.host.chip {
			continue
		}
		pipeline, err := b.Pipeline(index)
		if err != nil {
			err = failure(fleet.BadPrograms, "make the file again with coppice bundle", "%v", err)
		}
		return pipeline, err
	}
	return device.Pipeline{}, errNotBundled
}

// gain is in quality; by the paper's method, it is in the paper's reward.
func (ad *adaptation) gain(from, to *compiler.Plan) float64 {
	if ad.work.assignment.Paper {
		return to.Reward - from.Reward
	}
	return to.Quality - from.Quality
}

// gains reports whether a plan is better by more than the margin, or lifts the policies over their floor.
func (ad *adaptation) gains(from, to *compiler.Plan) bool {
	settings := ad.work.settings
	return ad.gain(from, to) > ad.config.Reload.Margin || len(settings.Policies) > 0 && to.Enforces(settings) && !from.Enforces(settings)
}

func (ad *adaptation) worthReloading(held, next *compiler.Plan) bool {
	return ad.wrongHost() || ad.gains(held, next)
}

func (ad *adaptation) wrongHost() bool {
	return !ad.foreign && isGuest(ad.present) != ad.config.Host.guest()
}

// awaitsSettling reports whether a plan is held back by a rule budget that may yet pass, rather than by its shape.
func (ad *adaptation) awaitsSettling(held *compiler.Plan) bool {
	settings, settled := ad.work.settings, ad.rulesSince.Add(ad.config.Reload.Settle)
	underFloor := len(settings.Policies) > 0 && !held.Enforces(settings)
	if !held.ShortOfRules || underFloor || time.Now().After(settled) {
		return false
	}
	ad.lookAgainAt(settled)
	return true
}

var foreignProgram = failure(fleet.ForeignProgram, "load a program that holds the classifier, or set reload.replace_foreign",
	"the device runs a program that this agent did not install")

// reloadBar is what forbids a load now, or nil. An empty device has no traffic to interrupt.
func (ad *adaptation) reloadBar() *fleet.Problem {
	reload := ad.config.Reload
	switch mode := ad.config.reloadMode(); {
	case ad.present == nil && !ad.foreign:
		return nil
	case ad.foreign && !reload.ReplaceForeign:
		return new(foreignProgram)
	case mode == Never:
		return new(failure(fleet.ReloadNeeded, "change reload.when, or load the program yourself", "reloads are not allowed"))
	case mode == InWindow && !reload.Window.Contains(time.Now()):
		ad.awaitsWindow = true
		return new(failure(fleet.ReloadNeeded, "wait for the window", "reloads wait for the window %s", reload.Window))
	}
	return nil
}

// forgo notes what a forbidden reload would have brought.
func (ad *adaptation) forgo(held, next *compiler.Plan, bar fleet.Problem) error {
	ad.forgone = &forgone{problem: bar}
	switch {
	case held != nil:
		ad.forgone.gain, ad.forgone.problem.Warning = next.Quality-held.Quality, true
		ad.forgone.problem.Message = fmt.Sprintf("a reload would take %s from %.4f to %.4f, but %s", next.Metric, held.Quality, next.Quality, bar.Message)
	case ad.present != nil:
		ad.forgone.problem.Message = "the device's program does not suit the model and the budget, and " + bar.Message
	}
	return ad.forgone.problem
}
