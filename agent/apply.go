package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"coppice/agent/install"
	"coppice/agent/state"
	"coppice/compiler"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

// installed is a plan that is live on the device.
type installed struct {
	work   *work
	plan   *compiler.Plan
	hash   string
	status fleet.Running
}

// install writes a plan into the present shape, and makes its work the last good one.
func (ad *adaptation) install(ctx context.Context, plan *compiler.Plan) error {
	good := ad.nextGood(plan)
	settings := ad.work.settings
	settings.Generation = cmp.Or(settings.Generation, good.Epoch)
	ad.installer.Smaller = func(ctx context.Context, capacity map[string]int) (*compiler.Plan, error) {
		return ad.within(ctx, ad.present, ad.budget, capacity)
	}
	ad.installer.Activating = func(ctx context.Context, plan *compiler.Plan, bank int, lastUsed time.Time) error {
		// Reading a Tofino's counters takes as long as filling a bank, and a poll has usually seen all that this one counted.
		if !ad.counted.After(lastUsed) {
			if err := ad.collect(ctx); err != nil {
				return err
			}
		}
		ad.monitor.Activate(plan, settings, bank)
		return nil
	}
	report, err := ad.installer.Apply(ctx, plan, settings)
	ad.installer.Smaller, ad.installer.Activating = nil, nil
	ad.writes += report.Writes
	if report.Live != nil {
		ad.record(report)
	}
	if err != nil {
		return err
	}
	ad.learn(ad.installer.Capacity())
	good.Capacity = ad.capacity
	if good.Program = ad.store.Good.Program; good.Program.Digest != ad.hash {
		shape, _ := plan.Program.Marshal() // it has been hashed, so it can be serialised
		good.Program = ad.store.Put(shape)
	}
	ad.good, ad.store.Good = ad.work, good
	unready, err := ad.readyNext(ctx, good.Epoch+1)
	ad.note(aboutRunning, append(ad.remarks(plan), unready...)...)
	ad.readUsage(ctx)
	ad.compileAhead(ctx, plan)
	return err
}

// readyNext fills the spare bank with the work that is to follow, or warns that it does not fit the present shape.
func (ad *adaptation) readyNext(ctx context.Context, epoch uint32) ([]fleet.Problem, error) {
	if ad.work.next == nil {
		return nil, nil
	}
	next := *ad
	next.work = ad.work.next
	plan, err := next.within(ctx, ad.present, ad.budget, ad.capacity)
	if err == nil {
		settings := next.work.settings
		settings.Generation = cmp.Or(settings.Generation, epoch)
		err = ad.installer.Prepare(ctx, plan, settings)
	}
	if isProblem(err) || errors.Is(err, device.ErrTableFull) {
		return []fleet.Problem{warning(fleet.ReloadNeeded, "expect packets without a verdict while it is installed", "the next model cannot wait in the spare bank: %v", err)}, nil
	}
	return nil, err
}

// nextGood starts a new epoch whenever the answers may change, so that the device forgets the verdicts that it has kept.
func (ad *adaptation) nextGood(plan *compiler.Plan) state.Good {
	w, last := ad.work, ad.store.Good
	good := state.Good{
		Assignment: w.assignment, Withdrawn: w.withdrawn, Budget: ad.budget, Epoch: last.Epoch,
		Plan: fmt.Sprint(w.assignment.Model.Digest, " ", plan.Leaves, plan.Summary.Entries, plan.Quality, w.settings.Confidence),
	}
	if good.Plan != last.Plan {
		good.Epoch++
	}
	return good
}

func (ad *adaptation) record(report install.Report) {
	plan, assignment := report.Live, ad.work.assignment
	status := fleet.Running{
		Method: "unchanged", Writes: ad.writes, Since: time.Now(),
		AdaptMillis: float64(time.Since(ad.started).Microseconds()) / 1000,
	}
	switch {
	case ad.reloaded:
		status.Method = "reload"
	case ad.writes > 0:
		status.Method = "entries"
	case ad.running != nil:
		status = ad.running.status
	}
	if report.Step != nil {
		status.Step = &report.Step.Summary
	}
	status.Assignment, status.Model = assignment.Generation, assignment.Model.Digest
	status.ModelName, status.Plan = cmp.Or(assignment.ModelName, ad.work.model.Name, fleet.ShortDigest(status.Model)), plan.Summary
	status.Enforcing = len(ad.work.settings.Policies) > 0 && plan.Enforces(ad.work.settings)
	if status.ReloadGain = 0; ad.forgone != nil {
		status.ReloadGain = ad.forgone.gain
	}
	if ad.writes > 0 || ad.reloaded {
		ad.status.Adaptations++
	}
	if ad.writes > 0 || ad.reloaded || ad.running == nil {
		ad.logInstalled(status)
	}
	ad.running = &installed{work: ad.work, plan: plan, hash: ad.hash, status: status}
}

func (ad *adaptation) logInstalled(r fleet.Running) {
	if ad.work.withdrawn {
		ad.log.Info("withdrew the model", "model", r.ModelName)
		return
	}
	facts := []any{
		"model", r.ModelName, "method", r.Method, "encoding", r.Plan.Encoding, "stages", r.Plan.Stages, "rounds", r.Plan.Rounds,
		"entries", r.Plan.Entries, "quality", fmt.Sprintf("%.6f", r.Plan.Quality), "writes", r.Writes, "ms", r.AdaptMillis,
	}
	if r.Step != nil {
		facts = append(facts, "step_quality", fmt.Sprintf("%.6f", r.Step.Quality))
	}
	ad.log.Info("classifying", facts...)
}

var noPortMap = warning(fleet.NoPortMap, "set host.port_map (--port-map)", "the built-in host has no port map, so it forwards nothing")

// remarks are the warnings that go with a live plan.
func (ad *adaptation) remarks(plan *compiler.Plan) (remarks []fleet.Problem) {
	settings := ad.work.settings
	if ad.forgone != nil && ad.forgone.problem.Warning {
		remarks = append(remarks, ad.forgone.problem)
	}
	for _, p := range problemsOf(ad.rejected) {
		remarks = append(remarks, warning(p.Code, p.Advice, "a better program was passed by: %s", p.Message))
	}
	switch {
	case ad.work.withdrawn || len(settings.Policies) == 0 || plan.Enforces(settings):
	case plan.Frame.Bare:
		remarks = append(remarks, warning(fleet.BelowFloor, "do without the paper's method", "this plan has no room for policies, so the switch only counts"))
	default:
		remarks = append(remarks, warning(fleet.BelowFloor, "raise the budget or lower the floor",
			"%s %.4f is under the floor of %g, so the switch only counts", plan.Metric, plan.Quality, settings.QualityFloor))
	}
	if !plan.Frame.Guest && len(settings.PortMap)+len(settings.EchoPorts) == 0 {
		remarks = append(remarks, noPortMap)
	}
	return remarks
}

func (ad *adaptation) readUsage(ctx context.Context) {
	reporter, reports := ad.device.(device.UsageReporter)
	if !reports || ad.writes == 0 && ad.status.Tables != nil {
		return
	}
	usage, _ := reporter.Usage(ctx) // unknown figures are left out
	ad.status.Tables = make(map[string]fleet.TableUsage, len(usage))
	for table, figures := range usage {
		ad.status.Tables[ad.present.Tables[table].Name] = fleet.TableUsage(figures)
	}
}
