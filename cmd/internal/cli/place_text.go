package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"coppice/internal/usertext"
	"coppice/search/placement"
)

func printPlacement(out io.Writer, p *placement.Placement) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SWITCH\tBUDGET\tHOLDS\tSTAGES\tTCAM\tSRAM\tRULES")
	relays := 0
	for _, s := range p.Switches {
		if len(s.Layers) > 0 {
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%d\n", usertext.Terminal(s.Name), describeBudget(s.Budget),
				placement.SpellLayers(s.Layers), s.Cost.Stages, s.Cost.TCAMBlocks, s.Cost.SRAMBlocks, s.Cost.Rules)
		} else if s.Cost != nil {
			relays++
		}
	}
	fmt.Fprintln(table, "\nMETHOD\tSWITCHES USED\tCOPIES OF EACH LAYER\tSTAGES + BLOCKS\tMEAN HOPS\tOBJECTIVE")
	row := func(method placement.Method, f *placement.Figures) {
		fmt.Fprintf(table, "%s\t%d of %d\t%v\t%d\t%.2f\t%.1f\n", method, f.SwitchesUsed, len(p.Switches), f.Copies, f.Resources, float64(f.Hops)/float64(f.Paths), f.Objective)
	}
	if row(p.Method, &p.Figures); p.Greedy == nil {
		fmt.Fprintln(table, "The greedy method finds no placement.")
	} else if p.Method != placement.Greedy {
		row(placement.Greedy, p.Greedy)
	}
	fmt.Fprintf(table, "\nThe network is %s (form %d", p.Network, p.Form)
	if p.F1 > 0 {
		fmt.Fprintf(table, ", F1 %.4f", p.F1)
	}
	fmt.Fprintf(table, "). Checked on %s; the header passes through %s with no layer.\n", count(p.Paths, "path", "paths"), count(relays, "switch", "switches"))
	fmt.Fprintln(table, describeProof(p))
	return table.Flush()
}

func describeProof(p *placement.Placement) string {
	switch {
	case p.Optimal:
		return "HiGHS proved this placement optimal."
	case p.Method == placement.ILP:
		return "HiGHS ran out of time, so a better placement may exist."
	}
	return "This is a heuristic's answer, so a better placement may exist."
}
