// Package report sums up the drift windows of some switches, for a terminal or a browser.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"coppice/agent/drift"
)

// Report collects windows. Of all but a switch's last, it keeps only the verdict.
type Report struct {
	Title    string
	switches map[string]*Switch
}

// Switch is one source of windows.
type Switch struct {
	Name   string
	Points []Point
	Alarms int
	// Last and histograms are of the last window that had a verdict.
	Last       drift.Verdict
	histograms []drift.Histogram
}

// Point is a window's verdict.
type Point struct {
	Index                             int
	End                               time.Time
	Distance, Threshold, FromBaseline float64
	Judged, Drift                     bool
	Moved                             []string
}

// When names the window by its end, or by its number if it has no time.
func (p Point) When() string {
	if p.End.IsZero() {
		return fmt.Sprint("window ", p.Index)
	}
	return p.End.UTC().Format("2006-01-02 15:04:05 UTC")
}

// Add takes a switch's next window.
func (r *Report) Add(name string, w drift.Window) {
	if r.switches == nil {
		r.switches = map[string]*Switch{}
	}
	s := r.switches[name]
	if s == nil {
		s = &Switch{Name: name, Last: w.Verdict}
		r.switches[name] = s
	}
	judged := w.State == drift.Steady || w.State == drift.Drifted
	s.Points = append(s.Points, Point{w.Index, w.End, w.Distance, w.Threshold, w.FromBaseline, judged, w.Drift, w.Moved})
	if w.Drift {
		s.Alarms++
	}
	if w.State != drift.NoVerdict {
		s.Last, s.histograms = w.Verdict, w.Histograms
	}
}

// Switches lists those with the most alarms first.
func (r *Report) Switches() []*Switch {
	return slices.SortedFunc(maps.Values(r.switches), func(a, b *Switch) int {
		return cmp.Or(cmp.Compare(b.Alarms, a.Alarms), cmp.Compare(a.Name, b.Name))
	})
}

// State says in words how the last window with a verdict stood.
func (s *Switch) State() string {
	state := cmp.Or(map[drift.State]string{drift.NoVerdict: "no verdict"}[s.Last.State], string(s.Last.State))
	if s.Last.Learned && s.Last.State != drift.Learning {
		state += " (learned baseline)"
	}
	return state
}

// Alarm is a window that raised one.
type Alarm struct {
	Switch string
	Point
}

// Alarms lists all alarms, oldest first.
func (r *Report) Alarms() (alarms []Alarm) {
	for _, s := range r.Switches() {
		for _, point := range s.Points {
			if point.Drift {
				alarms = append(alarms, Alarm{s.Name, point})
			}
		}
	}
	slices.SortStableFunc(alarms, func(a, b Alarm) int { return a.End.Compare(b.End) })
	return alarms
}

// Merged is one feature's last histograms, summed over the switches that bin it alike.
type Merged struct {
	Feature  string
	Switches int
	Count    uint64
	Bins     []Bin
	// Distance is the total variation distance from the baseline, if HasBaseline.
	Distance    float64
	HasBaseline bool
}

// Bin holds the share of traffic in a range of values.
type Bin struct {
	Values        string
	Now, Baseline float64
}

// Change is the bin's gain over the baseline.
func (b Bin) Change() float64 { return b.Now - b.Baseline }

// Histograms lists the merged histograms, the furthest from its baseline first.
func (r *Report) Histograms() []*Merged {
	var all []*Merged
	alike := map[string]*Merged{}
	for _, s := range r.Switches() {
		for _, h := range s.histograms {
			key := fmt.Sprintf("%q %v %v %v", h.Feature, h.Edges, h.RealEdges, total(h.Baseline) > 0)
			if alike[key] == nil {
				alike[key] = &Merged{Feature: h.Feature, Bins: binsOf(h), HasBaseline: total(h.Baseline) > 0}
				all = append(all, alike[key])
			}
			alike[key].add(h)
		}
	}
	for _, merged := range all {
		merged.normalise()
	}
	slices.SortStableFunc(all, func(a, b *Merged) int { return cmp.Compare(b.Distance, a.Distance) })
	return all
}

func total(counts []uint64) (sum uint64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// add weighs a baseline by its switch's traffic, since learned ones differ.
func (m *Merged) add(h drift.Histogram) {
	seen, trained := total(h.Counts), total(h.Baseline)
	m.Switches, m.Count = m.Switches+1, m.Count+seen
	for i := range m.Bins {
		if m.Bins[i].Now += float64(h.Counts[i]); m.HasBaseline {
			m.Bins[i].Baseline += float64(h.Baseline[i]) / float64(trained) * float64(seen)
		}
	}
}

func (m *Merged) normalise() {
	for i := range m.Bins {
		bin, count := &m.Bins[i], float64(max(m.Count, 1))
		if bin.Now, bin.Baseline = bin.Now/count, bin.Baseline/count; m.HasBaseline {
			m.Distance += math.Abs(bin.Change()) / 2
		}
	}
}

// Tallest is the largest share, now or in the baseline.
func (m *Merged) Tallest() (share float64) {
	for _, bin := range m.Bins {
		share = max(share, bin.Now, bin.Baseline)
	}
	return share
}

// Gainer is the bin that gained most.
func (m *Merged) Gainer() Bin {
	return slices.MaxFunc(m.Bins, func(a, b Bin) int { return cmp.Compare(a.Change(), b.Change()) })
}

func binsOf(h drift.Histogram) []Bin {
	bins := make([]Bin, len(h.Counts))
	edge := func(i int) string {
		if len(h.RealEdges) > 0 {
			return short(h.RealEdges[i])
		}
		return fmt.Sprint(h.Edges[i])
	}
	for i := range bins {
		switch {
		case len(bins) == 1:
			bins[i].Values = "any"
		case i == len(h.Edges):
			bins[i].Values = "over " + edge(i-1)
		case len(h.RealEdges) == 0 && (h.Edges[i] == 0 || i > 0 && h.Edges[i] == h.Edges[i-1]+1):
			bins[i].Values = edge(i)
		case i == 0:
			bins[i].Values = "up to " + edge(i)
		case len(h.RealEdges) > 0:
			bins[i].Values = edge(i-1) + " to " + edge(i)
		default:
			bins[i].Values = fmt.Sprint(h.Edges[i-1]+1, " to ", h.Edges[i])
		}
	}
	return bins
}

// short writes four digits, with an SI prefix from 10,000 up.
func short(value float64) string {
	suffix := ""
	for _, prefix := range []string{"k", "M", "G", "T"} {
		if math.Abs(value) >= 1e4 || suffix != "" && math.Abs(value) >= 1e3 {
			value, suffix = value/1e3, prefix
		}
	}
	return strconv.FormatFloat(value, 'g', 4, 64) + suffix
}

// thinned keeps at most n points: of each stretch an alarm, or else the furthest.
func thinned(points []Point, n int) (kept []Point) {
	rank := func(p Point) float64 {
		if p.Drift {
			return math.Inf(1)
		}
		return p.Distance
	}
	for stretch := range slices.Chunk(points, max(1, (len(points)+n-1)/n)) {
		kept = append(kept, slices.MaxFunc(stretch, func(a, b Point) int { return cmp.Compare(rank(a), rank(b)) }))
	}
	return kept
}
