package report

import (
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
)

const (
	timelineWidth = 72
	textAlarms    = 20
	textMoved     = 4
)

// WriteText writes the report for a terminal. Every text from a switch goes through printable.
func (r *Report) WriteText(out io.Writer, printable func(string) string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SOURCE\tSTATE\tWINDOWS\tALARMS\tDISTANCE OVER TIME (█ threshold, ! alarm, . no verdict)")
	for _, s := range r.Switches() {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\n", printable(s.Name), printable(s.State()), len(s.Points), s.Alarms, timeline(s.Points))
	}
	writeAlarms(table, r.Alarms(), printable)
	writeHistograms(table, r.Histograms(), printable)
	return table.Flush()
}

func timeline(points []Point) string {
	var line []rune
	for _, point := range thinned(points, timelineWidth) {
		switch {
		case point.Drift:
			line = append(line, '!')
		case !point.Judged:
			line = append(line, '.')
		default:
			line = append(line, bar(point.Distance, point.Threshold))
		}
	}
	return string(line)
}

var bars = []rune("_▁▂▃▄▅▆▇█")

func bar(value, full float64) rune {
	if !(value > 0) {
		return bars[0]
	}
	return bars[int(max(1, math.Floor(min(value/full, 1)*float64(len(bars)-1))))]
}

func writeAlarms(table io.Writer, alarms []Alarm, printable func(string) string) {
	if len(alarms) == 0 {
		return
	}
	if len(alarms) > textAlarms {
		fmt.Fprintf(table, "\nThe last %d of %d alarms:", textAlarms, len(alarms))
		alarms = alarms[len(alarms)-textAlarms:]
	}
	fmt.Fprintln(table, "\nALARM\tSOURCE\tDISTANCE\tTHRESHOLD\tMOVED")
	for _, alarm := range alarms {
		moved := strings.Join(alarm.Moved[:min(len(alarm.Moved), textMoved)], ", ")
		if more := len(alarm.Moved) - textMoved; more > 0 {
			moved += fmt.Sprintf(" and %d more", more)
		}
		fmt.Fprintf(table, "%s\t%s\t%.3g\t%.3g\t%s\n", alarm.When(), printable(alarm.Switch), alarm.Distance, alarm.Threshold, printable(moved))
	}
}

func writeHistograms(table io.Writer, histograms []*Merged, printable func(string) string) {
	if len(histograms) == 0 {
		return
	}
	fmt.Fprintln(table, "\nFEATURE\tCOUNT\tLAST WINDOW\tBASELINE\tDISTANCE\tLARGEST GAIN")
	for _, h := range histograms {
		var now, baseline []rune
		for _, bin := range h.Bins {
			now, baseline = append(now, bar(bin.Now, h.Tallest())), append(baseline, bar(bin.Baseline, h.Tallest()))
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t", printable(h.Feature), h.Count, string(now))
		if gainer := h.Gainer(); h.HasBaseline {
			fmt.Fprintf(table, "%s\t%.3f\t%s: from %.0f%% to %.0f%%\n", string(baseline), h.Distance, gainer.Values, 100*gainer.Baseline, 100*gainer.Now)
		} else {
			fmt.Fprintln(table, "none yet\t\t")
		}
	}
}
