package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"coppice/agent/drift"
	"coppice/agent/drift/report"
	"coppice/internal/usertext"
	"coppice/transport/fleet"
)

type driftCommand struct {
	Model string `arg:"" optional:"" help:"Coppice model, or Dryad tree. Leave it and the input out for the live fleet."`
	Input string `arg:"" optional:"" help:"Capture or table to run through the simulator."`
	JSON  bool   `name:"json" help:"Print a line of JSON per window."`
	HTML  string `name:"html" placeholder:"FILE" help:"Also write a self-contained report with plots."`

	offlineDriftFlags `embed:""`

	reportFlags `embed:""`
}

func (driftCommand) Help() string {
	return `Tells when traffic stops being like the traffic before it, or like the training data,
and which features moved. With a model and an input it runs them through the simulator;
with neither it reads what the fleet's switches have reported.

Examples:

  coppice drift model.json flows.csv --window 100
  coppice drift --since 6h --html drift.html`
}

// windowVisitor takes each window, with the name of the switch or file that it is from.
type windowVisitor func(source string, window drift.Window) error

func (c *driftCommand) Run(ctx context.Context, con console) error {
	if (c.Model == "") != (c.Input == "") || c.Model == "" && c.Thesis {
		return misuse{errors.New("name both a model and an input, or neither for the live fleet")}
	}
	if c.HTML != "" {
		if err := checkOutput(c.HTML, c.Model, c.Input); err != nil {
			return err
		}
	}
	out, summary := bufio.NewWriter(con.out), &report.Report{}
	lines := json.NewEncoder(out)
	visit := func(source string, window drift.Window) error {
		if summary.Add(source, window); !c.JSON {
			return nil
		}
		return lines.Encode(struct {
			Source string `json:"source"`
			drift.Window
		}{source, window})
	}
	if err := errors.Join(c.read(ctx, con, summary, visit), out.Flush()); err != nil {
		return err
	}
	if !c.JSON {
		if err := summary.WriteText(con.out, usertext.Terminal); err != nil {
			return err
		}
	}
	return c.writeHTML(con, summary)
}

func (c *driftCommand) read(ctx context.Context, con console, summary *report.Report, visit windowVisitor) error {
	if c.Model == "" {
		summary.Title = "the fleet since " + time.Now().Add(-c.Since).UTC().Format("2006-01-02 15:04 UTC")
		return c.readFleet(ctx, con, visit)
	}
	source := filepath.Base(c.Input)
	summary.Title = filepath.Base(c.Model) + " on " + source
	return c.simulate(ctx, con, c.Model, c.Input, func(window drift.Window) error { return visit(source, window) })
}

func (c *driftCommand) writeHTML(con console, summary *report.Report) error {
	if c.HTML == "" {
		return nil
	}
	var page bytes.Buffer
	if err := summary.WriteHTML(&page); err != nil {
		return err
	}
	if err := renameio.WriteFile(c.HTML, page.Bytes(), 0o644); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	con.remark("wrote", c.HTML)
	return nil
}

func (c *driftCommand) readFleet(ctx context.Context, con console, visit windowVisitor) error {
	operator, err := c.connect(con)
	if err != nil {
		return err
	}
	defer operator.Close()
	windows := 0
	err = operator.Reports(ctx, c.query(fleet.Window, fleet.Alarm), func(stored fleet.Report) error {
		window, err := drift.DecodeWindow(stored.Payload)
		if err != nil {
			con.remark("skipped", fmt.Sprintf("a window from %s: %v", stored.Switch, err))
			return nil
		}
		windows++
		return visit(stored.Switch, window)
	})
	if err == nil && windows == 0 {
		con.remark("note", fmt.Sprintf("no window was reported in the last %v; see coppice status", c.Since))
	}
	return err
}
