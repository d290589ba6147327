package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"text/tabwriter"

	"github.com/google/renameio/v2"

	"coppice/compiler"
	"coppice/resources"
	"coppice/search"
	"coppice/search/sweep"
)

func (c *planCommand) sweep(ctx context.Context, con console, request search.Request) error {
	chip, err := resources.ChipOf(c.Chip)
	if err != nil {
		return err
	}
	const mostStages = 20
	curves, err := sweep.Run(ctx, request, min(mostStages, request.Budget.StageLimit(chip)))
	if err != nil {
		return err
	}
	svg, err := curves.SVG(string(c.Metric))
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(c.SVG, svg, 0o644); err != nil {
		return err
	}
	fmt.Fprintln(con.log, "Wrote", c.SVG)
	if c.JSON {
		return json.NewEncoder(con.out).Encode(curves)
	}
	cells := func(plan *compiler.Summary) string {
		if plan == nil {
			return "-\t-\t-"
		}
		return fmt.Sprintf("%.6f\t%d\t%d", plan.Quality, plan.Rounds, plan.TCAMBlocks)
	}
	table := tabwriter.NewWriter(con.out, 0, 0, 2, ' ', 0)
	section := func(limit string, points []sweep.Point) {
		fmt.Fprintf(table, "%s\t%s\trounds\tTCAM\tpaper's %[2]s\trounds\tTCAM\n", limit, c.Metric)
		for _, point := range points {
			fmt.Fprintf(table, "%d\t%s\t%s\n", point.Limit, cells(point.Coppice), cells(point.Paper))
		}
	}
	section("stages", curves.Stages)
	fmt.Fprintln(table)
	section("rules", curves.Rules)
	return table.Flush()
}
