// Package demo shows the whole product on one machine: it trains a model, pushes
// it to simulated switches, shrinks a budget, and recovers from drift.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"coppice/agent"
	"coppice/cmd/internal/lab"
	"coppice/model"
	"coppice/resources"
	"coppice/transport/fleet"
	"coppice/transport/fleet/natstest"
	"coppice/transport/fleet/rollout"
)

const (
	// patience bounds each wait, and is far above what a loaded machine needs.
	patience = 5 * time.Minute
	// window is shorter than an agent's default so that drift shows in seconds.
	window = 200 * time.Millisecond
)

// stageBudgets go to the switches in turn. The first switch of each is shown and gets traffic.
var stageBudgets = []int{5, 8, 12}

// Options choose what the demo runs. With neither a model nor a capture, it makes both and ends with drift.
type Options struct {
	Switches       int
	Model, Capture string
}

type demo struct {
	Options
	out   io.Writer
	dir   string
	steps int

	model    *model.Model
	traffic  *stream
	lab      *lab.Lab
	operator *fleet.Operator
	session  *rollout.Session
	// outcomes holds what the last change made of each switch, by name.
	outcomes map[string]rollout.Outcome
}

// Run tells the story on out. It leaves nothing behind.
func Run(ctx context.Context, options Options, out io.Writer) (err error) {
	d := &demo{Options: options, out: out, outcomes: map[string]rollout.Outcome{}}
	if d.dir, err = os.MkdirTemp("", "coppice-demo"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	if err := d.prepare(ctx); err != nil {
		return err
	}
	server, err := natstest.Start(filepath.Join(d.dir, "nats"), "")
	if err != nil {
		return err
	}
	defer server.Stop()
	defer d.stopFleet()
	if err := d.startFleet(ctx, server.URL()); err != nil {
		return err
	}
	chapters := []func(context.Context) error{d.firstPush, d.shrink}
	if d.Model == "" && d.Capture == "" {
		chapters = append(chapters, d.shift, d.retrain)
	}
	for _, chapter := range chapters {
		if err := chapter(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) step(format string, args ...any) {
	if d.steps++; d.steps > 1 {
		fmt.Fprintln(d.out)
	}
	fmt.Fprintf(d.out, "%d. %s\n", d.steps, fmt.Sprintf(format, args...))
}

func (d *demo) say(format string, args ...any) {
	fmt.Fprintf(d.out, "   %s\n", fmt.Sprintf(format, args...))
}

func (d *demo) shown() []lab.Switch { return d.lab.Switches[:min(d.Switches, len(stageBudgets))] }

func (d *demo) startFleet(ctx context.Context, url string) error {
	d.step("Start a NATS server and simulated Tofino switches, each with a real agent")
	key, _, err := fleet.NewKey()
	if err != nil {
		return err
	}
	if d.operator, err = fleet.Operate(fleet.OperatorConfig{Connection: fleet.Connection{URL: url}, Key: key, Author: "demo"}); err != nil {
		return err
	}
	if err := d.operator.Setup(ctx, fleet.Storage{}); err != nil {
		return err
	}
	d.lab, err = lab.Start(url, key.Public, d.Switches, func(number int, config *agent.Config) {
		config.Budget = resources.Budget{Chip: resources.Tofino1, Stages: stageBudgets[number%len(stageBudgets)]}
		if number < len(stageBudgets) {
			config.Device.Poll, config.Drift.Window = window/4, window
		}
	})
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.lab.AwaitReports(waiting, d.operator); err != nil {
		return err
	}
	if d.session, err = rollout.Open(ctx, d.operator); err != nil {
		return err
	}
	d.session.Timeout = patience
	d.session.OnOutcome = func(outcome rollout.Outcome) { d.outcomes[outcome.Switch] = outcome }
	d.say("%d of %d reported a budget.", len(d.session.Members(fleet.Target{})), d.Switches)
	return nil
}

func (d *demo) stopFleet() {
	if d.session != nil {
		d.session.Close()
	}
	if d.lab != nil {
		d.lab.Close()
	}
	if d.operator != nil {
		d.operator.Close()
	}
}
