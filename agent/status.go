package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/google/renameio/v2"

	"coppice/resources/probe"
	"coppice/transport/fleet"
)

// topic is a part of the agent's work. Each has its own problems, which it replaces as a whole.
type topic int

// The topics, in the order in which a status lists their problems.
const (
	aboutDevice topic = iota
	aboutModel
	aboutLocalModel
	aboutBudgetFile
	aboutPlan
	aboutRunning
	aboutHost
	aboutLinks
	aboutSaving
	aboutStatusFile
	aboutDamage
	aboutReports
	topics
)

func failure(code fleet.Code, advice, format string, args ...any) fleet.Problem {
	return fleet.Problem{Code: code, Advice: advice, Message: fmt.Sprintf(format, args...)}
}

func warning(code fleet.Code, advice, format string, args ...any) fleet.Problem {
	problem := failure(code, advice, format, args...)
	problem.Warning = true
	return problem
}

// note replaces a topic's problems, and logs the new ones.
func (a *Agent) note(about topic, problems ...fleet.Problem) {
	for _, problem := range problems {
		level := slog.LevelError
		if problem.Warning {
			level = slog.LevelWarn
		}
		if !slices.Contains(a.problems[about], problem) {
			a.log.Log(context.Background(), level, problem.Message, "code", problem.Code, "advice", problem.Advice)
		}
	}
	a.problems[about] = problems
}

func (a *Agent) firstStatus() fleet.Status {
	machine := probe.ThisMachine()
	return fleet.Status{
		Identity:     fleet.Identity{Version: fleet.Version, Switch: a.config.Name, Labels: a.config.Labels},
		AgentVersion: a.options.Version, Activity: "starting",
		Cores: machine.Cores, MemoryBytes: machine.Memory, Sources: machine.Sources,
		FeaturePorts: a.config.Host.FeaturePorts, Guest: a.config.Host.guest(), Reload: string(a.config.reloadMode()),
	}
}

// Status is the agent's last published status, less what only the fleet link knows. It must not be changed.
func (a *Agent) Status() fleet.Status { return *a.published.Load() }

// publish hands on the status if it has changed.
func (a *Agent) publish() {
	if a.settled && !a.awaited {
		a.status.Generation = a.store.Desired.Generation
	}
	status := a.status
	if a.awaited {
		status.Activity = "downloading"
	}
	if a.running != nil && !a.running.work.withdrawn {
		counts := a.monitor.Totals()
		status.Running, status.Packets = new(a.running.status), counts.Classes
		status.Unclassified, status.Reasons = counts.Unclassified, counts.Reasons
	}
	if _, status.DroppedReports = a.reports.spool.Counts(); status.DroppedReports > a.reports.droppedBefore && a.problems[aboutReports] == nil {
		a.note(aboutReports, warning(fleet.ReportsDropped, "raise reports.spool_mb if NATS is often away this long", "reports were dropped while NATS was away"))
	}
	status.Problems = slices.Concat(a.problems[:]...)
	if last := a.published.Load(); last != nil && reflect.DeepEqual(*last, status) {
		return
	}
	a.published.Store(&status)
	if a.link != nil {
		a.link.SetStatus(status)
	}
	if a.config.StatusFile != "" {
		a.writeStatusFile(status)
	}
	if a.options.OnStatus != nil {
		a.options.OnStatus(status)
	}
}

func (a *Agent) writeStatusFile(status fleet.Status) {
	text, err := json.MarshalIndent(status, "", "  ")
	if err = cmp.Or(err, renameio.WriteFile(a.config.StatusFile, append(text, '\n'), 0o644)); err != nil {
		a.note(aboutStatusFile, warning(fleet.StateNotSaved, "mend status_file", "cannot write %s: %v", a.config.StatusFile, rootCause(err)))
	} else {
		a.note(aboutStatusFile)
	}
}
