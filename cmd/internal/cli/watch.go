package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"coppice/agent/drift"
	"coppice/internal/usertext"
	"coppice/transport/fleet"
	"coppice/transport/fleet/rollout"
)

// watchPause gathers a burst of statuses, and is how soon a silent switch is noticed.
const watchPause = 250 * time.Millisecond

type watchCommand struct {
	targetFlags `embed:""`
	OnDrift     string        `placeholder:"COMMAND" help:"Shell command to run once for each alarm, one at a time, with the alarm as JSON on its standard input."`
	Since       time.Duration `placeholder:"TIME" help:"Also take the alarms of this long ago."`
	JSON        bool          `name:"json" help:"Print a line of JSON for each event."`
	fleetFlags  `embed:""`
}

func (watchCommand) Help() string {
	return "Prints each switch, then a line whenever one changes or raises an alarm.\n\nExample:\n\n  coppice watch --on-drift ./retrain.sh"
}

// watcher prints events from two goroutines.
type watcher struct {
	*watchCommand
	con    console
	chosen fleet.Target
	roster *fleet.Roster
	output sync.Mutex
}

// alarmEvent is a drift alarm as watch prints it, and as --on-drift reads it.
type alarmEvent struct {
	Event  string `json:"event"`
	Switch string `json:"switch"`
	ID     string `json:"id"`
	Model  string `json:"model"`
	drift.Window
}

func (c *watchCommand) Run(ctx context.Context, con console) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	operator, err := c.connect(con)
	if err != nil {
		return err
	}
	defer operator.Close()
	query := fleet.ReportQuery{Kinds: []fleet.ReportKind{fleet.Alarm}, Since: time.Now().Add(-c.Since), Follow: true}
	roster, err := operator.Follow(ctx)
	if err != nil {
		return err
	}
	defer roster.Close()
	w := &watcher{watchCommand: c, con: con, chosen: target, roster: roster}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return w.followStatuses(running) })
	group.Go(func() error {
		return operator.Reports(running, query, func(report fleet.Report) error { return w.alarm(running, report) })
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (w *watcher) print(name, text string, event any) error {
	w.output.Lock()
	defer w.output.Unlock()
	if w.JSON {
		return json.NewEncoder(w.con.out).Encode(event)
	}
	_, err := fmt.Fprintf(w.con.out, "%s  %s  %s\n", time.Now().Format(time.TimeOnly), usertext.Terminal(name), text)
	return err
}

func (w *watcher) followStatuses(ctx context.Context) error {
	shown := map[string]string{}
	for tick := time.Tick(watchPause); ; {
		for _, member := range rollout.Choose(w.roster.Members(), w.chosen) {
			text := fmt.Sprintf("%s  %s  [%s]", describeState(member), describeRunning(member.Running), describeBudget(member.Budget))
			if shown[member.Switch] == text {
				continue
			}
			shown[member.Switch] = text
			event := struct {
				Event string `json:"event"`
				memberJSON
			}{"status", memberJSON{member, member.Away()}}
			if err := w.print(member.Switch, text, event); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
		}
	}
}

func (w *watcher) alarm(ctx context.Context, report fleet.Report) error {
	if member, _ := w.roster.Member(report.Switch); !w.chosen.Matches(report.Switch, member.Labels) {
		return nil
	}
	event := alarmEvent{Event: "drift", Switch: report.Switch, ID: report.ID, Model: report.Model}
	if err := json.Unmarshal(report.Payload, &event.Window); err != nil {
		w.con.remark("warning", fmt.Sprintf("an alarm of %s cannot be read: %v", report.Switch, err))
		return nil
	}
	text := fmt.Sprintf("drift in %s (distance %.3f, threshold %.3f)", strings.Join(event.Moved, ", "), event.Distance, event.Threshold)
	if err := w.print(report.Switch, usertext.Terminal(text), event); err != nil || w.OnDrift == "" {
		return err
	}
	input, err := json.Marshal(event)
	if err != nil {
		return err
	}
	// Nothing from a switch goes into the command line.
	command := exec.CommandContext(ctx, "sh", "-c", w.OnDrift)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(append(input, '\n')), w.con.log, w.con.log
	command.WaitDelay = time.Second
	if err := command.Run(); err != nil && ctx.Err() == nil {
		w.con.remark("warning", fmt.Sprintf("--on-drift failed for %s: %v", report.Switch, err))
	}
	return nil
}
