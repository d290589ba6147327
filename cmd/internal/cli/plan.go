package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"coppice/compiler"
	"coppice/compiler/program"
	"coppice/model"
	"coppice/resources"
	"coppice/search"
	"coppice/templates"
)

type planCommand struct {
	Model       string `arg:"" help:"Coppice model, or Dryad tree."`
	budgetFlags `embed:""`
	JSON        bool   `name:"json" help:"Print one JSON object."`
	Sweep       bool   `help:"Print quality against stages and rules, beside the paper's method, and draw it."`
	SVG         string `name:"svg" short:"o" default:"sweep.svg" placeholder:"FILE" help:"Where --sweep draws (default: ${default})."`
}

func (planCommand) Help() string {
	return "Example:\n\n  coppice plan model.json --stages 5 --rounds 1"
}

// adaptation is a model fitted to a budget and compiled, with the time that each took.
type adaptation struct {
	compiler.Summary
	SearchMS   float64            `json:"search_ms"`
	CompileMS  float64            `json:"compile_ms"`
	Reason     string             `json:"reason"`
	Candidates []search.Candidate `json:"candidates"`

	plan    *compiler.Plan
	entries program.Entries
	p4      []byte
}

func adapt(ctx context.Context, request search.Request, arch templates.Arch, settings compiler.Settings) (*adaptation, error) {
	start := time.Now()
	result, err := search.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	searched := time.Now()
	a := &adaptation{Summary: result.Best.Summary, Reason: result.Reason, Candidates: result.Candidates, plan: result.Best}
	if a.entries, err = a.plan.Entries(0, settings); err != nil {
		return nil, err
	}
	if a.p4, err = templates.Render(a.plan.Program, arch, templates.Options{Guest: request.Guest}); err != nil {
		return nil, err
	}
	a.SearchMS, a.CompileMS = searched.Sub(start).Seconds()*1e3, time.Since(searched).Seconds()*1e3
	return a, nil
}

func (c *planCommand) Run(ctx context.Context, con console) error {
	m, err := model.Load(c.Model)
	if err != nil {
		return err
	}
	if c.Sweep {
		return c.sweep(ctx, con, c.request(m))
	}
	a, err := adapt(ctx, c.request(m), templates.ArchOf(c.Chip), compiler.Settings{})
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(con.out).Encode(a)
	}
	return a.print(con.out, c.Chip)
}

func (a *adaptation) print(out io.Writer, chip resources.ChipName) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, " \tencoding\tdepth\tbit\trounds\tlooping\tstages\tleaves\tentries\tTCAM\tSRAM\t%s\treward\n", a.Metric)
	for i, c := range a.Candidates {
		mark := " "
		if i == 0 {
			mark = "*"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%.2f%%\t%d\t%d\t%d\t%d\t%d\t%.6f\t%.6f\n", mark,
			c.Encoding, c.Depth, c.Bit, c.Rounds, 100*c.LoopShare, c.Stages, c.Leaves, c.Entries, c.TCAMBlocks, c.SRAMBlocks, c.Quality, c.Reward)
	}
	fmt.Fprintf(table, "\nThe first plan wins: %s.\n", a.Reason)
	fmt.Fprintf(table, "Quality is estimated from the model's %s, and blocks by the cost model for %s.\n", a.ScoredOn, chip)
	fmt.Fprintf(table, "The search took %.1f ms, and compiling to P4 and entries %.1f ms.\n", a.SearchMS, a.CompileMS)
	return table.Flush()
}
