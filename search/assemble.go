package search

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/model"
	"coppice/resources"
	"coppice/templates"
)

var errOtherShape = fmt.Errorf("%w: the program on the device has another shape than this model needs", ErrNoFit)

// lay builds the program of a model's core and any further parts, and places it within the budget.
func (r Request) lay(m *model.Model, core compiler.Part, more ...compiler.Part) (*compiler.Plan, *resources.Layout, error) {
	parts := []compiler.Part{core}
	if m.Flow != nil && m.ReadsFeatures() {
		var err error
		if parts, err = r.flowParts(m, core); err != nil {
			return nil, nil, err
		}
	}
	plan := compiler.Assemble(m, compiler.Frame{Bare: r.Paper, Guest: r.Guest}, slices.Concat(parts, more)...)
	budget := r.Budget
	if r.Shape != nil {
		// Entries decide whether a packet loops, so a shape may allow more rounds than are granted.
		budget.Rounds = max(budget.Rounds, r.Shape.Loop.Rounds)
	}
	layout, err := resources.Lay(plan.Program, budget)
	if err == nil && r.Guest {
		err = templates.CheckHooks(plan.Program, layout, r.Hooks)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrNoFit, err)
	}
	// A guest's first stage is not known, and the P4 compiler sees for itself what its host takes.
	if !r.Guest && r.Shape == nil {
		layout.Pin(plan.Program, budget)
	}
	plan.Stages, plan.TCAMBlocks, plan.SRAMBlocks = layout.Stages, layout.TCAMBlocks, layout.SRAMBlocks
	return plan, layout, nil
}

// assemble is lay with as much drift watching as fits beside the core, or with
// just what the held shape has. It sets the summary's stages and blocks.
func (r Request) assemble(m *model.Model, core compiler.Part) (*compiler.Plan, error) {
	if r.Shape != nil {
		return r.assembleHeld(m, core)
	}
	plan, layout, err := r.lay(m, core)
	if err != nil || r.Paper || !m.ReadsFeatures() {
		return plan, err
	}
	// Watching may take further stages, but only if it does not fit in the core's.
	snug := r
	snug.Budget.Stages = layout.Stages
	watched, complete := snug.watch(m, core)
	if !complete && layout.Stages < r.stages() {
		watched, _ = r.watch(m, core)
	}
	if watched == nil {
		return plan, nil
	}
	return watched, nil
}

// watch adds the most histograms that fit and, if they all do, the sampler. It returns nil if none fits.
func (r Request) watch(m *model.Model, core compiler.Part) (best *compiler.Plan, complete bool) {
	fits := func(parts ...compiler.Part) bool {
		plan, _, err := r.lay(m, core, parts...)
		if err == nil {
			best = plan
		}
		return err == nil
	}
	all := histogram.New(r.Model, len(m.Features))
	sampler, canSample := histogram.NewSampler(m, r.Budget.Chip)
	if canSample && fits(all, sampler) {
		return best, true
	}
	if fits(all) {
		return best, !canSample
	}
	sort.Search(len(m.Features)-1, func(i int) bool { return !fits(histogram.New(r.Model, i+1)) })
	return best, false
}

func (r Request) assembleHeld(m *model.Model, core compiler.Part) (*compiler.Plan, error) {
	var watching []compiler.Part
	if _, ok := r.Shape.Shapes[histogram.Name]; ok {
		watching = append(watching, histogram.Of(r.Shape, m))
	}
	if _, ok := histogram.SamplerOf(r.Shape); ok {
		sampler, _ := histogram.NewSampler(m, r.Budget.Chip)
		watching = append(watching, sampler)
	}
	plan, _, err := r.lay(m, core, watching...)
	if err != nil {
		return nil, err
	}
	for i := range min(len(plan.Program.Steps), len(r.Shape.Steps)) {
		plan.Program.Steps[i].Pins = r.Shape.Steps[i].Pins
	}
	if plan.Program.Hash() != r.Shape.Hash() {
		return nil, errOtherShape
	}
	if !r.Guest {
		if err := resources.CheckCompiled(plan.Program, r.Budget); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoFit, err)
		}
	}
	return plan, nil
}

// shortOf reports whether an error is a lack of one of the resources.
func shortOf(err error, wanted ...resources.Resource) bool {
	var fit *resources.FitError
	return errors.As(err, &fit) && slices.Contains(wanted, fit.Resource)
}
