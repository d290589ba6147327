//go:build conformance

package conformance

import (
	"fmt"
	"testing"
	"time"

	"coppice/compiler/program"
	"coppice/resources"
	"coppice/search"
	"coppice/transport/device"
	"coppice/transport/link"
	"coppice/transport/p4rt"
)

// BenchmarkInstall writes the shared tree's entries into BMv2 in batches, and then one to a call.
func BenchmarkInstall(b *testing.B) {
	plan, sw := best(b, search.Request{Model: sharedTree(b), Budget: resources.Budget{Stages: 5}}), BMv2(b)
	entries, err := plan.Entries(0, Forwarding())
	Must(b, err)
	writes := writesOf(entries)
	timed := func(batchSize int) time.Duration {
		Must(b, sw.Device.Close())
		sw.Device = sw.DialP4Runtime(b, p4rt.Options{Options: link.Options{BatchSize: batchSize}})
		sw.Load(b, plan.Program)
		start := time.Now()
		Must(b, sw.Device.Write(b.Context(), writes))
		return time.Since(start)
	}
	var batched, singly time.Duration
	for b.Loop() {
		batched += timed(0)
		singly += timed(1)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(writes)), "entries")
	b.ReportMetric(batched.Seconds()*1000/float64(b.N), "batched-ms")
	b.ReportMetric(singly.Seconds()*1000/float64(b.N), "singly-ms")
	b.ReportMetric(float64(singly)/float64(batched), "times-faster")
}

// BenchmarkAdaptation times the agent from outside, with the shared tree on BMv2: from an empty
// compiler cache, by entries alone, and into an empty switch with the program in the cache.
func BenchmarkAdaptation(b *testing.B) {
	m, totals := sharedTree(b), map[string]float64{}
	// It is called as soon as the agent has started, or its model has changed.
	note := func(way, method string, agent *Agent, adaptation uint64) {
		start := time.Now()
		if got := agent.AwaitAdaptation(adaptation).Running.Method; got != method {
			b.Fatalf("%s went by %s", way, got)
		}
		totals[way] += time.Since(start).Seconds() * 1000
	}
	for b.Loop() {
		cache := b.TempDir()
		agent := BMv2(b).StartAgent(b, m, "stages = 5", cache)
		note("cold-compile", "reload", agent, 1)
		agent.SetModel(opposite(m))
		note("entries-only", "entries", agent, 2)
		note("cached-reload", "reload", BMv2(b).StartAgent(b, m, "stages = 5", cache), 1)
	}
	b.ReportMetric(0, "ns/op")
	for way, total := range totals {
		b.ReportMetric(total/float64(b.N), fmt.Sprint(way, "-ms"))
	}
}

func writesOf(entries program.Entries) (writes []device.Write) {
	for table, rows := range entries {
		for _, entry := range rows {
			write := device.Write{Table: table, Entry: entry}
			if len(entry.Match) == 0 {
				write.Change = device.Modify
			}
			writes = append(writes, write)
		}
	}
	return writes
}
