package drift_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"coppice/agent/drift"
	"coppice/simulator"
	"coppice/simulator/simtest"
)

type digesting struct {
	*simulator.Switch
	digests chan []uint32
}

func (d digesting) Digests(context.Context) (<-chan []uint32, error) { return d.digests, nil }

// sampleTraffic collects from packets of two TTLs at a true rate, after an alarm in a window of 3,000 a second.
// It returns the samples, how long they took, and how many digests 1,000 later packets sent.
func sampleTraffic(t *testing.T, perSecond int, limits drift.Sampling) (samples drift.Samples, took time.Duration, later int) {
	plan := byTTL(t, "near", "far")
	synctest.Test(t, func(t *testing.T) {
		sw := digesting{simtest.Start(t, plan, simtest.Settings()), make(chan []uint32, 1<<12)}
		sw.OnDigest(func(values []uint32) { sw.digests <- values })
		start, done := time.Now(), make(chan error, 1)
		alarm := drift.Window{Start: start.Add(-time.Second), End: start, Histograms: []drift.Histogram{{Counts: []uint64{3000}}}}
		go func() {
			collection := drift.NewCollection(plan.Model, alarm, limits)
			err := collection.Run(t.Context(), sw, plan.Program)
			samples, took = collection.Samples, time.Since(start)
			done <- err
		}()
		packets := []simulator.Input{withTTL(60), withTTL(60), withTTL(60), withTTL(200), withTTL(200), withTTL(200), withTTL(200)}
		var out simulator.Output
		for i := 0; len(done) == 0; i++ {
			time.Sleep(time.Second / time.Duration(perSecond))
			must(t, sw.Process(packets[i%len(packets)], &out))
		}
		must(t, <-done)
		for range 1000 {
			if must(t, sw.Process(packets[0], &out)); out.Digest != nil {
				later++
			}
		}
	})
	return samples, took, later
}

func TestSamplesAreBoundedAndRateLimited(t *testing.T) {
	samples, took, later := sampleTraffic(t, 3000, drift.Sampling{Rows: 300, PerSecond: 100})
	if len(samples.Rows) != 300 || took < 2900*time.Millisecond || later != 0 || samples.Label != "reach" {
		t.Fatalf("%d rows in %v, and %d digests afterwards", len(samples.Rows), took, later)
	}
	for _, row := range samples.Rows {
		if want := map[float64]string{60: "near", 200: "far"}[row.Values[0]]; row.Class != want || want == "" || row.Key != nil {
			t.Fatalf("got %+v", row)
		}
	}
}

func TestSamplesAreSpreadOverTenWindowsOrTheTimeLimit(t *testing.T) {
	for limit, want := range map[time.Duration]time.Duration{0: 10 * time.Second, 8 * time.Second: 8 * time.Second} {
		samples, took, _ := sampleTraffic(t, 3000, drift.Sampling{Time: limit})
		if len(samples.Rows) < drift.DefaultSampleRows-1 || (took-want).Abs() > want/20 {
			t.Errorf("%d rows in %v, want %v", len(samples.Rows), took, want)
		}
	}
}

func TestSamplingSlowsDownInASurge(t *testing.T) {
	if _, took, _ := sampleTraffic(t, 30_000, drift.Sampling{Rows: 200, PerSecond: 10}); took < 5*time.Second {
		t.Errorf("200 rows at 10 a second took %v", took)
	}
}

func TestSamplesOfOneClassWithFlowKeys(t *testing.T) {
	samples, took, _ := sampleTraffic(t, 300, drift.Sampling{Time: 2 * time.Second, FlowKeys: true, Class: "far"})
	if len(samples.Rows) == 0 || took != 2*time.Second {
		t.Fatalf("%d rows in %v", len(samples.Rows), took)
	}
	for _, row := range samples.Rows {
		if row.Class != "far" || row.Key.Destination.String() != "198.51.100.1:443" || row.Key.Protocol != 6 {
			t.Fatalf("got %+v with key %+v", row, row.Key)
		}
	}
}

func TestDeviceWithoutDigestsGivesNoSamples(t *testing.T) {
	plan := byTTL(t, "near", "far")
	err := drift.NewCollection(plan.Model, drift.Window{}, drift.Sampling{}).Run(t.Context(), simtest.Start(t, plan, simtest.Settings()), plan.Program)
	if !errors.Is(err, drift.ErrNoSampler) {
		t.Errorf("got %v", err)
	}
}
