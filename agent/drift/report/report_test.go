package report

import (
	"math"
	"strings"
	"testing"

	"coppice/agent/drift"
	"coppice/internal/usertext"
)

func windowOf(feature string, edges []uint32, counts, baseline []uint64) drift.Window {
	return drift.Window{
		State: drift.Drifted, Drift: true, Distance: 0.4, Threshold: 0.1, Moved: []string{feature},
		Histograms: []drift.Histogram{{Feature: feature, Edges: edges, Counts: counts, Baseline: baseline}},
	}
}

func TestLastHistogramsAreMergedWhereBinsAgree(t *testing.T) {
	var r Report
	r.Add("a", windowOf("ttl", []uint32{64}, []uint64{999, 0}, []uint64{1, 1}))
	r.Add("a", windowOf("ttl", []uint32{64}, []uint64{10, 290}, []uint64{1, 1}))
	r.Add("a", drift.Window{State: drift.NoVerdict})
	r.Add("b", windowOf("ttl", []uint32{64}, []uint64{30, 70}, []uint64{5, 5}))
	r.Add("c", windowOf("ttl", []uint32{32}, []uint64{1, 1}, []uint64{5, 5}))
	if state := r.Switches()[0].State(); state != "drifted" {
		t.Errorf("a window with no verdict makes the state %q", state)
	}
	merged := r.Histograms()
	if first := merged[0]; len(merged) != 2 || first.Count != 400 || first.Switches != 2 ||
		math.Abs(first.Distance-0.4) > 1e-9 || first.Gainer().Values != "over 64" {
		t.Errorf("got %+v", first)
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "<script>\x1b[2J\"'"
	r := Report{Title: name}
	r.Add(name, windowOf(name, []uint32{64}, []uint64{1, 2}, nil))
	var page, text strings.Builder
	if err := r.WriteHTML(&page); err != nil || strings.Contains(page.String(), "<script") || strings.Contains(page.String(), "NaN") {
		t.Errorf("%v in %s", err, &page)
	}
	if err := r.WriteText(&text, usertext.Terminal); err != nil || strings.Contains(text.String(), "\x1b") {
		t.Errorf("%v in %q", err, &text)
	}
}

func TestThinningKeepsAlarms(t *testing.T) {
	points := make([]Point, 10_000)
	points[4321].Drift, points[4322].Distance = true, 1
	if line := []rune(timeline(points)); len(line) > timelineWidth || strings.Count(string(line), "!") != 1 {
		t.Errorf("got %s", string(line))
	}
}
