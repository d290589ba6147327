package drift_test

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"coppice/agent/drift"
	"coppice/agent/install"
	"coppice/compiler"
	"coppice/compiler/histogram"
	"coppice/model"
	"coppice/search"
	"coppice/simulator"
	"coppice/simulator/simtest"
	"coppice/traffic/packet"
	"coppice/transport/device"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// byTTL calls a TTL over 100 by the second name, and any other by the first.
func byTTL(t testing.TB, classes ...string) *compiler.Plan {
	result, err := search.Run(t.Context(), search.Request{Model: &model.Model{
		Packets: model.Packets{IPv4: true, TCP: true}, Tasks: []model.Task{{Name: "reach", Classes: classes}},
		Features: []model.Feature{{Name: "ttl", Bits: 8, Header: model.TTL}},
		Tree: &model.Tree{
			Classes: 2, Counts: []float64{1, 1, 1, 0, 0, 1},
			Nodes: []model.Node{{Threshold: 100, Left: 1, Right: 2}, {Feature: model.Leaf}, {Feature: model.Leaf}},
		},
	}})
	must(t, err)
	return result.Best
}

func withTTL(ttl uint32) simulator.Input {
	values := packet.Plain(model.AllIP)
	values[packet.TTL], values[packet.DstPort] = ttl, 443
	return simulator.Input{Frame: packet.Append(nil, &values), Port: simtest.InPort}
}

// watched is a switch, an installer and a monitor, joined as in an agent.
type watched struct {
	*drift.Monitor
	t         *testing.T
	sw        *simulator.Switch
	installer install.Installer
	now       time.Time
	// duringFlip runs after the monitor has been told of a plan, and before that goes live.
	duringFlip func()
}

func watch(t *testing.T, plan *compiler.Plan, edges ...uint32) *watched {
	w := &watched{Monitor: drift.NewMonitor(drift.Options{Poll: 5 * time.Second}), t: t, sw: simulator.New(simulator.Options{}), now: time.Unix(1e9, 0), duringFlip: func() {}}
	w.installer = install.Installer{Device: w.sw, Drain: time.Nanosecond}
	must(t, w.sw.Load(t.Context(), device.Pipeline{Program: plan.Program}))
	w.install(plan, edges...)
	return w
}

func (w *watched) install(plan *compiler.Plan, edges ...uint32) {
	settings := simtest.Settings()
	settings.BinEdges = map[string][]uint32{"ttl": edges}
	w.installer.Activating = func(_ context.Context, plan *compiler.Plan, bank int, _ time.Time) error {
		w.after(0)
		w.Activate(plan, settings, bank)
		w.duringFlip()
		return nil
	}
	_, err := w.installer.Apply(w.t.Context(), plan, settings)
	must(w.t, err)
}

func (w *watched) send(packets int, ttl uint32) {
	for range packets {
		must(w.t, w.sw.Process(withTTL(ttl), &simulator.Output{}))
	}
}

func (w *watched) after(wait time.Duration) []drift.Window {
	counters, err := w.sw.Counters(w.t.Context())
	must(w.t, err)
	w.now = w.now.Add(wait)
	return w.Observe(w.now, counters)
}

func (w *watched) want(wait time.Duration, counts ...[]uint64) []drift.Window {
	w.t.Helper()
	windows := w.after(wait)
	var got [][]uint64
	for _, window := range windows {
		got = append(got, window.Histograms[0].Counts)
	}
	if diff := cmp.Diff(counts, got); diff != "" {
		w.t.Fatal(diff)
	}
	return windows
}

func TestCountsStayTrueAcrossUpdates(t *testing.T) {
	first, renamed := byTTL(t, "near", "far"), byTTL(t, "low", "high")
	w := watch(t, first, 64)
	w.duringFlip = func() { w.send(1, 200) }
	w.send(60, 70)
	w.install(renamed, 10, 150)
	w.send(70, 70)
	w.install(renamed, 80) // back in the first bank, with other edges
	w.send(80, 70)
	windows := w.want(time.Minute, []uint64{0, 61}, []uint64{0, 70, 1}, []uint64{80, 0})
	for i, want := range []map[string]uint64{{"near": 60, "far": 1}, {"low": 70, "high": 1}, {"low": 80, "high": 0}} {
		if diff := cmp.Diff(want, windows[i].Classes); diff != "" {
			t.Error(diff)
		}
	}
	if windows[0].State != drift.NoVerdict || windows[2].State != drift.Learning || w.Totals().Total() != 80 {
		t.Errorf("got %+v and totals %+v", windows, w.Totals())
	}
}

func TestWindowWaitsForItsMinimumCount(t *testing.T) {
	w := watch(t, byTTL(t, "near", "far"), 64)
	w.send(30, 1)
	w.want(time.Minute)
	w.send(30, 1)
	w.want(time.Second, []uint64{60, 0})
	must(t, w.sw.Process(simulator.Input{Frame: make([]byte, 60)}, &simulator.Output{}))
	if idle := w.want(time.Hour, []uint64{0, 0})[0]; idle.State != drift.NoVerdict || idle.Unclassified != 1 || idle.Reasons["other"] != 1 {
		t.Errorf("got %+v", idle)
	}
	w.send(60, 1)
	w.want(-24 * time.Hour) // a clock set back starts the window's time again
	w.want(time.Minute, []uint64{60, 0})
}

func TestAReadingThatComesAMomentEarlyEndsTheWindow(t *testing.T) {
	w := watch(t, byTTL(t, "near", "far"), 64)
	w.send(60, 1)
	w.want(55 * time.Second)
	w.want(4999*time.Millisecond, []uint64{60, 0})
}

func TestWrapsAndReboots(t *testing.T) {
	plan := byTTL(t, "near", "far")
	w := watch(t, plan, 64)
	engine, err := w.sw.Running()
	must(t, err)
	for _, top := range []uint64{math.MaxUint32, math.MaxUint64} {
		engine.SetCounter(histogram.Counter(plan.Program, 0), model.MaxBins, top-9)
		w.after(time.Hour)
		engine.SetCounter(histogram.Counter(plan.Program, 0), model.MaxBins, 90)
		w.want(time.Minute, []uint64{100, 0})
	}
	must(t, w.sw.Load(t.Context(), device.Pipeline{Program: plan.Program}))
	w.install(plan, 64)
	w.send(55, 200)
	w.want(time.Minute, []uint64{0, 55})

	must(t, w.sw.Load(t.Context(), device.Pipeline{Program: plan.Program}))
	w.Reloaded()
	w.install(plan, 64)
	w.send(77, 200)
	w.want(time.Minute, []uint64{0, 77})
}

func FuzzDecode(f *testing.F) {
	window, err := json.Marshal(drift.Window{Format: drift.Format, Histograms: []drift.Histogram{{Edges: []uint32{1}, Counts: []uint64{1, 2}}}})
	must(f, err)
	for _, seed := range []string{string(window), `{"format":2}`, `{"format":1,"histograms":[{"counts":[]}],"features":["a"],"rows":[{}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		w, err := drift.DecodeWindow(data)
		if err == nil && (w.Format != drift.Format || slices.ContainsFunc(w.Histograms, func(h drift.Histogram) bool { return len(h.Counts) != len(h.Edges)+1 })) {
			t.Errorf("accepted %+v", w)
		}
		s, err := drift.DecodeSamples(data)
		if err == nil && slices.ContainsFunc(s.Rows, func(row drift.Sample) bool { return len(row.Values) != len(s.Features) }) {
			t.Errorf("accepted %+v", s)
		}
	})
}
