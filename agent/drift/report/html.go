package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
)

//go:embed report.html
var pageText string

// A plot's area, in the units of the page's view boxes.
const (
	timelineSpan, timelineHeight   = 900, 120
	histogramSpan, histogramHeight = 400, 100
)

// The page plots that many switches and points of each, and lists that many alarms.
const (
	pageSwitches, pagePoints, pageAlarms = 40, 450, 200
)

// WriteHTML writes a page that needs no other file and runs no script.
func (r *Report) WriteHTML(out io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"percent": func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
		"number":  func(value float64) string { return fmt.Sprintf("%.3g", value) },
		"join":    func(names []string) string { return strings.Join(names, ", ") },
		"chart":   chartOf, "bars": barsOf,
	}).Parse(pageText)
	if err != nil {
		return err
	}
	switches, alarms := r.Switches(), r.Alarms()
	plotted := min(len(switches), pageSwitches)
	return page.Execute(out, map[string]any{
		"Title": r.Title, "Plotted": switches[:plotted], "Listed": switches[plotted:],
		"AlarmCount": len(alarms), "Alarms": alarms[max(0, len(alarms)-pageAlarms):], "Histograms": r.Histograms(),
	})
}

// chart is a switch's distances over time, as SVG paths.
type chart struct {
	Top                               float64
	First, Last                       string
	Distance, Threshold, FromBaseline string
	Marks                             []mark
}

type mark struct {
	Point
	X, Y float64
}

func tenths(value float64) float64 { return math.Round(10*value) / 10 }

func chartOf(s *Switch) chart {
	points := thinned(s.Points, pagePoints)
	c := chart{Top: 0.1, First: s.Points[0].When(), Last: s.Points[len(s.Points)-1].When()}
	for _, p := range points {
		c.Top = max(c.Top, p.Distance, p.Threshold, p.FromBaseline)
	}
	c.Top = math.Ceil(10*c.Top) / 10
	x := func(i int) float64 { return tenths(timelineSpan * (float64(i) + 0.5) / float64(len(points))) }
	y := func(value float64) float64 { return tenths(timelineHeight * (1 - value/c.Top)) }
	path := func(value func(Point) float64) string {
		var d strings.Builder
		for i, p := range points {
			if p.Judged && (i == 0 || !points[i-1].Judged) {
				fmt.Fprintf(&d, "M%g %gh0", x(i), y(value(p)))
			} else if p.Judged {
				fmt.Fprintf(&d, "L%g %g", x(i), y(value(p)))
			}
		}
		return d.String()
	}
	c.Distance, c.Threshold = path(func(p Point) float64 { return p.Distance }), path(func(p Point) float64 { return p.Threshold })
	if len(s.histograms) > 0 {
		c.FromBaseline = path(func(p Point) float64 { return p.FromBaseline })
	}
	for i, p := range points {
		if p.Drift {
			c.Marks = append(c.Marks, mark{p, x(i), y(p.Distance)})
		}
	}
	return c
}

// barPair is one bin: the baseline's bar, with a narrower one for the last window before it.
type barPair struct {
	Bin
	Middle   float64
	Old, New box
}

type box struct{ X, Y, Width, Height float64 }

func barsOf(m *Merged) (pairs []barPair) {
	pitch, tallest := histogramSpan/float64(max(len(m.Bins), 4)), max(m.Tallest(), 0.001)
	for i, bin := range m.Bins {
		middle := pitch * (float64(i) + 0.5)
		boxOf := func(share, width float64) box {
			height := histogramHeight * share / tallest
			return box{tenths(middle - width/2), tenths(histogramHeight - height), tenths(width), tenths(height)}
		}
		pairs = append(pairs, barPair{bin, tenths(middle), boxOf(bin.Baseline, 0.88*pitch), boxOf(bin.Now, 0.44*pitch)})
	}
	return pairs
}
