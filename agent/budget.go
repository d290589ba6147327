package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"coppice/agent/builds"
	"coppice/resources"
	"coppice/resources/probe"
	"coppice/templates"
	"coppice/transport/device"
	"coppice/transport/fleet"
)

// facts is what the loop has found out, and where it stands.
type facts struct {
	// target is nil until the device has answered.
	target *target
	host   *hostFacts
	links  probe.Reading
	// file is the budget file as last read, or nil if it could not be.
	file *resources.Budget

	// settled is set when the last reconciliation has an outcome, and retrying when another is due.
	settled, retrying bool
	awaitsWindow      bool
	// started is when the present adaptation began, which may be before a compile.
	started time.Time
	// nextLook, unless zero, is when to reconcile though nothing has happened.
	nextLook                   time.Time
	rulesSince, forgotFailures time.Time
	// unusable holds, by hash, the Problem of each program that could not be compiled or loaded.
	unusable map[string]error
	// prepared names the plan whose likely successors have been compiled.
	prepared string
}

const budgetAdvice = "mend the budget; the last good one holds until then"

func (a *Agent) readBudgetFile() {
	if a.budgetFile == nil {
		a.store.FileBudget = nil
		return
	}
	var (
		budget resources.Budget
		err    error
	)
	if !a.budgetFile.AsSaved(func() { budget, err = readBudget(a.config.BudgetFile) }) {
		return
	}
	if a.file = &budget; err != nil {
		a.file = nil
		a.note(aboutBudgetFile, failure(fleet.BadBudget, budgetAdvice, "%v", err))
	}
}

// probeLinks reports whether alpha has changed. Links that are all down leave it as it was.
func (a *Agent) probeLinks(ctx context.Context) (changed bool) {
	reading, err := readLinks(ctx, a.config.Device.Interfaces, a.device)
	switch {
	case errors.Is(err, device.ErrUnreachable), errors.Is(err, device.ErrNoProgram):
	case err != nil:
		a.note(aboutLinks, warning(fleet.ProbeFailed, "check device.interfaces", "cannot read the links: %v", err))
	default:
		a.note(aboutLinks)
	}
	if reading.Budget.Alpha == nil {
		return false
	}
	changed = !reflect.DeepEqual(reading.Budget, a.links.Budget)
	a.links = reading
	return changed
}

func readLinks(ctx context.Context, interfaces []string, dev device.Device) (probe.Reading, error) {
	inspector, inspects := dev.(device.Inspector)
	if len(interfaces) > 0 || !inspects {
		links, err := probe.Interfaces(interfaces)
		return probe.FromLinks(links, "ethtool"), err
	}
	ports, err := inspector.Ports(ctx)
	links := make([]probe.Link, len(ports))
	for i, port := range ports {
		links[i] = probe.Link{Name: port.Name, Up: port.Up, Mbps: port.Mbps}
	}
	return probe.FromLinks(links, "port table"), err
}

// budget joins the probes, the switch's own limits and the fleet's, and puts the result in the status.
func (a *Agent) budget(ctx context.Context, w *work) (resources.Budget, error) {
	own, chip, err := a.ownReadings()
	if err != nil {
		return resources.Budget{}, err
	}
	if err := a.probeHost(ctx, chip); errors.Is(err, builds.ErrPending) {
		return resources.Budget{}, err
	}
	own = append(own, a.host.reading)
	readings := slices.Clone(own)
	if w != nil {
		readings = append(readings, probe.Limit("assignment", chip, w.assignment.Limits))
	}
	if a.link != nil {
		readings = append(readings, probe.Limit("fleet limits", chip, a.store.Desired.Limits.Budget))
	}
	budget, sources := probe.Combine(readings...)
	if budget.Rounds = max(budget.Rounds, 1); budget.Rounds > templates.MostRounds(a.host.hooks) {
		budget.Rounds, sources["rounds"] = templates.MostRounds(a.host.hooks), "host program's hooks"
	}
	if err := budget.Validate(); err != nil {
		return budget, failure(fleet.BadBudget, budgetAdvice, "%v", err)
	}
	maps.Copy(sources, map[string]string{"cores": a.status.Sources["cores"], "memory": a.status.Sources["memory"]})
	if budget.Rules != a.status.Budget.Rules {
		a.rulesSince = time.Now()
	}
	a.status.Available, _ = probe.Combine(own...)
	a.status.Budget, a.status.Sources = budget, sources
	return budget, nil
}

// ownReadings are those of the device and of the switch's files.
func (a *Agent) ownReadings() ([]probe.Reading, resources.Chip, error) {
	if a.file != nil {
		joined, _ := probe.Combine(a.config.readings(a.target, a.links, a.file)...)
		if err := cmp.Or(validateOn(joined.Chip, *a.file), joined.Validate()); err != nil {
			a.note(aboutBudgetFile, failure(fleet.BadBudget, budgetAdvice, "%s: %v", a.config.BudgetFile, err))
		} else {
			a.store.FileBudget = a.file
			a.note(aboutBudgetFile)
		}
	}
	if a.config.BudgetFile != "" && a.store.FileBudget == nil {
		return nil, resources.Chip{}, errNoBudget
	}
	readings := a.config.readings(a.target, a.links, a.store.FileBudget)
	joined, _ := probe.Combine(readings...)
	if err := joined.Validate(); err != nil {
		return nil, resources.Chip{}, failure(fleet.BadBudget, "mend the configuration", "%v", err)
	}
	chip, err := resources.ChipOf(joined.Chip)
	return readings, chip, err
}

func (c Config) readings(t *target, links probe.Reading, file *resources.Budget) []probe.Reading {
	readings := []probe.Reading{t.chip, links, {Source: "configuration", Budget: c.Budget}}
	if file != nil {
		readings = append(readings, probe.Reading{Source: "budget file", Budget: *file})
	}
	return append(readings, t.fallback)
}

// validateOn checks a budget for the chip that it names, or else for the given one.
func validateOn(chip resources.ChipName, budget resources.Budget) error {
	budget.Chip = cmp.Or(budget.Chip, chip)
	return budget.Validate()
}

// errNoBudget keeps the agent from taking the whole chip when the operator meant to limit it.
var errNoBudget = failure(fleet.BadBudget, "mend the budget file", "nothing is installed until the budget file can be read")
